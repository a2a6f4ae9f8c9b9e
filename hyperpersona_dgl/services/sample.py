"""Write a sheet of texts to code, and record how they were drawn."""

import logging
from pathlib import Path

import pandas as pd

from hyperpersona_dgl.analysis.text_sampling import draw_random_texts, draw_uncertain_texts
from hyperpersona_dgl.core.outcomes import Outcome
from hyperpersona_dgl.datasets.coding_samples import find_coded_traits, find_random_ids
from hyperpersona_dgl.datasets.filters import mask_questions, resolve_questions
from hyperpersona_dgl.exceptions import InsufficientDataError, OptionError
from hyperpersona_dgl.inference.model_selector import ModelSelector
from hyperpersona_dgl.inference.stored_predictions import collect_stored_predictions
from hyperpersona_dgl.options.coding import SampleOptions
from hyperpersona_dgl.reporting.table_writers import write_table
from hyperpersona_dgl.services.output_path import open_output_path
from hyperpersona_dgl.storage import documents, runs
from hyperpersona_dgl.storage.samples import PRECODED_STRATEGY, UNCERTAIN_STRATEGY, read_samples, save_sample
from hyperpersona_dgl.storage.store import Store
from hyperpersona_dgl.utils.messages import format_option
from hyperpersona_dgl.utils.sequences import ensure_list, split_option_values

logger = logging.getLogger(__name__)

_DEFAULT_COLUMN = "codes"
_SHEET_SUFFIXES = (".csv", ".xlsx")


def write_sample(store: Store, selector: ModelSelector, options: SampleOptions) -> pd.DataFrame:
    """Draw uncoded texts, write them to `options.output`, record the draw, and return the sheet."""
    store.read_settings()  # fails for a path that is not a store, before a lock file is created beside it
    output_path = Path(options.output)
    with store.acquire_write_lock("sample"):
        catalog = documents.read_catalog(store, "text")
        questions = resolve_questions(catalog, ensure_list(options.question))
        catalog = catalog[mask_questions(catalog, questions) & (catalog["n_words"] > 0)]
        labels = documents.read_labels(store)
        samples = read_samples(store)
        outcomes, columns = _resolve_coded_outcomes(store, catalog, labels, samples, options)
        coded_ids = labels["doc_id"][labels["trait"].isin([outcome.name for outcome in outcomes])].unique()

        if options.uncertain:
            # A text on a random sheet that is still being coded must stay random.
            excluded_ids = {*coded_ids, *samples["doc_id"][samples["strategy"] != UNCERTAIN_STRATEGY]}
            predictions = _read_predictions(store, selector, outcomes)
            is_candidate = predictions["doc_id"].isin(set(catalog["doc_id"]) - excluded_ids)
            _check_available_count(predictions["doc_id"][is_candidate].nunique(), options.n)
            sample = draw_uncertain_texts(predictions[is_candidate], options.n)
        else:
            _check_available_count(int((~catalog["doc_id"].isin(coded_ids)).sum()), options.n)
            undrawn_ids = catalog["doc_id"][~catalog["doc_id"].isin(find_random_ids(samples, coded_ids))]
            sample = draw_random_texts(undrawn_ids, coded_ids, options.n, options.seed)

        sheet = sample.loc[sample["strategy"] != PRECODED_STRATEGY, ["doc_id"]].merge(catalog[["doc_id", "text"]])
        sheet = sheet.assign(**dict.fromkeys(columns, "")).astype(object)
        with open_output_path(store, output_path, _SHEET_SUFFIXES, options.force) as temp_path:
            write_table([sheet], temp_path)
            save_sample(store, sample)
    _log_instructions(output_path, columns, outcomes)
    return sheet


def _resolve_coded_outcomes(
    store: Store, catalog: pd.DataFrame, labels: pd.DataFrame, samples: pd.DataFrame, options: SampleOptions
) -> tuple[list[Outcome], list[str]]:
    """Return the stored traits whose labels mark a text as coded, and the names of the sheet's empty columns."""
    stored_outcomes = documents.read_outcomes(store)
    names = split_option_values(options.trait)
    if names:
        lowercase_names = {name.lower() for name in names}
        if lowercase_names & {"doc_id", "text"}:
            raise OptionError(f"{format_option('trait')} cannot be doc_id or text, which are the sheet's own columns.")
        traits = [
            outcome.name
            for outcome in stored_outcomes
            if lowercase_names & {outcome.name.lower(), _get_column_name(outcome).lower()}
        ]
    else:
        traits = find_coded_traits(stored_outcomes, labels, samples) or _find_partial_traits(catalog, labels)

    outcomes = [stored_outcomes[trait] for trait in traits]
    known_names = {name.lower() for outcome in outcomes for name in (outcome.name, _get_column_name(outcome))}
    new_names = [name for name in names if name.lower() not in known_names]
    columns = list(dict.fromkeys([*map(_get_column_name, outcomes), *new_names]))
    return outcomes, columns or [_DEFAULT_COLUMN]


def _find_partial_traits(catalog: pd.DataFrame, labels: pd.DataFrame) -> list[str]:
    """Return the traits that some documents of `catalog` have and others lack, and log them."""
    label_counts = labels[labels["doc_id"].isin(catalog["doc_id"])].groupby("trait").size()
    traits = label_counts.index[label_counts < len(catalog)].tolist()
    if traits:
        logger.info(
            f"Texts with a label for {', '.join(traits)} count as coded. To code something else, name it with "
            f"{format_option('trait')}."
        )
    return traits


def _get_column_name(outcome: Outcome) -> str:
    return outcome.label_group or outcome.name


def _read_predictions(store: Store, selector: ModelSelector, outcomes: list[Outcome]) -> pd.DataFrame:
    """Return each document's scores for those yes/no and categorical `outcomes` that have a trained run."""
    trained_traits = runs.read_current_run_ids(store)
    traits = [outcome.name for outcome in outcomes if outcome.kind != "continuous" and outcome.name in trained_traits]
    if not traits:
        raise InsufficientDataError(
            f"{format_option('uncertain')} needs a trained model of yes/no codes or classes. Code a random sample, "
            "ingest it, and run `hp train` first."
        )
    return collect_stored_predictions(store, selector.select_models(traits), "doc").dropna(subset="score")


def _check_available_count(available_count: int, requested_count: int) -> None:
    """Raise `InsufficientDataError` if no text can be drawn, and warn if there are fewer than were requested."""
    if not available_count:
        raise InsufficientDataError(
            f"No text is left to code. To code the texts for something else, name it with {format_option('trait')}."
        )
    if available_count < requested_count:
        logger.warning(f"Only {available_count} texts are left to code, so the sheet has fewer than {requested_count}.")


def _log_instructions(path: Path, columns: list[str], outcomes: list[Outcome]) -> None:
    """Log how to fill in the sheet and read it back."""
    single_columns = {outcome.name for outcome in outcomes if not outcome.label_group}
    ingest_options = [format_option("labels", str(path))]
    ingest_options += [format_option("label" if name in single_columns else "multi_label", name) for name in columns]
    if set(columns) - single_columns:
        logger.info('Separate a text\'s codes with ";", and write "none" where no code applies.')
    logger.info(f"Fill in {', '.join(columns)}, and then ingest the sheet with {' '.join(ingest_options)}.")

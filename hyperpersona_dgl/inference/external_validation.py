"""Test trained models on a labeled file, excluding every author whom they learned from."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from hyperpersona_dgl.core.outcomes import Outcome, Outcomes
from hyperpersona_dgl.corpus.labels.compatibility import normalize_class_name
from hyperpersona_dgl.corpus.types import Corpus
from hyperpersona_dgl.datasets.units import Units, build_units, log_units
from hyperpersona_dgl.evaluation.summary import summarize_metrics
from hyperpersona_dgl.exceptions import InputError, InsufficientDataError
from hyperpersona_dgl.inference.model_selector import SelectedModel
from hyperpersona_dgl.inference.prediction_table import describe_possible_leakage
from hyperpersona_dgl.inference.scoring import score_texts
from hyperpersona_dgl.model.cross_fitted import NOTE_NO_WORDS, NOTE_OTHER_QUESTION, NOTE_OUT_OF_DOMAIN, Predictions
from hyperpersona_dgl.model.kinds import BASELINE_KIND
from hyperpersona_dgl.model.pretrained.texts import find_pretraining_texts
from hyperpersona_dgl.options.execution import ExecutionConfig
from hyperpersona_dgl.utils.arrays import Array
from hyperpersona_dgl.utils.messages import format_option

logger = logging.getLogger(__name__)

_MIN_AUTHORS = 3  # the correlation of two points is always perfect
_SCALE_FREE_METRICS = r"(r|auc|p_holm|r_with_.*)"  # these do not depend on the scale of the scores


def validate_on_corpus(
    corpus: Corpus, models: Sequence[SelectedModel], min_words: int, seed: int, execution: ExecutionConfig
) -> pd.DataFrame:
    """Return the metrics table for each trait that both a model and the corpus have, ignoring letter case."""
    corpus_traits = set(map(str.lower, corpus.traits))
    tables = []
    for model in models:
        traits = [trait for trait in model.traits if trait.lower() in corpus_traits]
        if traits:
            tables.append(_validate_model(corpus, replace(model, traits=traits), min_words, seed, execution))
    if not tables:
        traits = [trait for model in models for trait in model.traits]
        raise InputError(
            f"The file has no labels for {', '.join(traits)}. Name their column, as in "
            f"{format_option('label', f'{traits[0]}=COLUMN')}."
        )
    if len(tables) > 1:  # each table's mean covers only its own traits
        tables = [table[table["trait"] != "mean"] for table in tables]
    return pd.concat(tables, ignore_index=True)


def _validate_model(
    corpus: Corpus, model: SelectedModel, min_words: int, seed: int, execution: ExecutionConfig
) -> pd.DataFrame:
    units = _build_test_units(corpus, model, min_words)
    scores, thresholds = _score_units(model, units, execution)
    metrics = summarize_metrics(
        scores, units.labels, units.groups, units.outcomes, seed=seed, thresholds=thresholds, compare=True
    )
    if note := describe_possible_leakage(units.documents):
        metrics["note"] = note
    mismatched_traits = [trait.name for trait in units.outcomes if trait.kind != model.outcomes[trait.name].kind]
    if not mismatched_traits:
        return metrics
    logger.info(
        f"The file's {', '.join(mismatched_traits)} is of another kind than the model's, so only the order is compared."
    )
    is_affected = metrics["trait"].isin([*mismatched_traits, "mean"])
    return metrics[~is_affected | metrics["metric"].str.fullmatch(_SCALE_FREE_METRICS)]


def _build_test_units(corpus: Corpus, model: SelectedModel, min_words: int) -> Units:
    """Return the labeled units of the authors whom the model has not learned from."""
    from hyperpersona_dgl.encoder.segmentation import count_words

    language = model.load_model().signature.spec.language
    documents = _exclude_training_authors(corpus.documents, model)
    documents = documents.assign(n_words=[count_words(text, language) for text in documents["text"]])
    aligned = [_align_labels(corpus, model.outcomes[trait]) for trait in model.traits]
    outcomes = Outcomes(tuple(outcome for outcome, _ in aligned))
    labels = pd.concat([trait_labels for _, trait_labels in aligned])
    units = build_units(documents, labels, outcomes, min_words)
    if units.group_count < _MIN_AUTHORS:
        raise InsufficientDataError(
            f"The file has {units.group_count} labelled authors whom the model has not learned from, which is too few "
            f"to test on; at least {_MIN_AUTHORS} are required. If new people have the ids of earlier ones, give them "
            "ids of their own."
        )
    log_units(units)
    return units


def _exclude_training_authors(documents: pd.DataFrame, model: SelectedModel) -> pd.DataFrame:
    """Return the documents of new authors, with the columns of the leakage check."""
    leakage = model.check_leakage(documents)
    author_ids = documents["author_id"]
    is_excluded = leakage.is_training_author
    if model.load_model().members[0].member.header.get("pretrained"):
        is_pretraining_text = find_pretraining_texts(documents["text"].tolist())
        is_excluded = is_excluded | author_ids.isin(author_ids[is_pretraining_text]).to_numpy()
    excluded_count = author_ids[is_excluded].nunique()
    if excluded_count:
        logger.info(f"Left out {excluded_count} of {author_ids.nunique()} authors, since the model learned from them.")
    ambiguous_count = author_ids[leakage.has_ambiguous_id].nunique()
    if ambiguous_count:
        logger.warning(
            f"{ambiguous_count} ids are also those of training authors, and are taken as row numbers. If they are the "
            f"same people, give {format_option('author_column')}."
        )
    return leakage.annotate(documents)[~is_excluded]


def _score_units(
    model: SelectedModel, units: Units, execution: ExecutionConfig
) -> tuple[dict[str, Array], dict[str, Array]]:
    """Return the scores of the model and of the baseline, and the model's thresholds, by name [1, units, columns]."""
    fitted_model = model.load_model()
    chunks = score_texts([(fitted_model, units.cases)], execution)
    predictions = Predictions.concatenate([chunk_predictions for _, (chunk_predictions,) in chunks])
    predictions.warn_if_shifted()
    out_of_domain_count = int((predictions.notes == NOTE_OUT_OF_DOMAIN).sum())
    if out_of_domain_count:
        logger.warning(
            f"{out_of_domain_count} texts are unlike the training texts. They count here, though `hp predict` would "
            "not score them."
        )
    if (predictions.notes == NOTE_OTHER_QUESTION).all():
        raise InputError(f"Nothing in the file can be scored: {NOTE_OTHER_QUESTION}.")

    columns = np.r_[tuple(model.outcomes.get_column_slice(trait) for trait in model.traits)]
    is_unscored = np.isin(predictions.notes, [NOTE_NO_WORDS, NOTE_OTHER_QUESTION])[:, None]
    model_name = fitted_model.kind.reported_as or fitted_model.kind.name
    scores_by_name = {model_name: predictions.scores[:, columns]}
    scores_by_name.setdefault(BASELINE_KIND, np.array(fitted_model.training_statistics.label_means)[columns])
    scores_by_name = {name: np.where(is_unscored, np.nan, scores)[None] for name, scores in scores_by_name.items()}
    return scores_by_name, {model_name: predictions.thresholds[None, :, columns]}


def _align_labels(corpus: Corpus, model_outcome: Outcome) -> tuple[Outcome, pd.DataFrame]:
    """Return the file's outcome and labels for a trait, under the model's trait name and class codes."""
    name = model_outcome.name
    corpus_trait = {trait.lower(): trait for trait in corpus.traits}[name.lower()]
    kind = corpus.traits[corpus_trait].kind
    if (kind == "categorical") != (model_outcome.kind == "categorical"):
        raise InputError(
            f"The model's {name} is {model_outcome.kind}, and the file's is {kind}. "
            f"For numbers that stand for classes, give {format_option('categorical', name)}."
        )
    labels = corpus.labels[corpus.labels["trait"] == corpus_trait].assign(trait=name)
    if kind != "categorical":
        return Outcome(name, kind), labels

    labels = labels.dropna(subset="category")
    codes_by_class = {normalize_class_name(class_name): code for code, class_name in enumerate(model_outcome.classes)}
    codes = labels["category"].map(normalize_class_name).map(codes_by_class)
    if codes.isna().any():
        raise InputError(
            f'The model has no class "{labels["category"][codes.isna()].iloc[0]}" of {name}, only '
            f"{', '.join(model_outcome.classes)}. Rename it in the file, or exclude it with {format_option('missing')}."
        )
    return model_outcome, labels.assign(value=codes)

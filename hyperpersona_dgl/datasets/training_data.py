"""Load the data that `train` and `evaluate` fit on, after checking their options against the store."""

import hashlib
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from importlib import metadata
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from hyperpersona_dgl.core.levels import resolve_levels
from hyperpersona_dgl.core.outcomes import Outcomes
from hyperpersona_dgl.core.traits import TraitSelection, resolve_traits
from hyperpersona_dgl.datasets.cases import Cases
from hyperpersona_dgl.datasets.coding_samples import find_coded_traits, find_selected_ids
from hyperpersona_dgl.datasets.filters import mask_questions, resolve_questions
from hyperpersona_dgl.datasets.units import (
    MIN_AUTHORS_PER_CLASS,
    Units,
    build_units,
    check_trainable,
    find_rare_codes,
    log_units,
)
from hyperpersona_dgl.encoded import Encoded
from hyperpersona_dgl.exceptions import InsufficientDataError, OptionError
from hyperpersona_dgl.graph.loader import DocumentLoader
from hyperpersona_dgl.model.interface import Member, Problem, Settings, Signature
from hyperpersona_dgl.options.common import Source
from hyperpersona_dgl.options.training import FitOptions
from hyperpersona_dgl.storage import documents
from hyperpersona_dgl.storage.runs import RunConfig
from hyperpersona_dgl.storage.samples import read_samples
from hyperpersona_dgl.storage.store import Store
from hyperpersona_dgl.utils.arrays import Array
from hyperpersona_dgl.utils.messages import format_option
from hyperpersona_dgl.utils.sequences import ensure_list

if TYPE_CHECKING:
    from hyperpersona_dgl.features.items import ConstructItems

logger = logging.getLogger(__name__)

# A run records these packages' versions, since each can change its results.
# DGL is bundled, so it has no distribution of its own, and the version of this package determines it.
_RECORDED_PACKAGES = ("hyperpersona-dgl", "torch", "transformers", "spacy", "duckdb", "numpy")
_DATA_HASH_LENGTH = 32  # hexadecimal digits: 128 bits


@dataclass(frozen=True)
class TrainingData:
    """The input of one run.

    Attributes
    ----------
    catalog : DataFrame
        All stored documents, with their texts.
    units : Units
        The labeled units.
    problem : Problem
        What a model is fitted on, with one case for each unit.
    excluded_questions : list of str
        The stored questions that the `question` option did not select.
    config : RunConfig
        The settings to store with the run.
    is_selected : bool array [units, columns]
        The labels of texts that `hp sample --uncertain` selected, which do not represent the store.
    """

    catalog: pd.DataFrame
    units: Units
    problem: Problem
    excluded_questions: list[str]
    config: RunConfig
    is_selected: Array

    @property
    def test_labels(self) -> Array:
        """The labels [units, columns] that metrics are computed on, with NaN where `is_selected`."""
        return np.where(self.is_selected, np.nan, self.units.labels)

    def build_folds_table(self, folds: Array) -> pd.DataFrame:
        """Return each labeled document's `doc_id`, `repeat` and `fold`, from `folds` [repeats, units]."""
        unit_documents = self.units.documents.drop_duplicates("doc_id")
        doc_ids = unit_documents["doc_id"]
        return pd.concat(
            pd.DataFrame({"doc_id": doc_ids, "repeat": repeat, "fold": repeat_folds[unit_documents["unit"]]})
            for repeat, repeat_folds in enumerate(folds)
        )


def load_training_data(store: Store, options: FitOptions, kind: type[Member]) -> TrainingData:
    """Read and validate the data that `options` selects. `kind` is the run's primary model."""
    spec = store.read_settings().encoder
    levels = resolve_store_levels(store, options.levels)
    catalog = documents.read_catalog(store, "text")
    questions = resolve_questions(catalog, ensure_list(options.question))
    is_included = mask_questions(catalog, questions)
    units = _load_trainable_units(store, catalog[is_included], options)
    check_trainable(units)
    log_units(units)

    settings = read_model_settings(units.outcomes, options.epochs, options.items, options.dictionary)
    settings = replace(settings, device=options.device)
    signature = Signature(spec, documents.read_precision(store), levels, units.outcomes)
    problem = _build_problem(store, units, signature, settings)
    config = RunConfig(
        kind=kind.name,
        description=kind.description,
        holds_words=kind.holds_words,
        recipe="paper" if kind.reported_as else "default",
        experiment=not kind.cross_fitted or levels != resolve_store_levels(store, None),
        seed=options.seed,
        settings={"epochs": settings.epochs, "items": list(settings.items), "dictionary": bool(settings.dictionary)},
        levels=list(levels),
        questions=questions,
        traits=units.outcomes.names,
        binary=[outcome.kind == "binary" for outcome in units.outcomes],
        outcomes=units.outcomes.as_json(),
        min_words=options.min_words,
        units=len(units),
        documents=units.documents["doc_id"].nunique(),
        encoder=spec.to_dict(),
        precision=signature.precision,
        versions={package: metadata.version(package) for package in _RECORDED_PACKAGES},
        data_hash=_hash_training_data(units, settings),
    )
    excluded_questions = sorted(catalog["question"][~is_included].dropna().unique())
    return TrainingData(catalog, units, problem, excluded_questions, config, _mask_selected_labels(store, units))


def resolve_store_levels(store: Store, requested: str | Sequence[str] | None) -> tuple[str, ...]:
    """Return the `requested` graph levels, which the store must have, or by default all that it has."""
    levels = resolve_levels(requested) if requested else store.read_settings().levels
    store.require_level(levels[-1])
    return levels


def load_labeled_units(store: Store, catalog: pd.DataFrame, trait: TraitSelection, min_words: int = 1) -> Units:
    """Read the stored labels of the selected traits, and group the documents of `catalog` into units."""
    stored_outcomes = documents.read_outcomes(store)
    labels = documents.read_labels(store)
    if labels.empty:
        raise InsufficientDataError(
            "The store has no labels. Add them with `hp ingest --labels FILE`, or score its texts with "
            "the shipped model: `hp predict --stored`."
        )
    outcomes = []
    for name in resolve_traits(trait, stored_outcomes.names, "no labels in this store"):
        outcome = stored_outcomes[name]
        if outcome.kind == "categorical":
            # A class keeps its code in the store after its last document is gone, so renumber those that are used.
            is_trait = labels["trait"] == name
            stored_codes, codes = np.unique(labels["value"][is_trait], return_inverse=True)
            labels.loc[is_trait, "value"] = codes
            outcome = replace(outcome, classes=tuple(outcome.classes[int(code)] for code in stored_codes))
        outcomes.append(outcome)
    selected_outcomes = Outcomes(tuple(outcomes))
    salt = store.read_settings().salt

    # Where only some texts are coded, a code describes its text, and not the author's other texts.
    coded_traits = find_coded_traits(selected_outcomes, labels, read_samples(store))
    is_coded = catalog["doc_id"].isin(labels["doc_id"][labels["trait"].isin(coded_traits)])
    if not catalog["author_id"][~is_coded].isin(catalog["author_id"][is_coded]).any():
        return build_units(catalog, labels, selected_outcomes, min_words, salt=salt)
    if len(coded_traits) == len(selected_outcomes):
        is_in_uncoded_row = ~catalog["row_id"].isin(catalog["row_id"][is_coded])
        catalog = catalog[is_coded | is_in_uncoded_row]  # the uncoded rows still count toward `min_words`
    return build_units(catalog, labels, selected_outcomes, min_words, row_traits=coded_traits, salt=salt)


def _load_trainable_units(store: Store, catalog: pd.DataFrame, options: FitOptions) -> Units:
    """Return the labeled units, without the yes/no traits that are too rare to train, unless all traits are."""
    units = load_labeled_units(store, catalog, options.trait, options.min_words)
    rare_codes = find_rare_codes(units)
    other_traits = [trait for trait in units.outcomes.names if trait not in rare_codes]
    if not rare_codes or not other_traits:
        return units
    logger.warning(
        f"Left out {', '.join(rare_codes)}: a yes/no label needs at least {MIN_AUTHORS_PER_CLASS} authors with each "
        "value. Code more texts to train it."
    )
    return load_labeled_units(store, catalog, other_traits, options.min_words)


def _mask_selected_labels(store: Store, units: Units) -> Array:
    """Return a mask [units, columns] of the labels whose texts were selected as uncertain, and log their count."""
    samples = read_samples(store)
    labels = documents.read_labels(store)
    is_selected = np.zeros(units.labels.shape, bool)
    for trait in find_coded_traits(units.outcomes, labels, samples):
        selected_ids = find_selected_ids(samples, labels["doc_id"][labels["trait"] == trait])
        unit_indices = units.documents["unit"][units.documents["doc_id"].isin(selected_ids)]
        is_selected[unit_indices, units.outcomes.get_column_slice(trait)] = True
    is_selected &= ~np.isnan(units.labels)
    if is_selected.any():
        logger.info(
            f"{is_selected.any(axis=1).sum()} texts were chosen by {format_option('uncertain')}. They are trained "
            "on, and left out of the metrics."
        )
    return is_selected


def read_model_settings(
    outcomes: Outcomes,
    epochs: int | None,
    items: str | Sequence[str] | Mapping[str, Source] | None,
    dictionary: Source | None,
) -> Settings:
    """Read the files that the `items` and `dictionary` options name.

    `items` maps traits to files, or holds strings of the form "TRAIT=FILE".
    """
    from hyperpersona_dgl.features.lexicon_readers import read_dictionary

    item_sources = items.items() if isinstance(items, Mapping) else map(_parse_items_option, ensure_list(items))
    items_by_trait: dict[str, ConstructItems] = {}
    for name, source in item_sources:
        items_by_trait |= _read_column_items(outcomes, name, source)
    lexicon = None if dictionary is None else read_dictionary(dictionary)
    return Settings(epochs, items_by_trait, lexicon)


def _parse_items_option(value: str) -> tuple[str, str]:
    """Split "TRAIT=FILE" into its two parts."""
    name, separator, path = str(value).partition("=")
    if not (name and separator and path):
        raise OptionError(
            f"{format_option('items', str(value))} does not name both a trait and its file. Give both, as in "
            f"{format_option('items', 'phq=low-mood.csv')}."
        )
    return name, path


def _read_column_items(outcomes: Outcomes, name: str, source: Source) -> dict[str, ConstructItems]:
    """Read one trait's statements, or the codebook of a set of codes or classes, keyed by `Outcome.column_names`."""
    from hyperpersona_dgl.features.codebook import read_codebook
    from hyperpersona_dgl.features.items import read_items

    option = format_option("items")
    traits = resolve_traits([name], outcomes.names, f"no part in this run, so {option} cannot name it")
    column_names = [column_name for trait in traits for column_name in outcomes[trait].column_names]
    prefix = f"{name.strip().lower()}_"
    if all(column_name.lower().startswith(prefix) for column_name in column_names):
        column_by_code = {column_name[len(prefix) :]: column_name for column_name in column_names}
        codebook = read_codebook(source, name, list(column_by_code))
        return {column_by_code[code]: items for code, items in codebook.items()}
    if len(column_names) > 1:
        raise OptionError(f"{option} needs one trait, or the name of a multi-label column, which {name} is not.")
    return {column_names[0]: read_items(source)}


def _build_problem(store: Store, units: Units, signature: Signature, settings: Settings) -> Problem:
    """Read the units' document vectors, and attach a loader that reads their graphs on demand."""
    cases = units.cases
    has_words = "word" in signature.levels
    byte_counts = cases.estimate_bytes(signature.spec.width, words=has_words)
    loader = DocumentLoader(partial(_read_pooled_cases, store, cases, has_words), byte_counts)
    return Problem(signature, settings, cases.make_batch(cases.read_vectors(store)), units.groups, loader)


def _read_pooled_cases(store: Store, cases: Cases, has_words: bool, indices: Array) -> Encoded:
    """Read the cases at `indices`, each pooled into one document."""
    selected_cases = cases.take(indices)
    return selected_cases.read_encoded(store, words=has_words).pool(selected_cases.sizes)


def _hash_training_data(units: Units, settings: Settings) -> str:
    """Hash the texts, labels, groups, items and dictionary, so that a change to any of them is detected."""
    digest = hashlib.sha256(units.documents[["doc_id", "text_hash", "unit"]].to_csv(index=False).encode())
    digest.update(np.nan_to_num(units.labels, nan=np.inf).tobytes())
    digest.update(units.groups.astype(np.int64).tobytes())
    item_fields = [vars(items) for items in settings.items.values()]
    digest.update(repr((item_fields, settings.dictionary)).encode())
    return digest.hexdigest()[:_DATA_HASH_LENGTH]

"""Build the labeled units of analysis of a study, and check that a model can be trained on them."""

import logging
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from hyperpersona_dgl.core.outcomes import Outcome, Outcomes, OutcomeUnit
from hyperpersona_dgl.datasets.cases import Cases
from hyperpersona_dgl.datasets.filters import has_min_words
from hyperpersona_dgl.datasets.leakage_groups import assign_leakage_groups
from hyperpersona_dgl.datasets.unit_rule import infer_unit
from hyperpersona_dgl.exceptions import InsufficientDataError, LimitError
from hyperpersona_dgl.utils.arrays import Array
from hyperpersona_dgl.utils.messages import format_option

logger = logging.getLogger(__name__)

MIN_AUTHORS = 10  # each of five folds then tests two
MIN_AUTHORS_PER_CLASS = 3  # one to test, and two to train on
MAX_LABEL_MAGNITUDE = 1e100  # its square, summed over a study, still fits a float
_UNIT_DESCRIPTIONS = {
    "author": "the author, whose texts are pooled",
    "row": "the row, since the label differs between an author's rows; those stay in one fold",
}


@dataclass(frozen=True)
class Units:
    """The labeled units of a study.

    A unit is an author or one row of a file, as `infer_unit` decides for each trait. If traits differ in that, an
    author's documents belong to two units, each with the labels of its own traits.

    Attributes
    ----------
    documents : DataFrame
        The catalog's rows, with their unit's index in the column `unit`, and sorted by it.
    outcomes : Outcomes
        The traits.
    values : array [units, traits]
        The labels as stored, or NaN.
    is_trait_unit : bool array [units, traits]
        Whether the unit is of the kind that the trait describes.
    groups : array [units]
        Units that share an author or a text have the same group.
    """

    documents: pd.DataFrame
    outcomes: Outcomes
    values: Array
    is_trait_unit: Array
    groups: Array

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def labels(self) -> Array:
        """The labels [units, columns], with a one-hot column for each class of a categorical trait."""
        return self.outcomes.expand_labels(self.values)

    @cached_property
    def cases(self) -> Cases:
        """One case for each unit."""
        return Cases.from_groups(self.documents, "unit")

    @property
    def group_count(self) -> int:
        """The number of independent groups, which messages call authors."""
        return len(np.unique(self.groups))

    def count_groups(self, mask: Array) -> int:
        """Count the groups among the units where `mask` is true."""
        return len(np.unique(self.groups[mask]))


def build_units(
    catalog: pd.DataFrame,
    labels: pd.DataFrame,
    outcomes: Outcomes,
    min_words: int = 1,
    *,
    row_traits: Collection[str] = (),
    salt: str = "",
) -> Units:
    """Group the documents that have a label and enough words into units.

    Parameters
    ----------
    catalog : DataFrame
        Each document's `doc_id`, `row_id`, `author_id`, `text` and `n_words`.
    labels : DataFrame
        The columns `doc_id`, `trait` and `value`.
    outcomes : Outcomes
        The traits to include.
    min_words : int, default 1
        Authors with fewer words in total are excluded.
    row_traits : collection of str, optional
        The traits whose unit is known to be the row. That of the others is inferred.
    salt : str, default ""
        The salt of the pseudonyms among the author ids.
    """
    label_table = labels.pivot(index="doc_id", columns="trait", values="value")
    label_table = label_table.reindex(index=catalog["doc_id"], columns=outcomes.names)
    label_table = label_table.set_axis(catalog.index).astype(float)
    outcomes = Outcomes(
        tuple(
            replace(
                outcome, unit="row" if outcome.name in row_traits else infer_unit(catalog, label_table[outcome.name])
            )
            for outcome in outcomes
        )
    )

    unit_keys = _make_unit_keys(catalog)
    unit_labels = pd.DataFrame(
        {
            outcome.name: _aggregate_labels(label_table[outcome.name], unit_keys[outcome.unit], catalog, outcome)
            for outcome in outcomes
        }
    )
    catalog = catalog.assign(has_min_words=has_min_words(catalog, min_words))
    unit_kinds = sorted({outcome.unit for outcome in outcomes})
    documents = pd.concat([catalog.assign(unit=unit_keys[unit_kind]) for unit_kind in unit_kinds])
    documents = documents.drop_duplicates(["doc_id", "unit"])
    documents = _filter_documents(documents, unit_labels, min_words)

    unit_indices, included_keys = pd.factorize(documents["unit"])
    documents = documents.assign(unit=unit_indices).sort_values("unit", kind="stable").reset_index(drop=True)
    return Units(
        documents=documents,
        outcomes=outcomes,
        values=unit_labels.reindex(included_keys).to_numpy(float),
        is_trait_unit=np.column_stack([included_keys.isin(unit_keys[outcome.unit]) for outcome in outcomes]),
        groups=assign_leakage_groups(documents, salt),
    )


def log_units(units: Units) -> None:
    """Log each trait's unit, unless each author has one document and so there is only one possibility."""
    if units.documents["author_id"].is_unique:
        return
    for unit, description in _UNIT_DESCRIPTIONS.items():
        traits = [outcome.name for outcome in units.outcomes if outcome.unit == unit]
        if traits:
            logger.info(f"For {', '.join(traits)}, the unit is {description}.")


def check_trainable(units: Units) -> None:
    """Check that every trait has enough authors and variation to train on.

    Raises
    ------
    InsufficientDataError
        If a trait or one of its classes has too few authors, or its label is constant.
    LimitError
        If a label exceeds `MAX_LABEL_MAGNITUDE`.
    """
    for outcome, values in zip(units.outcomes, units.values.T, strict=True):
        is_labeled = ~np.isnan(values)
        author_count = units.count_groups(is_labeled)
        if author_count < MIN_AUTHORS:
            raise InsufficientDataError(
                f"Too few documents: trait {outcome.name} has {author_count} labeled authors with distinct texts; at "
                f"least {MIN_AUTHORS} are required. Ingest more data; a useful model needs 200 or more."
            )
        _check_label_range(outcome, values[is_labeled])
        _check_class_sizes(units, outcome, values)


def _make_unit_keys(catalog: pd.DataFrame) -> dict[OutcomeUnit, Array]:
    """Return each document's integer key [documents] for both kinds of unit.

    An author with one row has the same key for both, and so forms a single unit.
    """
    author_keys = pd.factorize(catalog["author_id"])[0]
    row_keys = len(catalog) + pd.factorize(catalog["row_id"])[0]  # the offset keeps them apart from the authors' keys
    has_several_rows = catalog.groupby("author_id")["row_id"].transform("nunique").to_numpy() > 1
    return {"author": author_keys, "row": np.where(has_several_rows, row_keys, author_keys)}


def _aggregate_labels(values: pd.Series, unit_keys: Array, catalog: pd.DataFrame, outcome: Outcome) -> pd.Series:
    """Return each unit's label by key. Rows that disagree give their mean, or their modal class if it is unique."""
    row_labels = pd.DataFrame({"unit": unit_keys, "row": catalog["row_id"].to_numpy(), "value": values.to_numpy()})
    row_labels = row_labels.dropna(subset="value").drop_duplicates()
    if outcome.kind == "continuous":
        return row_labels.groupby("unit")["value"].mean()
    counts = row_labels.groupby(["unit", "value"]).size().rename("row_count").reset_index()
    modes = counts[counts["row_count"] == counts.groupby("unit")["row_count"].transform("max")]
    return modes.drop_duplicates("unit", keep=False).set_index("unit")["value"]


def _filter_documents(documents: pd.DataFrame, unit_labels: pd.DataFrame, min_words: int) -> pd.DataFrame:
    """Keep the documents of labeled, nonempty units, and consume the boolean column `has_min_words`."""
    is_labeled = documents["unit"].isin(unit_labels.dropna(how="all").index).to_numpy()
    is_long_enough = documents["has_min_words"].to_numpy()
    is_nonempty = documents.groupby("unit")["n_words"].transform("sum").to_numpy() > 0
    excluded_count = documents["author_id"][is_labeled & ~is_long_enough].nunique()
    if excluded_count:
        logger.warning(f"Left out {excluded_count} labeled authors with fewer than {min_words} words.")
    return documents[is_labeled & is_long_enough & is_nonempty].drop(columns="has_min_words")


def _check_label_range(outcome: Outcome, values: Array) -> None:
    """Check that `values`, which has no NaN, is neither constant nor too large."""
    if np.ptp(values) == 0:
        label = outcome.classes[int(values[0])] if outcome.classes else f"{values[0]:g}"
        raise InsufficientDataError(
            f"Trait {outcome.name} has one class only: its label is constant ({label}), so no model can be trained. "
            f"Check its column, or choose other traits with {format_option('trait')}."
        )
    magnitude = np.abs(values).max()
    if magnitude > MAX_LABEL_MAGNITUDE:
        raise LimitError(
            f"Trait {outcome.name} has a label of magnitude {magnitude:g}, past the limit of {MAX_LABEL_MAGNITUDE:g}. "
            "Rescale its column, and ingest the file again."
        )


def _check_class_sizes(units: Units, outcome: Outcome, values: Array) -> None:
    """Check that two classes of a yes/no or categorical trait have enough authors, and warn about any others."""
    class_names = ("low", "high") if outcome.kind == "binary" else outcome.classes
    author_counts = {name: units.count_groups(values == code) for code, name in enumerate(class_names)}
    rare_classes = [name for name, count in author_counts.items() if count < MIN_AUTHORS_PER_CLASS]
    if not rare_classes:
        return
    counts = " and ".join(f'{author_counts[name]} authors labeled "{name}"' for name in rare_classes)
    message = f"trait {outcome.name} has {counts}, and each class needs at least {MIN_AUTHORS_PER_CLASS}"
    remedy = (
        f" Merge it with another, or give it to `hp ingest` as {format_option('missing')}." if outcome.classes else ""
    )
    if len(class_names) - len(rare_classes) < 2:
        raise InsufficientDataError(f"Too few documents: {message}.{remedy}")
    logger.warning(f"Warning: {message} to be learned.{remedy}")


def find_rare_codes(units: Units) -> list[str]:
    """Return the yes/no traits that have enough labeled authors, but too few with one of the two values."""
    return [
        outcome.name
        for outcome, values in zip(units.outcomes, units.values.T, strict=True)
        if outcome.kind == "binary"
        and units.count_groups(~np.isnan(values)) >= MIN_AUTHORS
        and min(units.count_groups(values == 0), units.count_groups(values == 1)) < MIN_AUTHORS_PER_CLASS
    ]

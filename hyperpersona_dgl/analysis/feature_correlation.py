"""Correlate language features with labels or ingested columns, with one observation for each author or occasion."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from hyperpersona_dgl.analysis.comparison_sample import MIN_AUTHORS_PER_GROUP, is_within_author_design, sort_groups
from hyperpersona_dgl.core.traits import normalize_trait_name, sort_traits
from hyperpersona_dgl.datasets.control_design import (
    Contrast,
    Control,
    build_controls,
    build_length_controls,
    describe_controls,
    enforce_overlap,
    omit_author_attributes,
    stack_controls,
)
from hyperpersona_dgl.datasets.covariates import (
    add_trait_columns,
    fill_within_authors,
    has_within_group_variation,
    is_numeric,
    parse_covariates,
)
from hyperpersona_dgl.datasets.filters import has_min_words
from hyperpersona_dgl.datasets.unit_rule import infer_unit
from hyperpersona_dgl.exceptions import InsufficientDataError
from hyperpersona_dgl.features.extractor import FeatureMatrix
from hyperpersona_dgl.features.tokenizer import count_authors
from hyperpersona_dgl.stats.partial_correlation import (
    FALSE_DISCOVERY_RATE,
    compute_partial_correlations,
    compute_q_values,
)
from hyperpersona_dgl.stats.robust_ols import Regression
from hyperpersona_dgl.storage.labels import read_label_table
from hyperpersona_dgl.storage.store import Store
from hyperpersona_dgl.utils.arrays import Array
from hyperpersona_dgl.utils.formatting import pluralize_count
from hyperpersona_dgl.utils.messages import format_option

logger = logging.getLogger(__name__)

type Level = Literal["within", "between", "pooled"]

CORRELATION_COLUMNS = ["trait", "feature", "effect", "low", "high", "p", "q", "n_authors", "n", "level", "controls"]
MIN_AUTHORS_PER_OUTCOME = 10  # for any correlation to be worth testing
_DEFAULT_MIN_AUTHORS_RANGE = (5, 50)  # of a feature: fewer than 5 users show nothing, and 50 suffice in any study
_ID_COLUMN_BY_UNIT = {"author": "author_id", "row": "row_id", "document": "doc_id"}


@dataclass(frozen=True)
class Observations:
    """The data on which one outcome is tested.

    Attributes
    ----------
    name : str
        The outcome's name.
    unit : str
        What one observation is: "author", "row" or "document".
    document_rows : array of shape (documents,)
        The catalog rows that are used.
    unit_indices : array of shape (documents,)
        The observation into which each of those documents is pooled.
    author_indices : array of shape (observations,)
        Each observation's author.
    targets : DataFrame
        A row for each observation: a numeric outcome's value, or an indicator column for each of its groups.
    controls : list of Control
    level : {"within", "between", "pooled"}
        Whether each author's observations are compared with each other, authors are, or all observations are.
    regressions : dict of str to Regression
        The design that tests each of the targets.
    """

    name: str
    unit: str
    document_rows: Array
    unit_indices: Array
    author_indices: Array
    targets: pd.DataFrame
    controls: list[Control]
    level: Level
    regressions: dict[str, Regression]

    @property
    def author_count(self) -> int:
        """The number of distinct authors."""
        return int(self.author_indices.max()) + 1

    @property
    def default_min_authors(self) -> int:
        """The number of authors that a feature needs by default: the conventional 5%, within fixed limits."""
        return int(np.clip(np.ceil(self.author_count / 20), *_DEFAULT_MIN_AUTHORS_RANGE))


def read_observed_labels(store: Store, catalog: pd.DataFrame) -> pd.DataFrame:
    """Return a column for each trait, aligned with the catalog: numbers, or a categorical trait's class names."""
    labels = read_label_table(store)
    return labels[sort_traits(labels.columns)].reindex(catalog["doc_id"]).set_axis(catalog.index)


def select_covariates(
    catalog: pd.DataFrame,
    metadata: pd.DataFrame,
    labels: pd.DataFrame,
    names: Sequence[str],
    *,
    first_as_groups: bool = False,
) -> pd.DataFrame:
    """Return the ingested columns or stored traits with these names, aligned with the catalog."""
    table = add_trait_columns(metadata, labels)
    lowercase_columns = {str(column).lower() for column in table.columns}
    column_names = []
    for name in names:
        trait = normalize_trait_name(name)
        is_trait_alias = name.strip().lower() not in lowercase_columns and trait in labels
        column_names.append(trait if is_trait_alias else name)
    covariates = parse_covariates(table, column_names, first_as_groups=first_as_groups)
    return fill_within_authors(covariates, catalog["author_id"].to_numpy()).set_axis(catalog.index)


def exclude_controls(traits: Sequence[str], controls: pd.DataFrame) -> list[str]:
    """Return the traits that are not among the columns of `controls`, in any letter case."""
    control_names = {name.lower() for name in controls.columns}
    return [trait for trait in traits if trait.lower() not in control_names]


def build_observations(
    catalog: pd.DataFrame,
    values: pd.Series,
    controls: pd.DataFrame,
    *,
    length_control: bool,
    min_words: int = 1,
    level: Level | None = "pooled",
    is_time: bool = False,
) -> Observations:
    """Pool documents into the observations on which an outcome is tested.

    `values` (the outcome) and `controls` have a row for each document of the catalog, with NaN where it is unknown.
    A `level` of None chooses between "within" and "pooled" as `compare` does, for which `is_time` marks dates.

    Raises
    ------
    InsufficientDataError
        If the outcome has too few authors, or too little variation at `level` or apart from the controls.
    """
    name = str(values.name)
    document_rows = _select_complete_rows(catalog, values, controls, min_words)
    _check_author_count(name, catalog["author_id"].iloc[document_rows])
    unit = _choose_unit(catalog.iloc[document_rows], values.iloc[document_rows], level)
    if level is None:
        level = _choose_level(catalog.iloc[document_rows], values.iloc[document_rows], unit, is_time=is_time)
    if level == "within":
        document_rows = document_rows[_mask_repeated_authors(catalog.iloc[document_rows], values, unit)]
    catalog = catalog.iloc[document_rows].reset_index(drop=True)
    values = values.iloc[document_rows].reset_index(drop=True)
    controls = controls.iloc[document_rows].reset_index(drop=True)

    unit_indices = _index_units(catalog, unit)
    author_indices = pd.factorize(catalog["author_id"].groupby(unit_indices).first())[0]
    targets = _encode_targets(values, catalog["author_id"]).groupby(unit_indices).mean()
    if level == "pooled" and len(targets) == author_indices.max() + 1:
        level = "between"

    fitted_controls = build_controls(controls, unit_indices, catalog["author_id"].to_numpy())
    if length_control:
        fitted_controls += build_length_controls(catalog["n_words"], unit_indices)
    if level == "within":
        fitted_controls = omit_author_attributes(fitted_controls, pd.Series(author_indices))
    fitted_controls = enforce_overlap(fitted_controls, _list_contrasts(targets))
    design = stack_controls(fitted_controls, targets.index)
    regressions = {
        str(key): _build_regression(target, design, author_indices, level) for key, target in targets.items()
    }
    return Observations(
        name, unit, document_rows, unit_indices, author_indices, targets, fitted_controls, level, regressions
    )


def _check_author_count(name: str, author_ids: pd.Series) -> None:
    if author_ids.nunique() < MIN_AUTHORS_PER_OUTCOME:
        raise InsufficientDataError(
            f"{name} has a value for {pluralize_count(author_ids.nunique(), 'author')}, "
            f"and a correlation needs {MIN_AUTHORS_PER_OUTCOME}."
        )


def _choose_unit(catalog: pd.DataFrame, values: pd.Series, level: Level | None) -> str:
    """Return what one observation is: "author", "row" or "document"."""
    if level == "between":
        return "author"
    if has_within_group_variation(values, catalog["row_id"].to_numpy()):  # as the column `question` has
        return "document"
    return "row" if level == "within" else infer_unit(catalog, values)


def _choose_level(catalog: pd.DataFrame, values: pd.Series, unit: str, *, is_time: bool) -> Level:
    """Return "within" for a column such as a wave, so that who returns for it does not bias the change."""
    unit_indices = _index_units(catalog, unit)
    terms = values.to_frame() if is_numeric(values) else pd.get_dummies(values, drop_first=True, dtype=float)
    authors = catalog["author_id"].groupby(unit_indices).first()
    is_within = is_within_author_design(terms.groupby(unit_indices).mean(), authors, is_time=is_time)
    return "within" if is_within else "pooled"


def _index_units(catalog: pd.DataFrame, unit: str) -> Array:
    """Return each document's observation, numbered from 0."""
    id_columns = list(dict.fromkeys(["author_id", _ID_COLUMN_BY_UNIT[unit]]))
    return catalog.groupby(id_columns, sort=False).ngroup().to_numpy()


def _mask_repeated_authors(catalog: pd.DataFrame, values: pd.Series, unit: str) -> Array:
    """Return which documents belong to authors with several observations, if the values of enough authors vary."""
    changing_count = (values[catalog.index].groupby(catalog["author_id"]).nunique() > 1).sum()
    if changing_count < MIN_AUTHORS_PER_GROUP:
        raise InsufficientDataError(
            f"{values.name} varies within {pluralize_count(changing_count, 'author')}, and "
            f"{format_option('level', 'within')} needs {MIN_AUTHORS_PER_GROUP}."
        )
    return catalog.groupby("author_id")[_ID_COLUMN_BY_UNIT[unit]].transform("nunique").to_numpy() > 1


def _select_complete_rows(catalog: pd.DataFrame, values: pd.Series, controls: pd.DataFrame, min_words: int) -> Array:
    """Return the rows of the documents that have words, an outcome and every control."""
    is_usable = values.notna() & (catalog["n_words"] > 0) & has_min_words(catalog, min_words)
    is_complete = is_usable & controls.notna().all(axis=1)
    excluded_authors = set(catalog["author_id"][is_usable]) - set(catalog["author_id"][is_complete])
    if excluded_authors:
        logger.warning(
            f"{values.name}: {len(excluded_authors):,} authors with no value for "
            f"{' or '.join(controls.columns)} are left out."
        )
    return np.flatnonzero(is_complete)


def _encode_targets(values: pd.Series, author_ids: pd.Series) -> pd.DataFrame:
    """Return a numeric outcome unchanged, or else an indicator for each group against all others.

    Of two groups, only the later in sorted order gets an indicator.
    """
    if values.nunique() < 2:
        raise InsufficientDataError(f"{values.name} has the same value for everyone, so there is nothing to correlate.")
    if is_numeric(values):
        return values.to_frame()
    author_counts = author_ids.groupby(values).nunique().loc[sort_groups(values.unique())]
    tested_groups = author_counts.index[author_counts >= MIN_AUTHORS_PER_GROUP]
    if len(tested_groups) < 2:
        raise InsufficientDataError(f"{values.name} needs two groups of at least {MIN_AUTHORS_PER_GROUP} authors.")
    small_groups = list(author_counts.index.difference(tested_groups))
    if small_groups:
        logger.warning(
            f"{values.name}: groups of fewer than {MIN_AUTHORS_PER_GROUP} authors are not tested "
            f"({', '.join(small_groups)})."
        )
    if len(author_counts) == 2:
        tested_groups = tested_groups[1:]
    return pd.DataFrame({f"{values.name}={group}": values == group for group in tested_groups}, dtype=float)


def _list_contrasts(targets: pd.DataFrame) -> list[Contrast]:
    """Return the two groups of each target that has two values."""
    return [
        Contrast(f"Those with and without {name}", *(target.index[target == end] for end in target.agg(["max", "min"])))
        for name, target in targets.items()
        if target.nunique() == 2
    ]


def _build_regression(target: pd.Series, design: Array, author_indices: Array, level: Level) -> Regression:
    """Return the regression on `target` and the controls in `design`, or raise `InsufficientDataError`."""
    terms = target.to_numpy(float)[:, None]
    regression = Regression.from_design(terms - terms.mean(), design, author_indices, within_authors=level == "within")
    if regression is not None:
        return regression
    if design.size and target.nunique() > 1:
        raise InsufficientDataError(
            f"With {len(target):,} observations, {target.name} cannot be distinguished from the controls. "
            "Use fewer controls."
        )
    raise InsufficientDataError(f"{target.name} differs for fewer than two authors, so there is nothing to correlate.")


def compute_correlations(
    features: FeatureMatrix, outcomes: Sequence[Observations], min_authors: int | None = None
) -> pd.DataFrame:
    """Correlate every feature that enough authors use with every outcome.

    The result has `CORRELATION_COLUMNS`, with each outcome's rows by descending absolute effect.
    """
    tables = []
    for observations in outcomes:
        rates = features.compute_rates(observations.document_rows, observations.unit_indices)
        author_counts = count_authors(rates, observations.author_indices)
        tested_columns = np.flatnonzero(author_counts >= (min_authors or observations.default_min_authors))
        rates = rates[:, tested_columns]
        names = np.array(features.names, object)[tested_columns]
        description = {"level": observations.level, "controls": describe_controls(observations.controls)}
        for trait, regression in observations.regressions.items():
            table = compute_partial_correlations(rates, regression).assign(trait=trait, feature=names, **description)
            table = table.assign(n_authors=author_counts[tested_columns], n=len(observations.targets))
            tables.append(table.dropna().sort_values("effect", key=np.abs, ascending=False, kind="stable"))
    correlations = pd.concat(tables, ignore_index=True)
    correlations["q"] = compute_q_values(correlations["p"].to_numpy(), correlations["trait"].to_numpy())
    return correlations[CORRELATION_COLUMNS]


def select_significant(correlations: pd.DataFrame) -> pd.DataFrame:
    """Return the rows whose q-value is below the false discovery rate."""
    return correlations[correlations["q"] < FALSE_DISCOVERY_RATE]

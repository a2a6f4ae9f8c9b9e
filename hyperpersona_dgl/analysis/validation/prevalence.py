"""Estimate each code's share of all stored texts, and keep the texts that a model selected out of every estimate."""

import logging

import numpy as np
import pandas as pd

from hyperpersona_dgl.analysis.validation.result import MetricRow
from hyperpersona_dgl.analysis.validation.sample import ValidationSample
from hyperpersona_dgl.core.outcomes import Outcomes
from hyperpersona_dgl.datasets.coding_samples import find_coded_traits, find_random_ids, find_selected_ids
from hyperpersona_dgl.stats.prevalence import MIN_SAMPLE_SIZE, estimate_prevalence
from hyperpersona_dgl.storage.samples import PRECODED_STRATEGY
from hyperpersona_dgl.utils.arrays import Array
from hyperpersona_dgl.utils.messages import format_option

logger = logging.getLogger(__name__)

_MAX_UNEVEN_P_VALUE = 0.001  # so that a random sample almost never triggers the warning
_NOT_RANDOM_WARNING = (
    "The prevalence of {traits} assumes that the labeled texts are a random sample of the store, and `hp sample` did "
    "not draw them."
)
_UNEVEN_WARNING = (
    "The prevalence of {traits} may be biased: the labeled texts are not spread evenly over the store, as when texts "
    "were added after the sample was drawn."
)
_SKIPPED_WARNING = (
    "The prevalence of {traits} may be biased: `hp sample` skipped texts that had other labels, and they are uncoded."
)
_TOO_FEW_WARNING = f"No prevalence for {{traits}}: it needs {MIN_SAMPLE_SIZE} randomly drawn, coded texts."


def remove_selected_labels(label_table: pd.DataFrame, outcomes: Outcomes, draws: pd.DataFrame) -> pd.DataFrame:
    """Return the result of `read_label_table` without the codes of the texts that were selected as uncertain.

    `draws` is the result of `read_samples`.
    """
    labels = label_table.rename_axis(index="doc_id", columns="trait").stack().dropna().index.to_frame(index=False)
    is_selected = pd.DataFrame(False, label_table.index, label_table.columns)
    for trait in find_coded_traits(outcomes, labels, draws):
        is_selected[trait] = label_table.index.isin(find_selected_ids(draws, label_table[trait].dropna().index))
    if is_selected.any(axis=None):
        selected_count = is_selected.any(axis=1).sum()
        logger.info(f"The codes of {selected_count} texts chosen by {format_option('uncertain', True)} are left out.")
    return label_table.mask(is_selected)


def compute_prevalence_rows(
    samples: list[ValidationSample], label_table: pd.DataFrame, draws: pd.DataFrame
) -> list[MetricRow]:
    """Return a row for each trained yes/no trait, and for each class of a categorical one, with the class as `group`.

    `n` is the number of randomly drawn, labeled units. If `hp sample` drew none, all labeled units stand in for them.
    """
    rows = []
    traits_by_warning: dict[str, list[str]] = {}
    for sample in samples:
        outcome = sample.target.label
        if outcome is None or outcome.kind == "continuous" or sample.target.is_measure:
            continue
        is_random, warning = _mask_random_units(sample, label_table[outcome.name].dropna().index, draws)
        if warning:
            traits_by_warning.setdefault(warning, []).append(outcome.label_group or sample.name)
        if is_random.sum() < MIN_SAMPLE_SIZE:
            continue
        labels = np.where(is_random[:, None], sample.labels, np.nan)
        for column, class_name in enumerate(outcome.classes or [None]):
            prevalence = estimate_prevalence(labels[:, column], sample.scores[:, column])
            rows.append(MetricRow(sample.name, "prevalence", class_name, *prevalence, int(is_random.sum())))
    for warning, traits in traits_by_warning.items():
        logger.warning(warning.format(traits=", ".join(dict.fromkeys(traits))))
    return rows


def _mask_random_units(sample: ValidationSample, coded_ids: pd.Index, draws: pd.DataFrame) -> tuple[Array, str | None]:
    """Return a mask [units] of the labeled units that count as a random sample, and any warning about them."""
    from scipy.stats import kstest

    is_random = ~np.isnan(sample.labels[:, 0])
    if is_random.all():
        return is_random, None
    random_ids = find_random_ids(draws, coded_ids)
    if random_ids:
        catalog = sample.target.scorer.catalog
        is_random &= sample.units.index.isin(catalog[f"{sample.level}_id"][catalog["doc_id"].isin(random_ids)])
    if is_random.sum() < MIN_SAMPLE_SIZE:
        return is_random, _TOO_FEW_WARNING
    if not random_ids:
        return is_random, _NOT_RANDOM_WARNING
    relative_positions = (np.flatnonzero(is_random) + 0.5) / len(sample)
    if kstest(relative_positions, "uniform").pvalue < _MAX_UNEVEN_P_VALUE:
        return is_random, _UNEVEN_WARNING
    used_draws = draws[draws["sample_id"].isin(draws["sample_id"][draws["doc_id"].isin(random_ids)])]
    precoded_ids = used_draws["doc_id"][used_draws["strategy"] == PRECODED_STRATEGY]
    return is_random, None if precoded_ids.isin(coded_ids).all() else _SKIPPED_WARNING

"""Compare predicted scores between groups or along a numeric column, and test the observed labels likewise."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from hyperpersona_dgl.analysis.comparison_sample import MIN_AUTHORS_PER_GROUP, ComparisonSample
from hyperpersona_dgl.analysis.trajectory import compute_trajectory
from hyperpersona_dgl.datasets.control_design import Control, describe_controls, stack_controls
from hyperpersona_dgl.exceptions import InsufficientDataError
from hyperpersona_dgl.stats.robust_ols import Coefficients, fit_robust_ols
from hyperpersona_dgl.stats.significance import adjust_holm
from hyperpersona_dgl.utils.messages import format_option

COMPARISON_COLUMNS = [
    *("trait", "group", "reference", "difference", "measure", "effect", "low", "high", "p", "p_holm"),
    *("n", "unscored", "n_reference", "unscored_reference", "unit", "within_authors", "sd"),
    *("observed_difference", "observed_effect", "observed_low", "observed_high"),
    *("observed_p", "observed_p_holm", "observed_n", "controls", "note"),
]
UNTESTED_NOTE = "not tested: the model does not beat chance"
SCORE_SCALE_SUFFIX = "_of_scores"  # marks a `measure` that is in standard deviations of the scores, not of the labels
_MIN_LABELS_FOR_STD = 10  # with fewer, a standard deviation is too uncertain to scale an effect by


@dataclass(frozen=True)
class TraitValues:
    """One column of predictions and labels to compare.

    Attributes
    ----------
    name : str
    scores : Series
        Predicted scores by observation id, with NaN where missing.
    labels : Series
        Observed labels, likewise. Those of observations outside the sample still inform the standard deviation.
    is_probability : bool
        Whether the scores are probabilities.
    has_same_scale : bool
        False if, for example, a yes/no model scores a trait that this study rated from 1 to 5.
    beats_chance : bool
        False if the model's held-out scores are no better than chance. Such scores differ between groups by the
        accidents of training, so they get no interval and no p-value.
    """

    name: str
    scores: pd.Series
    labels: pd.Series
    is_probability: bool
    has_same_scale: bool = True
    beats_chance: bool = True


def compare_traits(traits: Iterable[tuple[ComparisonSample, TraitValues]]) -> pd.DataFrame:
    """Return one row of `COMPARISON_COLUMNS` for each trait and contrast, with Holm's correction over all rows.

    `attrs["trajectory"]` has the records of `compute_trajectory`, each with its `trait`.

    Raises
    ------
    InsufficientDataError
        If a trait has too few scored authors, or the predictor is confounded with the controls.
    """
    rows: list[dict[str, Any]] = []
    trajectory = []
    for sample, trait in traits:
        rows += _iter_contrasts(sample, trait)
        points = compute_trajectory(sample, _select_usable_values(sample, trait.scores))
        trajectory += [{"trait": trait.name} | point for point in points]
    table = pd.DataFrame(rows).reindex(columns=COMPARISON_COLUMNS)
    table["p_holm"] = adjust_holm(table["p"].to_numpy())
    table["observed_p_holm"] = adjust_holm(table["observed_p"].to_numpy())
    table = table.astype({"observed_n": "Int64"})
    table.attrs["trajectory"] = trajectory
    return table


def _iter_contrasts(sample: ComparisonSample, trait: TraitValues) -> Iterator[dict[str, Any]]:
    """Yield one table row for each of the sample's terms."""
    scores = _select_usable_values(sample, trait.scores)
    labels = _select_usable_values(sample, trait.labels)
    score_fit = _fit_scores(sample, scores, trait.name)
    label_fit = None
    if _find_sample_size_error(sample, labels, trait.name) is None:
        label_fit = _fit_values(sample, labels, [control for control in sample.controls if not control.is_length])

    measure = "d" if sample.groups else "beta"
    std = _compute_pooled_std(sample, labels) if label_fit and trait.has_same_scale else _infer_label_std(trait, scores)
    if not std:
        std = _compute_pooled_std(sample, scores)
        measure += SCORE_SCALE_SUFFIX

    for term_index, group in enumerate(sample.terms.columns):
        row = {
            "trait": trait.name,
            "group": group,
            "reference": sample.groups[0] if sample.groups else None,
            "measure": measure,
            "sd": std,
            "unit": sample.level,
            "within_authors": sample.within_authors,
            "controls": describe_controls(sample.controls),
            "note": None,
        }
        row |= _tabulate_effect(score_fit, term_index, _compute_effect_scale(sample, scores, std))
        if not trait.beats_chance:
            row |= {"low": np.nan, "high": np.nan, "p": np.nan, "note": UNTESTED_NOTE}
        row |= _tabulate_counts(sample, trait, scores, group)
        if label_fit:
            label_scale = _compute_effect_scale(sample, labels, _compute_pooled_std(sample, labels))
            row |= _tabulate_effect(label_fit, term_index, label_scale, prefix="observed_")
            row["observed_n"] = (sample.predictor[labels.index] == group).sum() if sample.groups else len(labels)
        yield row


def _select_usable_values(sample: ComparisonSample, values: pd.Series) -> pd.Series:
    """Return the sample's nonmissing values. Within authors, an author's only value has no counterpart."""
    values = values.reindex(sample.predictor.index).dropna().astype(float)
    if sample.within_authors:
        return values[sample.authors[values.index].duplicated(keep=False)]
    return values


def _find_sample_size_error(sample: ComparisonSample, values: pd.Series, trait_name: str) -> str | None:
    """Return an error message if too few authors have `values`, in total or in any group."""
    authors = sample.authors[values.index]
    predictor = sample.predictor[values.index]
    counted_noun = "scored authors with several rows" if sample.within_authors else "scored authors"
    requirement = f"{counted_noun} for {trait_name}; at least {MIN_AUTHORS_PER_GROUP} are required."
    if authors.nunique() < MIN_AUTHORS_PER_GROUP:
        return (
            f'"{predictor.name}" has {authors.nunique()} {requirement} '
            "`hp predict --stored` says why a text has no score."
        )
    for group in sample.groups:
        author_count = authors[predictor == group].nunique()
        if author_count < MIN_AUTHORS_PER_GROUP:
            return (
                f'The group "{group}" of {predictor.name} has {author_count} {requirement} '
                "Merge it with another, or empty its cells, and ingest the file again."
            )
    return None


def _fit_scores(sample: ComparisonSample, scores: pd.Series, trait_name: str) -> Coefficients:
    """Regress the predicted scores on the terms and all controls, or raise `InsufficientDataError`."""
    error_message = _find_sample_size_error(sample, scores, trait_name)
    if error_message:
        raise InsufficientDataError(error_message)
    fit = _fit_values(sample, scores, sample.controls)
    if fit is None:
        author_count = sample.authors[scores.index].nunique()
        raise InsufficientDataError(
            f'With {author_count} scored authors, "{sample.predictor.name}" cannot be told apart from the controls. '
            f"Give fewer controls; {format_option('length_control', False)} removes the one for text length."
        )
    return fit


def _fit_values(sample: ComparisonSample, values: pd.Series, controls: list[Control]) -> Coefficients | None:
    return fit_robust_ols(
        values.to_numpy(),
        sample.terms.loc[values.index].to_numpy(float),
        stack_controls(controls, values.index),
        sample.authors[values.index].to_numpy(),
        within_authors=sample.within_authors,
    )


def _tabulate_effect(fit: Coefficients, term_index: int, scale: float, prefix: str = "") -> dict[str, Any]:
    """Return one term's raw difference and p-value, and its standardized effect with the interval."""
    return {
        f"{prefix}difference": fit.estimate[term_index],
        f"{prefix}p": fit.p_value[term_index],
        f"{prefix}effect": fit.estimate[term_index] * scale,
        f"{prefix}low": fit.low[term_index] * scale,
        f"{prefix}high": fit.high[term_index] * scale,
    }


def _tabulate_counts(sample: ComparisonSample, trait: TraitValues, scores: pd.Series, group: str) -> dict[str, Any]:
    """Count the scored and unscored observations: in `group` and the reference group, or in all."""
    scored = sample.predictor[scores.index]
    unscored = sample.predictor[trait.scores.reindex(sample.predictor.index).isna()]
    if not sample.groups:
        return {"n": len(scored), "unscored": len(unscored), "n_reference": None, "unscored_reference": None}
    reference = sample.groups[0]
    return {
        "n": (scored == group).sum(),
        "unscored": (unscored == group).sum(),
        "n_reference": (scored == reference).sum(),
        "unscored_reference": (unscored == reference).sum(),
    }


def _compute_effect_scale(sample: ComparisonSample, values: pd.Series, std: float) -> float:
    """Return the factor that converts a difference to d, or a slope to beta. It is 0 if `std` is."""
    if sample.groups:
        return 1 / (std or np.inf)
    predictor = sample.predictor[values.index]
    if sample.within_authors and sample.time_unit:  # the spread of the authors' start dates is not part of the slope
        predictor = predictor - predictor.groupby(sample.authors[values.index]).transform("mean")
    return float(predictor.std() / (std or np.inf))


def _compute_pooled_std(sample: ComparisonSample, values: pd.Series) -> float:
    """Return the standard deviation within groups, or the overall one if there are no groups or it is zero."""
    if values.nunique() == 1:
        return 0.0
    if not sample.groups:
        return float(values.std())
    deviations = values - values.groupby(sample.predictor[values.index]).transform("mean")
    pooled_std = np.sqrt((deviations**2).sum() / (len(values) - len(sample.groups)))
    return float(pooled_std or values.std())


def _infer_label_std(trait: TraitValues, scores: pd.Series) -> float:
    """Return the labels' standard deviation when the sample has too few labels, or 0 if it cannot be inferred.

    That of a yes/no label follows from its rate, which the mean probability estimates.
    """
    if trait.has_same_scale and trait.labels.count() >= _MIN_LABELS_FOR_STD and trait.labels.nunique() > 1:
        return float(trait.labels.std())
    if trait.is_probability:
        return float(np.sqrt(scores.mean() * (1 - scores.mean())))
    return 0.0

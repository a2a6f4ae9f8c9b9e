"""Metrics, intervals and p-values, on simulated scores."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import softmax

from hyperpersona_dgl.core.outcomes import Outcome, Outcomes
from hyperpersona_dgl.evaluation.summary import compute_confusion_matrix, summarize_metrics
from hyperpersona_dgl.stats.weighted_metrics import (
    compute_binary_metrics,
    compute_categorical_metrics,
    compute_continuous_metrics,
)
from tests.support.results import get_metric
from tests.support.statistics import simulate_cross_validation

CONTINUOUS = Outcome("y", "continuous")
BINARY = Outcome("y", "binary")
CATEGORICAL = Outcome("y", "categorical", ("a", "b", "c"))
VALUE_COLUMNS = ["value", "low", "high"]


def summarize_trait(outcome, labels, scores, groups=None, **options):
    """Return the metrics of one trait and one model, indexed by metric."""
    labels = np.reshape(labels, (len(labels), -1))
    groups = np.arange(len(labels)) if groups is None else groups
    scores = {"linear": np.reshape(scores, (-1, *labels.shape))}
    table = summarize_metrics(scores, labels, groups, Outcomes((outcome,)), seed=0, **options)
    return table[table["trait"] == outcome.name].set_index("metric")


def simulate_population(outcome, size):
    """Return labels, scores that are related to them, and the metrics of the whole population."""
    rng = np.random.default_rng(0)
    signal = rng.normal(size=(size, outcome.width))
    latent = signal + rng.normal(size=signal.shape)
    if outcome.kind == "continuous":
        labels = latent
        scores = signal
        metric_function = compute_continuous_metrics
    elif outcome.kind == "binary":
        labels = (latent > 0.8) * 1.0
        scores = stats.norm.cdf(signal - 0.8)
        metric_function = compute_binary_metrics
    else:
        labels = np.eye(3)[latent.argmax(axis=1)]
        scores = softmax(signal, axis=1)
        metric_function = compute_categorical_metrics
    metrics = metric_function(labels.squeeze(), scores.squeeze(), np.ones((1, size)))
    return labels, scores, pd.DataFrame(metrics).iloc[0]


def compute_accuracy_interval_width(rows_per_author, **options):
    """Return the interval's width for random scores of 400 authors."""
    rng = np.random.default_rng(0)
    labels = rng.integers(0, 2, 400) * 1.0
    scores = rng.random(400)
    authors = np.repeat(np.arange(400), rows_per_author)
    row = summarize_trait(BINARY, labels[authors], scores[authors], authors, **options).loc["accuracy"]
    return row["high"] - row["low"]


def test_compute_confusion_matrix_has_every_class_in_order():
    actual = ["sad", "sad", "calm", None]
    predicted = ["sad", "calm", "calm", "sad"]
    matrix = compute_confusion_matrix(actual, predicted, ["sad", "glad", "calm"])
    assert matrix.to_numpy().tolist() == [[1, 0, 1], [0, 0, 0], [0, 0, 1]]
    assert matrix.loc["sad", "calm"] == 1
    assert (matrix.index.name, matrix.columns.name) == ("actual", "predicted")


def test_summarize_metrics_excludes_absent_class_from_means():
    labels = np.eye(3)[np.arange(30) % 2]
    table = summarize_trait(CATEGORICAL, labels, labels * 0.7 + 0.1)
    assert table["value"].to_dict() == {"accuracy": 1, "macro_f1": 1, "auc": 1, "kappa": 1, "balanced_accuracy": 1}


def test_summarize_metrics_p_value_equals_pearson_test_for_independent_scores():
    labels, noise = np.random.default_rng(0).normal(size=(2, 80))
    scores = stats.norm.ppf(stats.rankdata(labels + 4 * noise) / 81)
    expected = stats.pearsonr(labels, scores, alternative="greater").pvalue
    assert summarize_trait(CONTINUOUS, labels, scores, compare=True)["value"]["p_holm"] == pytest.approx(expected)


def test_summarize_metrics_keeps_uncertainty_for_perfect_small_sample():
    labels = (np.arange(20) < 4) * 1.0
    table = summarize_trait(BINARY, labels, labels * 0.8 + 0.1, compare=True)
    assert table["value"]["p_holm"] == pytest.approx(1 / 4845)  # the ways to choose four of twenty
    assert table["value"]["auc"] == 1
    assert table["low"]["auc"] < 0.9
    assert table["low"]["accuracy"] < 0.9


@pytest.mark.slow
@pytest.mark.parametrize("outcome", [CONTINUOUS, BINARY, CATEGORICAL], ids=lambda outcome: outcome.kind)
def test_summarize_metrics_intervals_cover_population_value_with_twenty_authors(outcome):
    labels, scores, expected = simulate_population(outcome, 20_000)
    tables = [summarize_trait(outcome, labels[rows], scores[rows]) for rows in np.arange(3000).reshape(-1, 20)]
    is_covered = [(table["low"] <= expected) & (expected <= table["high"]) for table in tables]
    assert np.mean(is_covered, axis=0).min() >= 0.9


@pytest.mark.parametrize("rows_per_author", [1, 9])
def test_summarize_metrics_resamples_authors_not_rows(rows_per_author):
    assert compute_accuracy_interval_width(rows_per_author) == pytest.approx(2 * 1.96 * 0.025, rel=0.1)


def test_summarize_metrics_widens_intervals_for_cross_validation():
    width = compute_accuracy_interval_width(1, folds=np.arange(400)[None] % 5)
    assert width == pytest.approx(2**0.5 * compute_accuracy_interval_width(1), rel=0.1)


@pytest.mark.parametrize("folds", [None, np.arange(10)[None] % 5])
def test_summarize_metrics_intervals_are_bounded_for_nearly_constant_labels(folds):
    labels = np.array([3.0] * 9 + [5.0])
    table = summarize_trait(CONTINUOUS, labels, (labels.sum() - labels) / 9, folds=folds)
    assert table["low"]["r2"] > -5
    assert np.isfinite(table[VALUE_COLUMNS]).all(axis=None)


@pytest.mark.parametrize(("scale", "offset"), [(1e40, 0), (1e200, 0), (1e-200, 0), (1, 1e6)])
def test_summarize_metrics_is_invariant_to_label_units(scale, offset):
    labels, noise = np.random.default_rng(0).normal(size=(2, 30))
    scores = labels + noise
    options = {"folds": np.arange(30)[None] % 3, "compare": True}
    expected = summarize_trait(CONTINUOUS, labels, scores, **options)[VALUE_COLUMNS]
    table = summarize_trait(CONTINUOUS, labels * scale + offset, scores * scale + offset, **options)[VALUE_COLUMNS]
    table.loc["rmse"] /= scale
    np.testing.assert_allclose(table, expected, rtol=1e-6)


def test_summarize_metrics_puts_majority_baseline_at_chance():
    rng = np.random.default_rng(0)
    folds = np.arange(30) % 10
    outcomes = Outcomes((Outcome("a", "continuous"), Outcome("b", "binary")))
    labels = np.column_stack([rng.normal(size=30), rng.random(30) < 0.4])
    majority_scores = simulate_cross_validation(np.zeros((30, 1)), labels, folds)
    assert np.corrcoef(labels[:, 0], majority_scores[:, 0])[0, 1] < -0.2  # the pooling bias

    scores = {"linear": labels[None], "majority": majority_scores[None]}
    table = summarize_metrics(scores, labels, np.arange(30), outcomes, seed=0, folds=folds[None], compare=True)
    correlation = get_metric(table, "r", "majority", "a")
    auc = get_metric(table, "auc", "majority", "b")
    assert (correlation.value, correlation.low, correlation.high) == (0, 0, 0)
    assert (auc.value, auc.low, auc.high) == (0.5, 0.5, 0.5)
    assert get_metric(table, "r_minus_majority", "linear", "a").value == pytest.approx(1)


@pytest.fixture(scope="module")
def disjoint_traits():
    """Return labels, two repeats of scores, and metrics of four traits that are each labeled on different units."""
    outcomes = Outcomes(
        (Outcome("phq", "continuous"), Outcome("age", "continuous"), Outcome("ill", "binary"), CATEGORICAL)
    )
    rng = np.random.default_rng(0)
    values = np.column_stack([rng.normal(size=(80, 2)), np.arange(80) % 2, np.arange(80) % 3])
    is_labeled = np.arange(80)[:, None] // 20 == np.arange(4)
    labels = outcomes.expand_labels(np.where(is_labeled, values, np.nan))
    scores = rng.random((2, 80, 6))
    scores[0, :5] = np.nan
    scores[1, 3:8] = np.nan
    return labels, scores, summarize_metrics({"linear": scores}, labels, np.arange(80), outcomes, seed=0, compare=True)


def test_summarize_metrics_averages_only_comparable_metrics(disjoint_traits):
    *_, table = disjoint_traits
    expected = {"r", "r2", "auc", "precision", "recall", "f1", "brier", "kappa"}
    assert set(table["metric"][table["trait"] == "mean"]) == expected


def test_summarize_metrics_averages_repeats_over_their_tested_units(disjoint_traits):
    labels, scores, table = disjoint_traits
    tested_rows = [np.r_[5:20], np.r_[0:3, 8:20]]
    correlations = [
        np.corrcoef(labels[rows, 0], scores[repeat, rows, 0])[0, 1] for repeat, rows in enumerate(tested_rows)
    ]
    row = get_metric(table, "r", "linear", "phq")
    assert row.value == pytest.approx(np.mean(correlations))
    assert row.n == 18


def test_summarize_metrics_tests_every_trait_with_disjoint_units(disjoint_traits):
    *_, table = disjoint_traits
    assert table["value"].notna().all()
    assert (table["metric"] == "p_holm").sum() == 4

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sklearn_metrics

from hyperpersona_dgl.stats.weighted_metrics import (
    compute_binary_metrics,
    compute_categorical_metrics,
    compute_continuous_metrics,
)
from tests.support.statistics import seeded

ROW_COUNT = 60
SEEDS = st.integers(0, 10_000)


def make_weighted_sample(seed):
    """Return yes/no labels, scores with ties, and integer weights that include zeros."""
    rng = np.random.default_rng(seed)
    return rng.permutation(ROW_COUNT) % 2, rng.integers(0, 11, ROW_COUNT) / 10, rng.integers(0, 4, ROW_COUNT)


def get_first_resample(metrics):
    return {name: values[0] for name, values in metrics.items()}


@seeded
@given(SEEDS)
def test_compute_binary_metrics_equals_sklearn(seed):
    y_true, y_score, weights = make_weighted_sample(seed)
    y_pred = y_score >= 0.5
    expected = {
        "accuracy": sklearn_metrics.accuracy_score(y_true, y_pred, sample_weight=weights),
        "precision": sklearn_metrics.precision_score(y_true, y_pred, sample_weight=weights),
        "recall": sklearn_metrics.recall_score(y_true, y_pred, sample_weight=weights),
        "f1": sklearn_metrics.f1_score(y_true, y_pred, sample_weight=weights),
        "macro_f1": sklearn_metrics.f1_score(y_true, y_pred, average="macro", sample_weight=weights),
        "auc": sklearn_metrics.roc_auc_score(y_true, y_score, sample_weight=weights),
        "brier": sklearn_metrics.brier_score_loss(y_true, y_score, sample_weight=weights),
        "kappa": sklearn_metrics.cohen_kappa_score(y_true, y_pred, sample_weight=weights),
        "balanced_accuracy": sklearn_metrics.balanced_accuracy_score(y_true, y_pred, sample_weight=weights),
    }
    assert get_first_resample(compute_binary_metrics(y_true, y_score, weights[None] * 1.0)) == pytest.approx(expected)


@seeded
@given(SEEDS)
def test_compute_continuous_metrics_equals_sklearn(seed):
    y_true, y_score, weights = make_weighted_sample(seed)
    expected = {
        "r": np.corrcoef(np.repeat(y_true, weights), np.repeat(y_score, weights))[0, 1],
        "rmse": sklearn_metrics.root_mean_squared_error(y_true, y_score, sample_weight=weights),
        "r2": sklearn_metrics.r2_score(y_true, y_score, sample_weight=weights),
    }
    metrics = compute_continuous_metrics(y_true, y_score, weights[None] * 1.0)
    assert get_first_resample(metrics) == pytest.approx(expected)


@seeded
@given(SEEDS)
def test_compute_categorical_metrics_equals_sklearn(seed):
    rng = np.random.default_rng(seed)
    y_true = rng.permutation(ROW_COUNT) % 4
    y_score = rng.dirichlet(np.ones(4), ROW_COUNT)
    weights = rng.integers(0, 4, ROW_COUNT)
    y_pred = y_score.argmax(axis=1)
    expected = {
        "accuracy": sklearn_metrics.accuracy_score(y_true, y_pred, sample_weight=weights),
        "macro_f1": sklearn_metrics.f1_score(y_true, y_pred, average="macro", sample_weight=weights),
        "auc": sklearn_metrics.roc_auc_score(y_true, y_score, multi_class="ovr", sample_weight=weights),
        "kappa": sklearn_metrics.cohen_kappa_score(y_true, y_pred, sample_weight=weights),
        "balanced_accuracy": sklearn_metrics.balanced_accuracy_score(y_true, y_pred, sample_weight=weights),
    }
    metrics = compute_categorical_metrics(np.eye(4)[y_true], y_score, weights[None] * 1.0)
    assert get_first_resample(metrics) == pytest.approx(expected)

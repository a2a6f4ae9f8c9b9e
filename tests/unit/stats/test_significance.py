import numpy as np
import pytest

from hyperpersona_dgl.evaluation.splits import assign_stratified_folds
from hyperpersona_dgl.stats.significance import adjust_holm, compute_chance_p_value
from tests.support.statistics import simulate_cross_validation


def make_random_labels(rng, distribution, author_count):
    """Return labels [authors, columns] that are independent of any feature."""
    ranks = rng.permutation(author_count)[:, None]
    labels_by_distribution = {
        "four high": ranks < 4,
        "half high": ranks % 2,
        "normal": rng.normal(size=(author_count, 1)),
        "skewed": rng.lognormal(0, 2, (author_count, 1)),
        "classes": ranks % 3 == np.arange(3),
    }
    return labels_by_distribution[distribution].astype(float)


def compute_simulated_p_value(features, labels, groups, folds):
    scores = simulate_cross_validation(features, labels, folds)
    return compute_chance_p_value(labels, scores[None], groups, folds[None])


def test_adjust_holm_steps_down_and_skips_nan():
    np.testing.assert_allclose(adjust_holm(np.array([0.04, np.nan, 0.01, 0.03])), [0.06, np.nan, 0.03, 0.06])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("distribution", "author_count", "rows_per_author", "fold_count"),
    [
        ("four high", 20, 1, 10),
        ("half high", 20, 1, 5),
        ("normal", 40, 1, 10),
        ("normal", 100, 1, 5),
        ("normal", 20, 1, 20),
        ("skewed", 40, 1, 5),
        ("normal", 30, 5, 5),
        ("classes", 45, 1, 5),
    ],
)
def test_compute_chance_p_value_controls_false_positives(distribution, author_count, rows_per_author, fold_count):
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(author_count), rows_per_author)
    p_values = []
    for _ in range(300):
        labels = make_random_labels(rng, distribution, author_count)[groups]
        if rows_per_author > 1:
            labels += rng.normal(0, 0.5, labels.shape)
        features = rng.normal(size=(author_count, 50))[groups] + rng.normal(0, 0.5, (len(groups), 50))
        folds = assign_stratified_folds(labels, groups, fold_count, rng.integers(2**31))
        p_values.append(compute_simulated_p_value(features, labels, groups, folds))
    assert np.mean(np.array(p_values) < 0.05) <= 0.08
    assert min(p_values) > 1e-5


def test_compute_chance_p_value_detects_signal():
    rng = np.random.default_rng(0)
    groups = np.arange(60)
    p_values = []
    for _ in range(50):
        features = rng.normal(size=(60, 3))
        labels = features[:, :1] + rng.normal(size=(60, 1))
        folds = assign_stratified_folds(labels, groups, 10, 0)
        p_values.append(compute_simulated_p_value(features, labels, groups, folds))
    assert np.mean(np.array(p_values) < 0.05) > 0.9

import numpy as np
import pytest
from scipy.special import expit, logit

from hyperpersona_dgl.stats.prevalence import estimate_prevalence

POPULATION_SIZE = 2_000


def simulate_intervals(share, separation, sample_size):
    """Return the coverage, and the mean width relative to that without scores, for a model that overestimates."""
    rng = np.random.default_rng(0)
    true_labels = (np.arange(POPULATION_SIZE) < share * POPULATION_SIZE).astype(float)
    scores = expit(logit(share) + 1 + separation * rng.normal(separation * (true_labels - 0.5)))
    intervals = []
    for _ in range(300):
        labels = np.where(rng.permutation(POPULATION_SIZE) < sample_size, true_labels, np.nan)
        intervals.append([estimate_prevalence(labels, scores), estimate_prevalence(labels, np.zeros(len(labels)))])
    _, lows, highs = np.array(intervals).T
    widths = (highs - lows).mean(axis=1)
    return np.mean((lows[0] <= share) & (share <= highs[0])), widths[0] / widths[1]


@pytest.mark.parametrize("sample_size", [50, 200])
@pytest.mark.parametrize("separation", [1.5, 4])
@pytest.mark.parametrize("share", [0.03, 0.15, 0.5])
def test_estimate_prevalence_covers_truth_with_narrower_interval(share, separation, sample_size):
    coverage, width_ratio = simulate_intervals(share, separation, sample_size)
    assert coverage >= 0.9
    assert width_ratio < 1


def test_estimate_prevalence_with_constant_scores_gives_sample_share():
    labels = np.r_[np.ones(5), np.zeros(15), np.full(100_000, np.nan)]
    prevalence = estimate_prevalence(labels, np.full(len(labels), np.nan))
    assert prevalence == pytest.approx((0.25, 0.106, 0.484), abs=0.001)  # Wilson's interval with t(18)


def test_estimate_prevalence_is_exact_when_all_units_are_labeled():
    assert estimate_prevalence(np.tile([1.0, 0, 0, 0], 5), np.linspace(0, 1, 20)) == (0.25, 0.25, 0.25)

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import sparse, stats

from hyperpersona_dgl.stats.partial_correlation import compute_partial_correlations
from hyperpersona_dgl.stats.robust_ols import Regression
from tests.support.regression import compute_reference_correlation


def correlate(features, outcome, controls, authors=None, *, within_authors=False):
    authors = np.arange(len(outcome)) if authors is None else authors
    regression = Regression.from_design(outcome[:, None], controls, authors, within_authors=within_authors)
    return compute_partial_correlations(sparse.csr_array(features), regression)


def test_compute_partial_correlations_matches_reference():
    rng = np.random.default_rng(1)
    controls = sm.add_constant(rng.normal(size=(120, 2)))
    outcome = controls[:, 1] + rng.lognormal(size=120)
    features = rng.poisson(0.3, (120, 12)) * rng.random((120, 12)) + 0.1 * np.outer(outcome, np.arange(12) % 2)
    actual = correlate(features, outcome, controls)
    expected = [compute_reference_correlation(feature, outcome, controls) for feature in features.T]
    np.testing.assert_allclose(actual[["effect", "p"]], expected, atol=1e-9)
    assert ((actual["low"] > 0) | (actual["high"] < 0)).tolist() == (actual["p"] < 0.05).tolist()


def test_compute_partial_correlations_within_authors_equals_correlation_of_deviations():
    rng = np.random.default_rng(2)
    authors = np.repeat(np.arange(40), 3)
    outcome, feature = rng.normal(size=(2, 120)) + 3 * rng.normal(size=40)[authors]
    actual = correlate(feature[:, None], outcome, np.empty((120, 0)), authors, within_authors=True)
    assert actual["effect"].item() == pytest.approx(
        compute_reference_correlation(feature, outcome, np.eye(40)[authors])[0]
    )


def test_compute_partial_correlations_gives_fisher_interval_for_strong_correlation():
    rng = np.random.default_rng(0)
    outcome = stats.norm.ppf((np.arange(40) + 0.5) / 40)
    features = 0.85 * outcome[:, None] + np.sqrt(1 - 0.85**2) * rng.normal(size=(40, 200))
    actual = correlate(features, outcome, np.empty((40, 0)))
    assert actual[["effect", "low", "high"]].median().tolist() == pytest.approx([0.85, 0.73, 0.92], abs=0.02)
    assert actual["high"].max() < 1
    assert ((actual["low"] < 0.85) & (actual["high"] > 0.85)).mean() > 0.93


def test_compute_partial_correlations_gives_nan_for_feature_that_controls_explain():
    control, outcome = np.random.default_rng(0).normal(size=(2, 30))
    assert correlate(2 * control[:, None] + 1, outcome, control[:, None]).isna().all(axis=None)

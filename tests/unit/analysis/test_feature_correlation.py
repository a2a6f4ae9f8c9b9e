import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from hyperpersona_dgl.analysis.feature_correlation import build_observations, compute_correlations
from hyperpersona_dgl.exceptions import InsufficientDataError
from hyperpersona_dgl.features.extractor import FeatureMatrix


def correlate_word(word_rates, values, authors, controls=None, **options):
    """Return the table row of one feature, in a study with one row for each value."""
    catalog = pd.DataFrame({"author_id": authors, "n_words": 100, "row_id": np.arange(len(authors))})
    features = FeatureMatrix(["word"], sparse.csr_array(word_rates[:, None]), np.ones(len(authors)), cap_rates=False)
    controls = pd.DataFrame(controls, catalog.index)
    observations = build_observations(catalog, pd.Series(values, name="y"), controls, length_control=False, **options)
    return compute_correlations(features, [observations]).iloc[0]


@pytest.mark.parametrize(("level", "sign"), [("within", -1), ("between", 1)])
def test_compute_correlations_separates_opposite_levels(level, sign):
    rng = np.random.default_rng(0)
    authors = np.repeat(np.arange(40), 5)
    traits = 2 * rng.normal(size=40)[authors]
    states, noise = rng.normal(size=(2, 200))
    row = correlate_word(20 + traits - states + noise, traits + states, authors, level=level)
    assert sign * row["effect"] > 0.6
    assert row["p"] < 0.001


def test_compute_correlations_by_wave_is_not_biased_by_dropout():
    authors = np.r_[:100, :40]
    word_rates = authors + 5 + np.random.default_rng(0).normal(size=140)
    row = correlate_word(word_rates, np.repeat(["1", "2"], [100, 40]), authors, level=None)
    assert (row["level"], row["n"]) == ("within", 80)
    assert row["p"] > 0.05


def test_compute_correlations_fits_term_for_each_value_of_coded_control():
    rng = np.random.default_rng(0)
    sites = rng.integers(1, 6, 400)
    word_rates, values = 5 + 2 * (sites % 2) + rng.normal(size=(2, 400))
    assert correlate_word(word_rates, values, np.arange(400), {"site": 1.0 * sites})["p"] > 0.05


def test_build_observations_rejects_control_without_overlap():
    with pytest.raises(InsufficientDataError, match="hardly overlap in age"):
        correlate_word(np.ones(60), np.repeat([0.0, 1.0], 30), np.arange(60), {"age": np.arange(60.0)})


@pytest.mark.slow
@pytest.mark.parametrize(("author_count", "wave_count"), [(30, 1), (150, 1), (25, 6)])
@pytest.mark.parametrize("outcome_kind", ["normal", "rare", "length_dependent"])
def test_compute_correlations_controls_false_positives(outcome_kind, author_count, wave_count):
    rng = np.random.default_rng(3)
    authors = np.repeat(np.arange(author_count), wave_count)
    lengths = (rng.lognormal(4, 1.5, author_count)[authors] * rng.lognormal(0, 0.3, len(authors))).astype(int) + 1
    word_rates = rng.gamma(1, 1, (author_count, 300))[authors] * 0.15 / np.arange(1, 301)
    counts = sparse.csr_array(rng.poisson(word_rates * lengths[:, None]))
    features = FeatureMatrix(list(range(300)), counts, lengths, cap_rates=True)
    catalog = pd.DataFrame({"author_id": authors, "n_words": lengths, "row_id": np.arange(len(authors))})
    has_false_positive = []
    for _ in range(40):
        values = rng.normal(size=author_count)[authors] + 0.5 * rng.normal(size=len(authors))
        if outcome_kind == "rare":
            values = 1.0 * (values > np.quantile(values, 0.88))
        elif outcome_kind == "length_dependent":
            values += np.log(lengths)
        observations = build_observations(
            catalog, pd.Series(values, name="y"), catalog[[]], length_control=outcome_kind == "length_dependent"
        )
        has_false_positive.append((compute_correlations(features, [observations])["q"] < 0.05).any())
    assert np.mean(has_false_positive) <= 0.095

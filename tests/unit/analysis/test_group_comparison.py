"""Comparisons of simulated scores between groups and within authors."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from hyperpersona_dgl.analysis.comparison_sample import build_sample
from hyperpersona_dgl.analysis.group_comparison import TraitValues, compare_traits
from hyperpersona_dgl.datasets.covariates import parse_covariates
from hyperpersona_dgl.exceptions import InsufficientDataError


def compare_rows(scores, predictor, authors=None, labels=(), is_probability=False, word_counts=None, **controls):
    """Return the comparison table of one trait, in a study with one row for each score."""
    row_ids = np.arange(len(scores))
    documents = pd.DataFrame(
        {
            "row_id": row_ids,
            "author_id": row_ids if authors is None else authors,
            "n_words": 1 if word_counts is None else word_counts,
        }
    )
    covariates = parse_covariates(pd.DataFrame({"by": predictor} | controls), ["by", *controls])
    sample = build_sample(documents, covariates, "row", None, length_control=word_counts is not None)
    trait = TraitValues("y", pd.Series(scores), pd.Series(labels, dtype=float), is_probability)
    return compare_traits([(sample, trait)])


@pytest.fixture
def two_groups():
    """Return the groups and labels of 1,000 authors, with a true d of 0.3."""
    groups = np.tile(["a", "b"], 500)
    return groups, np.random.default_rng(0).normal(size=1000) + 0.3 * (groups == "b")


@pytest.fixture
def two_waves():
    """Return the author, wave and age of 200 rows. Every author has a birthday between the waves."""
    authors = np.repeat(np.arange(100), 2)
    waves = np.arange(200) % 2
    return authors, waves, np.random.default_rng(0).integers(18, 80, 100)[authors] + waves * 1.0


@pytest.mark.parametrize("seed", range(10))
def test_compare_traits_ignores_author_alone_in_control_category(seed):
    rng = np.random.default_rng(seed)
    groups = np.tile(["a", "b"], 20)
    gender = np.append(rng.choice(["f", "m"], 39), "other")
    scores = rng.normal(size=40) + (groups == "b")
    row = compare_rows(scores, groups, gender=gender).iloc[0]
    expected = compare_rows(scores[:39], groups[:39], gender=gender[:39]).iloc[0]
    assert row["p"] == pytest.approx(expected["p"])
    assert row["difference"] == pytest.approx(expected["difference"])
    assert row["low"] * row["sd"] == pytest.approx(expected["low"] * expected["sd"])


def test_compare_traits_rejects_contrast_identified_by_one_author():
    groups = np.repeat(["a", "b"], 10)
    with pytest.raises(InsufficientDataError, match="cannot be told apart"):
        compare_rows(np.random.default_rng(0).normal(size=20), groups, site=np.append(groups[:-1], "a"))


def test_compare_traits_scales_effect_by_pooled_label_std(two_groups):
    groups, labels = two_groups
    pooled_std = np.sqrt((labels[::2].var(ddof=1) + labels[1::2].var(ddof=1)) / 2)
    (row,) = compare_rows(labels / 4, groups, labels=labels).itertuples()
    assert row.observed_effect == pytest.approx((labels[1::2].mean() - labels[::2].mean()) / pooled_std)
    assert (row.measure, row.effect, row.observed_n) == ("d", pytest.approx(row.observed_effect / 4), 500)


def test_compare_traits_takes_std_from_labels_outside_sample(two_groups):
    groups, labels = two_groups
    (row,) = compare_rows(labels / 4, groups, labels=pd.Series(labels, np.arange(1000) + 1000)).itertuples()
    assert row.sd == pytest.approx(labels.std(ddof=1))
    assert np.isnan(row.observed_effect)


def test_compare_traits_takes_std_from_mean_probability(two_groups):
    groups, labels = two_groups
    assert compare_rows(0.5 + labels / 16, groups, is_probability=True)["sd"].item() == pytest.approx(0.5, abs=0.01)


def test_compare_traits_marks_effect_on_score_scale(two_groups):
    groups, labels = two_groups
    assert compare_rows(labels / 4, groups)["measure"].item() == "d_of_scores"


def test_compare_traits_has_no_note_for_tested_scores(two_groups):
    groups, labels = two_groups
    assert compare_rows(labels, groups)["note"].isna().all()


def test_compare_traits_finds_no_effect_in_constant_scores():
    (row,) = compare_rows(np.full(20, 0.3), np.tile(["a", "b"], 10)).itertuples()
    assert (row.effect, row.low, row.high, row.p) == pytest.approx((0, 0, 0, 1))


def test_compare_traits_pairs_waves_despite_dropout():
    rng = np.random.default_rng(0)
    first_scores = np.sort(rng.normal(0, 5, 80))
    second_scores = first_scores[:50] + 0.3 + rng.normal(size=50)  # the highest scorers drop out
    waves = np.repeat(["1", "2"], [80, 50])
    (row,) = compare_rows(np.r_[first_scores, second_scores], waves, authors=np.r_[:80, :50]).itertuples()
    assert row.within_authors
    assert (row.n, row.n_reference) == (50, 50)
    assert row.difference == pytest.approx(np.mean(second_scores - first_scores[:50]))
    assert row.p == pytest.approx(stats.ttest_rel(second_scores, first_scores[:50]).pvalue, rel=0.15)


def test_compare_traits_compares_age_between_authors_despite_birthdays(two_waves):
    authors, waves, ages = two_waves
    scores = ages / 10 - waves + np.random.default_rng(1).normal(size=200)
    (row,) = compare_rows(scores, ages, authors).itertuples()
    assert not row.within_authors
    assert row.difference == pytest.approx(0.1, abs=0.01)


def test_compare_traits_drops_age_control_within_authors(two_waves):
    authors, waves, ages = two_waves
    scores = np.random.default_rng(1).normal(size=200) - waves
    expected = compare_rows(scores, waves.astype(str), authors)
    actual = compare_rows(scores, waves.astype(str), authors, age=ages)
    assert actual["controls"].item() == "age (not fitted: constant within people)"
    pd.testing.assert_frame_equal(actual.drop(columns="controls"), expected.drop(columns="controls"))


def test_compare_traits_excludes_small_group():
    table = compare_rows(np.random.default_rng(0).normal(size=22), np.repeat(["declined", "f", "m"], [2, 10, 10]))
    assert table[["group", "reference", "n"]].to_numpy().tolist() == [["m", "f", 10]]


def test_compare_traits_rejects_small_group_of_two_groups():
    with pytest.raises(InsufficientDataError, match="has 2 scored authors"):
        compare_rows(np.random.default_rng(0).normal(size=22), np.repeat(["f", "m"], [2, 20]))


def test_compare_traits_finds_no_effect_of_rare_random_labels_in_small_group():
    rng = np.random.default_rng(0)
    groups = np.repeat(["a", "b"], [285, 15])
    labels = np.r_[np.ones(35), np.zeros(265)]
    assert compare_rows(rng.normal(size=300), groups, labels=labels)["observed_p"].item() > 0.1


def test_compare_traits_fits_coded_control_like_named_groups():
    rng = np.random.default_rng(0)
    sites = rng.integers(1, 6, 400)
    groups = np.where(rng.random(400) < np.where(sites % 2, 0.2, 0.8), "a", "b")
    scores = sites % 2 + rng.normal(size=400)
    coded = compare_rows(scores, groups, site=sites).iloc[0]
    assert coded["p"] == pytest.approx(compare_rows(scores, groups, site=[f"s{site}" for site in sites])["p"].item())
    assert coded["p"] > 0.05
    assert coded["controls"] == "site (a term for each of 5 values)"


def test_compare_traits_removes_u_shaped_confounding():
    rng = np.random.default_rng(0)
    ages = rng.integers(18, 80, 600)
    distances = ((ages - 49) / 31) ** 2
    groups = np.where(rng.random(600) < 0.1 + 0.8 * distances, "a", "b")
    row = compare_rows(3 * distances + rng.normal(size=600), groups, age=ages).iloc[0]
    assert row["p"] > 0.05
    assert row["controls"] == "age (spline)"


@pytest.fixture
def separated_groups():
    """Return scores with no group difference, the groups, and a number on which the groups hardly overlap."""
    rng = np.random.default_rng(0)
    numbers = np.r_[rng.integers(1, 6, 200), rng.integers(40, 200, 198), 3, 4]
    return rng.normal(size=400), np.repeat(["a", "b"], 200), numbers


def test_compare_traits_omits_length_control_without_overlap(separated_groups, capsys):
    scores, groups, word_counts = separated_groups
    row = compare_rows(scores, groups, word_counts=word_counts).iloc[0]
    assert row["difference"] == pytest.approx(scores[200:].mean() - scores[:200].mean())
    assert row["controls"] == "number of words (not fitted: the groups hardly overlap)"
    assert "hardly overlap in number of words" in capsys.readouterr().err


def test_compare_traits_rejects_named_control_without_overlap(separated_groups):
    scores, groups, ages = separated_groups
    with pytest.raises(InsufficientDataError, match='"b" and "a" of by hardly overlap in age'):
        compare_rows(scores, groups, age=ages)


def test_compare_traits_accepts_group_nested_in_range_of_control():
    rng = np.random.default_rng(0)
    ages = np.r_[rng.uniform(60, 63, 20), rng.uniform(18, 80, 200)]
    table = compare_rows(rng.normal(size=220), np.repeat(["a", "b"], [20, 200]), age=ages)
    assert table["controls"].item() == "age (spline)"


def test_compare_traits_gives_slope_per_day_within_staggered_diaries():
    rng = np.random.default_rng(0)
    authors, days = np.divmod(np.arange(300), 10)
    dates = pd.Timestamp("2024-01-01") + pd.to_timedelta(12 * authors + days, "D")
    scores = 0.1 * days - 0.5 * authors + rng.normal(0, 0.1, 300)
    table = compare_rows(scores, dates.strftime("%d/%m/%Y"), authors)
    assert table["within_authors"].item()
    assert table["difference"].item() == pytest.approx(0.1, abs=0.01)
    trajectory = pd.DataFrame(table.attrs["trajectory"])
    assert trajectory["position"].is_monotonic_increasing
    assert trajectory["n"].sum() == 300


def test_compare_traits_trajectory_adjusts_for_dropout():
    rng = np.random.default_rng(0)
    authors = np.r_[:60, :40, :20]
    waves = np.repeat([1, 2, 10], [60, 40, 20])
    table = compare_rows(authors + (waves == 2) + rng.normal(0, 0.1, 120), [f"wave {wave}" for wave in waves], authors)
    trajectory = pd.DataFrame(table.attrs["trajectory"])
    assert trajectory["group"].tolist() == ["wave 1", "wave 2", "wave 10"]
    assert (trajectory["mean"][1:] - trajectory["mean"][0]).tolist() == pytest.approx(table["difference"].tolist())
    assert ((trajectory["high"] - trajectory["low"]).between(0.02, 0.2)).all()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("design", "rows_per_author"), [("five in a group", 1), ("longer texts", 1), ("many rows each", 6), ("waves", 3)]
)
def test_compare_traits_controls_false_positives(design, rows_per_author):
    rng = np.random.default_rng(0)
    authors = np.arange(120) // rows_per_author
    p_values = []
    for _ in range(150):
        word_counts = rng.integers(1, 20, 120) * rng.integers(8, 60, 120)
        shrinkage = word_counts / (word_counts + 250)
        scores = shrinkage * (rng.normal(1, 1, 120) + rng.normal(size=120)[authors])
        masks_by_design = {
            "five in a group": np.arange(120) < 5,
            "longer texts": rng.random(120) < stats.rankdata(word_counts) / 120,
            "many rows each": authors < 7,
            "waves": np.arange(120) % 3 == 0,
        }
        groups = np.where(masks_by_design[design], "a", "b")
        p_values.append(compare_rows(scores, groups, authors, word_counts=word_counts)["p"].item())
    assert np.mean(np.array(p_values) < 0.05) <= 0.08

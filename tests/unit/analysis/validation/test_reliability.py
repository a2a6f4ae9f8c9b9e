import numpy as np
import pandas as pd
import pingouin
import pytest
import statsmodels.formula.api as smf
from statsmodels.stats.anova import anova_lm

from hyperpersona_dgl.analysis.validation.reliability import estimate_reliability, estimate_stability
from tests.support.validation import index_rows, make_validation_sample


@pytest.fixture
def diary():
    rng = np.random.default_rng(0)
    authors = np.repeat(np.arange(40), 4)
    scores = rng.normal(size=40)[authors] + rng.normal(size=160)
    labels = 0.5 * scores + rng.normal(size=40)[authors] + rng.normal(size=160)
    return pd.DataFrame({"author": authors, "day": np.tile(range(4), 40), "score": scores, "label": labels})


def estimate_diary(diary, **unit_columns):
    sample = make_validation_sample(diary["score"], diary["label"], author_id=diary["author"].values, **unit_columns)
    return index_rows(estimate_stability(sample, seed=0))


def estimate_parts(parts, **unit_columns):
    sample = make_validation_sample(parts[:, 0], parts[:, 0], **unit_columns)
    return estimate_reliability(sample, parts[:, None], seed=0)[0]


@pytest.mark.parametrize("part_count", [2, 4])
def test_estimate_reliability_matches_standardized_alpha(diary, part_count):
    parts = diary.pivot(index="author", columns="day", values="score").iloc[:, :part_count]
    expected, (low, high) = pingouin.cronbach_alpha(parts / parts.std())
    row = estimate_parts(parts.to_numpy())
    assert row.value == pytest.approx(expected)
    assert (row.low, row.high) == pytest.approx((low, high), abs=0.15)


def test_estimate_reliability_skips_units_with_one_part(diary):
    parts = diary["score"].to_numpy().reshape(40, 4)[:, :2].copy()
    complete = estimate_parts(parts[10:])
    parts[:10, 1] = np.nan
    assert estimate_parts(parts) == complete


def test_estimate_reliability_ignores_differences_between_members():
    folds = np.arange(200) % 5
    parts = folds[:, None] + 0.01 * np.random.default_rng(0).normal(size=(200, 2))
    assert estimate_parts(parts, fold=folds).value < 0.25


def test_estimate_stability_icc_matches_pingouin(diary):
    rows = estimate_diary(diary)
    for metric, column in [("icc", "score"), ("icc_label", "label")]:
        expected = pingouin.intraclass_corr(diary, targets="author", raters="day", ratings=column)["ICC"].iloc[0]
        assert rows[metric].value == pytest.approx(expected)


def test_estimate_stability_icc_matches_anova_with_unequal_rows_and_folds(diary):
    diary = diary.sample(120, random_state=0).assign(fold=lambda rows: rows["author"] % 5)
    fits = [smf.ols(f"score ~ C({factor})", diary).fit() for factor in ("fold", "author")]
    ratio = anova_lm(*fits)["F"].iloc[1]
    counts = diary["author"].value_counts()
    typical_count = (120 - (counts**2).sum() / 120) / (len(counts) - 1)
    row = estimate_diary(diary, fold=diary["fold"].values)["icc"]
    assert row.value == pytest.approx((ratio - 1) / (ratio + typical_count - 1))


def test_estimate_stability_correlations_match_pingouin(diary):
    diary = diary.sample(130, random_state=0)
    diary.iloc[:5, diary.columns.get_loc("label")] = np.nan
    rows = estimate_diary(diary)
    means = diary.dropna().groupby("author").mean()
    assert rows["r_within"].value == pytest.approx(pingouin.rm_corr(diary, "score", "label", "author")["r"].iloc[0])
    assert rows["r_between"].value == pytest.approx(pingouin.corr(means["score"], means["label"])["r"].iloc[0])
    assert rows["r_between"].n == len(means)


def test_estimate_stability_omits_r_within_for_constant_labels(diary):
    assert "r_within" not in estimate_diary(diary.assign(label=diary["author"]))


def test_estimate_stability_needs_repeated_authors(diary):
    assert estimate_diary(diary.drop_duplicates("author")) == {}

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats
from scipy.special import expit, softmax
from sklearn import metrics

from hyperpersona_dgl.analysis.validation.accuracy import compare_groups, estimate_accuracy
from tests.support.validation import index_rows, make_validation_sample


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=300)
    groups = np.where(np.arange(300) < 120, "b", "a")
    return pd.DataFrame({"score": scores, "label": scores + rng.normal(size=300), "group": groups})


def compute_differences(data, **options):
    sample = make_validation_sample(data["score"], data["label"], group=data["group"], **options)
    return index_rows(compare_groups(sample, ["a", "b"], seed=0), "b vs a")


def test_estimate_accuracy_matches_scikit_learn_for_continuous_label(data):
    labels, scores = data["label"], data["score"]
    rows = estimate_accuracy(make_validation_sample(scores, labels), seed=0, label_reliability=0.81)
    r = stats.pearsonr(labels, scores).statistic
    assert {row.metric: row.value for row in rows} == pytest.approx(
        {
            "r": r,
            "r2": metrics.r2_score(labels, scores),
            "rmse": metrics.root_mean_squared_error(labels, scores),
            "bias": scores.mean() - labels.mean(),
            "r_disattenuated": r / 0.9,
        }
    )


def test_estimate_accuracy_matches_scikit_learn_for_binary_label(data):
    labels, scores = data["label"] > 0.5, expit(data["score"])
    rows = index_rows(estimate_accuracy(make_validation_sample(scores, labels, kind="binary"), seed=0))
    assert rows["auc"].value == pytest.approx(metrics.roc_auc_score(labels, scores))
    assert rows["kappa"].value == pytest.approx(metrics.cohen_kappa_score(labels, scores >= 0.5))


def test_estimate_accuracy_matches_scikit_learn_for_classes():
    rng = np.random.default_rng(0)
    classes = rng.integers(3, size=90)
    scores = softmax(np.eye(3)[classes] + rng.normal(size=(90, 3)), axis=1)
    rows = estimate_accuracy(make_validation_sample(scores, np.eye(3)[classes], kind="categorical"), seed=0)
    assert {row.metric: row.value for row in rows} == pytest.approx(
        {
            "auc": metrics.roc_auc_score(classes, scores, multi_class="ovr"),
            "kappa": metrics.cohen_kappa_score(classes, scores.argmax(axis=1)),
        }
    )


def test_estimate_accuracy_gives_measure_no_metric_of_scale(data):
    sample = make_validation_sample(100 * data["score"], data["label"] > 0, kind="binary", is_measure=True)
    assert [row.metric for row in estimate_accuracy(sample, seed=0)] == ["auc", "r"]


def test_estimate_accuracy_skips_unlabeled_units(data):
    sample = make_validation_sample(data["score"], data["label"].where(data["group"] == "b"))
    assert {row.n for row in estimate_accuracy(sample, seed=0)} == {120}


def test_estimate_accuracy_interval_does_not_shrink_with_repeated_rows(data):
    repeated = data.loc[data.index.repeat(8)]
    single = index_rows(estimate_accuracy(make_validation_sample(data["score"], data["label"]), seed=0))["r"]
    sample = make_validation_sample(repeated["score"], repeated["label"], author_id=repeated.index)
    row = index_rows(estimate_accuracy(sample, seed=0))["r"]
    assert row.high - row.low == pytest.approx(single.high - single.low, rel=0.15)


def test_compare_groups_matches_statsmodels(data):
    rows = compute_differences(data)
    data["centered"] = data["score"] - data["score"].mean()
    cleary = smf.ols("label ~ group * centered", data).fit(cov_type="HC3")
    errors = smf.ols("I(score - label) ~ group", data).fit(cov_type="HC3")
    for metric, fit, term in [
        ("intercept", cleary, "group[T.b]"),
        ("slope", cleary, "group[T.b]:centered"),
        ("bias", errors, "group[T.b]"),
    ]:
        row = rows[f"{metric}_difference"]
        assert row.value == pytest.approx(fit.params[term])
        assert row.p == pytest.approx(fit.pvalues[term], abs=0.02)  # statsmodels has no Satterthwaite correction


def test_compare_groups_r_difference_agrees_with_fisher_test(data):
    first, second = (group["score"].corr(group["label"]) for _, group in data.groupby("group"))
    z = (np.arctanh(second) - np.arctanh(first)) / np.sqrt(1 / 177 + 1 / 117)
    row = compute_differences(data)["r_difference"]
    assert row.value == pytest.approx(second - first)
    assert row.p == pytest.approx(2 * stats.norm.sf(abs(z)), abs=0.1)


def test_compare_groups_finds_planted_shift(data):
    rows = compute_differences(data.assign(score=data["score"] + 0.7 * (data["group"] == "b")))
    assert rows["bias_difference"].low < 0.7 < rows["bias_difference"].high
    assert rows["bias_difference"].p < 0.001
    assert rows["intercept_difference"].high < 0
    assert rows["slope_difference"].p > 0.05


def test_compare_groups_finds_group_with_uninformative_scores(data):
    rows = compute_differences(data.assign(score=data["score"].where(data["group"] == "a", data["score"].values[::-1])))
    assert max(rows[f"{metric}_difference"].p for metric in ("r", "rmse", "slope")) < 0.001


def test_compare_groups_accepts_authors_in_both_groups(data):
    waves = pd.concat([data.assign(group="a"), data.assign(group="b", score=data["score"] + 0.1)])
    rows = compute_differences(waves.reset_index(), author_id=waves.index)
    assert rows["bias_difference"].value == pytest.approx(0.1)
    assert rows["r_difference"].high < 0.03  # independent groups of this size would give 0.08

"""What the text adds to covariates."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

from hyperpersona_dgl.core.outcomes import Outcome, Outcomes
from hyperpersona_dgl.evaluation.incremental_validity import build_control_design, predict_with_controls
from hyperpersona_dgl.evaluation.partial_association import insert_metrics, summarize_partial_associations
from hyperpersona_dgl.evaluation.summary import summarize_metrics
from hyperpersona_dgl.exceptions import InputError
from tests.support.results import get_metric

AUTHOR_COUNT = 300
FOLDS = np.arange(AUTHOR_COUNT) % 5
CONTINUOUS = Outcome("y", "continuous")
BINARY = Outcome("y", "binary")
METADATA = pd.DataFrame(
    {
        "Age": ["20", "22", " 30,5", "41", "NA", "50"],
        "sex": ["F", None, "f ", "M", "m", "m"],
        "site": ["1", "1.0", "2", "2", "1", "2"],
    },
    index=list("uvwxyz"),
)


def simulate_authors(seed):
    """Return each author's age, sex, and two independent standard normal variables."""
    rng = np.random.default_rng(seed)
    return rng.integers(18, 80, AUTHOR_COUNT), rng.integers(0, 2, AUTHOR_COUNT), *rng.normal(size=(2, AUTHOR_COUNT))


def simulate_text_scores(text_features, labels):
    """Return scores that hold all the linear information of `text_features` about `labels`."""
    design = np.column_stack([np.ones(AUTHOR_COUNT), text_features])
    return design @ np.linalg.lstsq(design, labels)[0]


def predict_split(design, labels, outcomes, text_scores, is_test):
    return predict_with_controls(
        design,
        labels,
        outcomes,
        np.arange(len(labels)),
        train_indices=np.flatnonzero(~is_test),
        test_indices=np.flatnonzero(is_test),
        train_text_scores=text_scores[~is_test],
        test_text_scores=text_scores[is_test],
    )


def evaluate_with_controls(outcome, values, design, text_features):
    """Cross-validate the controls without and with simulated text scores, and return the metrics."""
    outcomes = Outcomes((outcome,))
    labels = outcomes.expand_labels(np.array(values, float)[:, None])
    text_scores = simulate_text_scores(text_features, labels)
    controls_only, combined = np.empty((2, *labels.shape))
    for fold in range(5):
        is_test = fold == FOLDS
        controls_only[is_test], combined[is_test] = predict_split(design, labels, outcomes, text_scores, is_test)
    scores = {"linear": text_scores[None], "controls": controls_only[None], "linear+controls": combined[None]}
    authors = np.arange(AUTHOR_COUNT)
    metrics = summarize_metrics(scores, labels, authors, outcomes, seed=0, folds=FOLDS[None], compare=True)
    matrix = build_control_design(pd.DataFrame(design, columns=["age", "sex"]), ["age", "sex"], authors).matrix
    associations = summarize_partial_associations(scores, labels, matrix, authors, outcomes, is_cross_validated=True)
    return insert_metrics(metrics, associations)


def test_build_control_design_parses_numbers_groups_and_missing_values(capsys):
    design = build_control_design(METADATA, ["age", "SEX", "site"], np.array([0, 0, 1, 2, 3, 4]))
    assert design.description == "Age (line), sex (2 groups), site (2 groups)"
    np.testing.assert_equal(design.features[:4], [[21, 1, 0, 1, 0], [30.5, 1, 0, 0, 1], [41, 0, 1, 0, 1], [np.nan] * 5])
    assert "1 of 5 authors have texts with no value" in capsys.readouterr().err


def test_build_control_design_fills_values_within_authors():
    design = build_control_design(METADATA, ["sex"], np.arange(6), np.array(list("aabcde")))
    assert design.matrix[:, 0].tolist() == [1, 1, 1, 0, 0, 0]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([*map(str, range(9)), "old"], 'but also "old"'),
        (["1,200", "2,500", "31,000"], "decimals or thousands"),
        ([f"town {index}" for index in range(60)], "at most 50 groups"),
        (["", "n/a"], "is empty"),
    ],
)
def test_build_control_design_rejects_ambiguous_column(cells, message):
    with pytest.raises(InputError, match=message):
        build_control_design(pd.DataFrame({"x": cells}), ["x"], np.arange(len(cells)))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("outcome", "make_labels"),
    [
        (CONTINUOUS, lambda age, sex, noise: 2 * age),
        (CONTINUOUS, lambda age, sex, noise: age**2),
        (CONTINUOUS, lambda age, sex, noise: (age - 45) ** 2 / 300 + noise),
        (CONTINUOUS, lambda age, sex, noise: np.sin(age / 5)),
        (CONTINUOUS, lambda age, sex, noise: (age - 50) * (2 * sex - 1)),
        (BINARY, lambda age, sex, noise: age > 40),
        (BINARY, lambda age, sex, noise: (age > 30) & (age < 50)),
        (BINARY, lambda age, sex, noise: (age > 40) & (sex == 1)),
        (BINARY, lambda age, sex, noise: sex),
        (Outcome("y", "categorical", ("a", "b", "c")), lambda age, sex, noise: np.digitize(age, [35, 60])),
    ],
)
def test_predict_with_controls_shows_no_gain_if_controls_determine_label(outcome, make_labels):
    age, sex, label_noise, text_noise = simulate_authors(0)
    signal = np.array(make_labels(age, sex, 0), float)
    design = np.column_stack([age, sex])
    table = evaluate_with_controls(
        outcome, make_labels(age, sex, label_noise), design, signal + text_noise * signal.std()
    )
    gain_metric = "r2_minus_controls" if outcome.kind == "continuous" else "auc_minus_controls"
    gain = get_metric(table, gain_metric, "linear+controls")
    assert get_metric(table, "p_holm", "linear", "y").value < 0.001
    assert gain.value < 0.005
    assert gain.low <= 0
    assert get_metric(table, "partial_r", "linear+controls").low <= 0


@pytest.fixture(scope="module")
def metrics_with_gain():
    """Return the metrics of a label to which age, the text and noise contribute a third of the variance each."""
    age, sex, noise, mood = simulate_authors(1)
    scaled_age = (age - age.mean()) / age.std()
    text_features = np.column_stack([scaled_age, mood])
    return evaluate_with_controls(CONTINUOUS, scaled_age + mood + noise, np.column_stack([age, sex]), text_features)


def test_predict_with_controls_recovers_true_gain(metrics_with_gain):
    gain = get_metric(metrics_with_gain, "r2_minus_controls", "linear+controls")
    partial_r = get_metric(metrics_with_gain, "partial_r", "linear+controls")
    assert 0.1 < gain.low < 1 / 3 < gain.high
    assert 0.5 < partial_r.low < 0.5**0.5 < partial_r.high
    assert get_metric(metrics_with_gain, "partial_p_holm", "linear+controls", "y").value < 1e-6


@pytest.mark.parametrize(("outcome", "metric", "chance_value"), [(CONTINUOUS, "r2", 0), (BINARY, "auc", 0.5)])
def test_summarize_metrics_counts_gain_from_chance_if_controls_do_worse(outcome, metric, chance_value):
    rng = np.random.default_rng(0)
    labels = 1.0 * (rng.random((60, 1)) < 0.5)
    text_scores = 0.3 + 0.3 * labels + 0.4 * rng.random((1, 60, 1))
    scores = {"linear": text_scores, "controls": 0.6 - 0.2 * labels[None], "linear+controls": text_scores}
    table = summarize_metrics(scores, labels, np.arange(60), Outcomes((outcome,)), seed=0)
    expected = get_metric(table, metric, "linear+controls").value - chance_value
    assert get_metric(table, f"{metric}_minus_controls", "linear+controls").value == pytest.approx(expected)


def test_summarize_partial_associations_omits_trait_with_too_few_authors():
    labels, text_scores, control_scores = np.random.default_rng(0).normal(size=(3, 1, 6, 1))
    scores = {"linear": text_scores, "controls": control_scores}
    rows = summarize_partial_associations(
        scores, labels[0], np.eye(6)[:, :3], np.arange(6), Outcomes((CONTINUOUS,)), is_cross_validated=True
    )
    assert rows.empty


def test_summarize_metrics_gain_is_difference_of_r2(metrics_with_gain):
    r2 = metrics_with_gain[metrics_with_gain["metric"] == "r2"].groupby("model")["value"].first()
    gain = get_metric(metrics_with_gain, "r2_minus_controls", "linear+controls")
    assert gain.value == pytest.approx(r2["linear+controls"] - r2["controls"])


def test_summarize_metrics_uses_no_control_model_as_baseline(metrics_with_gain):
    assert not metrics_with_gain["metric"].str.startswith("r_minus").any()


def test_predict_with_controls_keeps_rare_class_probabilities_if_controls_are_noise():
    rng = np.random.default_rng(0)
    outcomes = Outcomes((Outcome("y", "categorical", ("a", "b", "c", "d")),))
    probabilities = softmax(np.array([3, 2, 0, -1]) + 1.5 * rng.normal(size=(1500, 4)), axis=1)
    labels = rng.multinomial(1, probabilities) * 1.0
    design = rng.normal(size=(1500, 2))
    is_test = np.arange(1500) >= 1200
    combined = predict_split(design, labels, outcomes, probabilities, is_test).combined
    assert np.abs(combined - probabilities[is_test]).mean() < 0.02
    assert combined.sum(axis=1) == pytest.approx(1)


@pytest.fixture(scope="module")
def scores_before_and_after():
    """Return scores [2, test units, traits] before and after all test labels and the last unit's controls change.

    Some training units lack a control, a label or a text score, and the first test unit lacks its controls.
    """
    age, sex, noise, mood = simulate_authors(2)
    outcomes = Outcomes((CONTINUOUS, Outcome("z", "binary")))
    labels = np.column_stack([age / 10 + mood + noise, mood > 0])
    design = np.column_stack([age, sex]) * 1.0
    text_scores = simulate_text_scores(mood, labels)
    is_test = np.arange(AUTHOR_COUNT) >= 200
    design[[0, 200]] = np.nan
    labels[10:40, 1] = np.nan
    text_scores[50:90] = np.nan
    before = np.array(predict_split(design, labels, outcomes, text_scores, is_test))
    labels[is_test] = 0
    design[-1] = 999
    return before, np.array(predict_split(design, labels, outcomes, text_scores, is_test))


def test_predict_with_controls_does_not_fit_on_test_units(scores_before_and_after):
    before, after = scores_before_and_after
    np.testing.assert_allclose(after[:, :-1], before[:, :-1])


def test_predict_with_controls_gives_nan_for_missing_control(scores_before_and_after):
    before, _ = scores_before_and_after
    assert np.isnan(before[:, 0]).all()
    assert np.isfinite(before[:, 1:]).all()


def test_predict_with_controls_clips_out_of_range_control(scores_before_and_after):
    _, after = scores_before_and_after
    assert after[0, -1, 0] < 12

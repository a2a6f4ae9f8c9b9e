import numpy as np
import pytest
from scipy.special import expit, softmax

from hyperpersona_dgl.core.outcomes import Outcome, Outcomes
from hyperpersona_dgl.model.thresholds import average_thresholds, fit_thresholds

BINARY = Outcome("code", "binary")
CATEGORICAL = Outcome("emotion", "categorical", ("anger", "fear", "joy", "absent"))


def fit_outcome(outcome, scores, labels):
    return fit_thresholds(Outcomes((outcome,)), scores, labels)


def make_binary_sample(share, count=200):
    labels = (np.arange(count) < share * count).astype(float)[:, None]
    return expit(np.random.default_rng(0).normal(labels - 3, 0.5)), labels


@pytest.mark.parametrize("share", [0.02, 0.1, 0.4, 0.9])
def test_fit_thresholds_predicts_code_as_often_as_it_occurs(share):
    scores, labels = make_binary_sample(share)
    assert BINARY.to_decisions(scores, fit_outcome(BINARY, scores, labels)).sum() == labels.sum()


@pytest.mark.parametrize("share", [0.46, 0.5, 0.54])
def test_fit_thresholds_keeps_default_for_balanced_label(share):
    assert fit_outcome(BINARY, *make_binary_sample(share)).tolist() == [0.5]


def test_fit_thresholds_keeps_default_for_constant_scores():
    _, labels = make_binary_sample(0.1)
    assert fit_outcome(BINARY, np.full(labels.shape, 0.1), labels).tolist() == [0.5]


def test_fit_thresholds_does_not_split_tied_scores():
    _, labels = make_binary_sample(0.1)
    scores = np.where(np.arange(200) < 15, 0.3, 0.05)[:, None]
    assert BINARY.to_decisions(scores, fit_outcome(BINARY, scores, labels)).sum() == 15


def test_fit_thresholds_ignores_scores_of_unlabeled_cases():
    scores, labels = make_binary_sample(0.1)
    padded_scores = np.vstack([scores, np.full((50, 1), 0.99)])
    padded_labels = np.vstack([labels, np.full((50, 1), np.nan)])
    assert fit_outcome(BINARY, padded_scores, padded_labels) == fit_outcome(BINARY, scores, labels)


@pytest.mark.parametrize("signal", [0.01, 1])
def test_fit_thresholds_matches_class_shares(signal):
    labels = np.eye(4)[np.repeat([0, 1, 2], [210, 60, 30])]
    logits = np.log([0.7, 0.2, 0.1, 0.001]) + signal * np.random.default_rng(0).normal(labels)
    scores = softmax(logits, axis=1)
    counts = CATEGORICAL.to_decisions(scores, fit_outcome(CATEGORICAL, scores, labels)).sum(axis=0)
    assert counts == pytest.approx([210, 60, 30, 0], abs=5)
    assert counts[-1] == 0


def test_average_thresholds_keeps_default_exact():
    assert average_thresholds([np.array([0.5, 0.1]), np.array([0.5, 0.9])]) == pytest.approx([0.5, 0.5])
    assert average_thresholds([np.array([0.5])] * 5).tolist() == [0.5]

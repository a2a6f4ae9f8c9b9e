import numpy as np
import pandas as pd
import pingouin
import pytest

from hyperpersona_dgl.analysis.validation.construct_validity import correlate_other_labels, estimate_discriminant_gaps
from tests.support.validation import make_validation_sample

TRAITS = ["a", "b", "c"]
RNG = np.random.default_rng(0)
LABELS = pd.DataFrame(RNG.normal(size=(150, 3)), columns=TRAITS)
SCORES = LABELS + RNG.normal(size=(150, 1)) * [2, 2, -2]  # one factor dominates every score
SAMPLES = [make_validation_sample(SCORES[trait], LABELS[trait], name=trait) for trait in TRAITS]


def test_correlate_other_labels_matches_pingouin_on_labeled_units():
    labels = LABELS.assign(c=LABELS["c"][:100])
    rows = correlate_other_labels(SAMPLES[0], labels, seed=0)
    assert [(row.metric, row.n) for row in rows] == [("r_with_b", 150), ("r_with_c", 100)]
    assert [row.value for row in rows] == pytest.approx(
        [pingouin.corr(SCORES["a"], labels[trait])["r"].iloc[0] for trait in "bc"]
    )


def test_estimate_discriminant_gaps_matches_correlation_matrices():
    gaps = (SCORES.corr().abs() - LABELS.corr().abs()).sum() / 2
    rows = {row.trait: row for row in estimate_discriminant_gaps(SAMPLES, seed=0) if row.metric == "discriminant_gap"}
    assert {trait: row.value for trait, row in rows.items()} == pytest.approx({**gaps, "mean": gaps.mean()})
    assert rows["mean"].low > 0.5


def test_estimate_discriminant_gaps_needs_two_traits():
    assert estimate_discriminant_gaps(SAMPLES[:1], seed=0) == []

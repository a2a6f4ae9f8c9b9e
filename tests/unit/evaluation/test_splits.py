import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from hyperpersona_dgl.evaluation.splits import assign_stratified_folds
from tests.support.statistics import seeded

UNIT_COUNT = 200


def make_labels(rng):
    """Return a balanced yes/no trait, a continuous trait and a rare yes/no trait."""
    return np.column_stack([rng.random(UNIT_COUNT) < 0.5, rng.normal(size=UNIT_COUNT), np.arange(UNIT_COUNT) < 20])


@seeded
@given(st.integers(0, 10_000), st.integers(2, 10))
def test_assign_stratified_folds_balances_sizes_and_rare_class(seed, fold_count):
    labels = make_labels(np.random.default_rng(seed))
    folds = assign_stratified_folds(labels, np.arange(UNIT_COUNT), fold_count, seed)
    assert np.ptp(np.bincount(folds)) <= 1
    assert np.ptp(np.bincount(folds, labels[:, 2])) <= 1


@seeded
@given(st.integers(0, 10_000), st.integers(2, 10))
def test_assign_stratified_folds_keeps_groups_together(seed, fold_count):
    rng = np.random.default_rng(seed)
    labels = make_labels(rng)
    groups = rng.integers(0, 50, UNIT_COUNT)
    folds = assign_stratified_folds(labels, groups, fold_count, seed)
    assert (pd.Series(folds).groupby(groups).nunique() == 1).all()

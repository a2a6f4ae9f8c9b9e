import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge

from hyperpersona_dgl.model.linear.ridge import RidgeEigenSolver
from tests.support.statistics import seeded


@seeded
@given(st.integers(0, 10_000), st.sampled_from([5, 60]))
def test_predict_left_out_equals_refitting_without_each_group(seed, feature_count):
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(30, feature_count))
    targets = rng.normal(size=(30, 2))
    groups = rng.integers(0, 18, 30)
    solver = RidgeEigenSolver.from_features(features - features.mean(axis=0))
    (left_out,) = solver.predict_left_out(targets, groups, np.array([7.0]))
    for group in np.unique(groups):
        is_training = groups != group
        ridge = Ridge(alpha=7).fit(features[is_training], targets[is_training])
        expected = ridge.predict(features[~is_training]) - targets[is_training].mean(axis=0)
        np.testing.assert_allclose(left_out[~is_training], expected, atol=1e-6)

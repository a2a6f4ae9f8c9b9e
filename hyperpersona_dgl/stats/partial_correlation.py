"""Express a regression's test as partial correlations, and control the false discovery rate over many of them."""

import numpy as np
import pandas as pd
from scipy import sparse

from hyperpersona_dgl.stats.robust_ols import Regression
from hyperpersona_dgl.utils.arrays import Array

FALSE_DISCOVERY_RATE = 0.05  # the conventional level
_SUM_OF_SQUARES_TOLERANCE = 1e-10  # a sum of squares that shrinks below this share of itself is zero


def compute_partial_correlations(features: sparse.csr_array, regression: Regression) -> pd.DataFrame:
    """Correlate each column of `features` [rows, features] with the only term of `regression`, given its controls.

    The interval is symmetric in Fisher's z, with the width at which it excludes 0 exactly when the slope's interval
    does. With normal errors of equal variance, that is close to Fisher's own 1.96 / sqrt(n - 3).

    Returns
    -------
    DataFrame
        One row for each feature: `effect`, its 95% interval from `low` to `high`, and `p`. A feature that the controls
        explain completely has NaN.
    """
    test = regression.test_term(features)
    term_norm = 1 / np.linalg.norm(regression.influence)  # of the term's residuals on the controls
    min_squares = _SUM_OF_SQUARES_TOLERANCE * features.power(2).sum(axis=0)
    is_varying = test.residual_squares + (test.estimate * term_norm) ** 2 > min_squares
    residual_norm = np.where(is_varying, np.sqrt(np.maximum(test.residual_squares, min_squares)), np.nan)
    z_values = np.arcsinh(test.estimate * term_norm / residual_norm)  # equals arctanh(r)
    z_margins = np.arcsinh(test.margin * term_norm / residual_norm)
    return pd.DataFrame(
        {
            "effect": np.tanh(z_values),
            "low": np.tanh(z_values - z_margins),
            "high": np.tanh(z_values + z_margins),
            "p": np.where(is_varying, test.p_value, np.nan),
        }
    )


def compute_q_values(p_values: Array, outcomes: Array) -> Array:
    """Return Benjamini and Hochberg's q for each test: the larger of its q within its outcome and over all tests.

    The first keeps one outcome's many findings from relaxing the threshold for another. The second keeps an analysis
    of many outcomes from finding something by chance. `p_values` and `outcomes` have the shape [tests].
    """
    q_values = _adjust_benjamini_hochberg(p_values)
    for outcome in pd.unique(outcomes):
        mask = outcomes == outcome
        q_values[mask] = np.maximum(q_values[mask], _adjust_benjamini_hochberg(p_values[mask]))
    return q_values


def _adjust_benjamini_hochberg(p_values: Array) -> Array:
    # SciPy and statsmodels have this, but importing either version takes longer than the rest of the command.
    test_count = len(p_values)
    order = np.argsort(-p_values)
    q_values = np.empty(test_count)
    q_values[order] = np.minimum.accumulate(p_values[order] * test_count / np.arange(test_count, 0, -1))
    return q_values

"""A dense reference implementation of the regression test, by statsmodels."""

import numpy as np
import statsmodels.api as sm
from scipy import stats


def compute_reference_test(response, term, controls):
    """Return the slope, margin and p-value for independent rows. `controls` has full rank, with an intercept."""
    fit = sm.OLS(np.asarray(response, float), np.column_stack([term, controls])).fit()
    leverages = fit.get_influence().hat_matrix_diag
    squared_influence = np.linalg.pinv(fit.model.exog)[0] ** 2
    total = squared_influence.sum()

    squared_ranks = sm.OLS(stats.rankdata(term), controls).fit().resid ** 2
    effective_count = squared_ranks.sum() ** 2 / (squared_ranks**2).sum()
    jackknife_variance = fit.HC3_se[0] ** 2 * (effective_count - 1) / effective_count
    jackknife_df = min(effective_count - 1, fit.df_resid)
    weights = sm.OLS(squared_influence, controls).fit().fittedvalues.clip(0)
    pooled_variance = total * (weights @ fit.resid**2) / (weights @ (1 - leverages))
    pooled_df = min((weights @ (1 - leverages)) ** 2 / (weights**2 @ (1 - leverages)), fit.df_resid)

    errors = np.sqrt([jackknife_variance, pooled_variance])
    distribution = stats.t([jackknife_df, pooled_df])
    return fit.params[0], max(distribution.ppf(0.975) * errors), max(2 * distribution.sf(abs(fit.params[0]) / errors))


def compute_reference_correlation(feature, outcome, controls):
    """Return the partial correlation and its p-value."""
    residuals = [sm.OLS(np.asarray(values, float), controls).fit().resid for values in (feature, outcome)]
    return np.corrcoef(residuals)[0, 1], compute_reference_test(feature, outcome, controls)[2]

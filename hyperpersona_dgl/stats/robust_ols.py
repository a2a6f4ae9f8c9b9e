"""Fit least squares, with one test that holds for rare labels, small groups and several rows from one author.

Each usual standard error fails in the case where the other holds. The pooled (classical) one is too small if a small
group varies more than the rest. The jackknife's is too small if a small group happens to contain no rare value, and so
does not vary at all. The test takes the larger of their p-values, and the wider of their intervals.

One design serves many responses, which are never made dense. statsmodels has no clustered jackknife, and its HC3
divides by zero for an author who is alone in a control's category.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import gammaln, stdtr, stdtrit

from hyperpersona_dgl.utils.arrays import Array
from hyperpersona_dgl.utils.sparse import build_group_sum_matrix

_TOLERANCE = 1e-8  # for leverages, and for columns of unit norm
_MIN_DEGREES_OF_FREEDOM = 3  # among rows and among authors, to estimate the standard errors from


@dataclass(frozen=True)
class Coefficients:
    """Each term's `estimate`, its 95% interval from `low` to `high`, and its two-sided `p_value`. All are [terms]."""

    estimate: Array
    low: Array
    high: Array
    p_value: Array


class TermTest(NamedTuple):
    """One term's `estimate`, 95% `margin` and two-sided `p_value`, and the fit's `residual_squares`: [responses]."""

    estimate: Array
    margin: Array
    p_value: Array
    residual_squares: Array


class _Variance(NamedTuple):
    """An estimate's sampling variance [responses], with its degrees of freedom."""

    value: Array
    degrees_of_freedom: float


@dataclass(frozen=True)
class _Residuals:
    """The matrix `responses - basis @ coefficients` [rows, responses], which is never formed."""

    responses: sparse.csr_array
    basis: Array
    coefficients: Array

    def sum_squares(self, aggregation: sparse.csr_array) -> Array:
        """Return each column's sum of squares in `aggregation @ residuals`."""
        responses = aggregation @ self.responses
        basis = aggregation @ self.basis
        quadratic_term = basis.T @ basis @ self.coefficients
        cross_term = (responses.T @ basis).T
        sums = responses.power(2).sum(axis=0) + (self.coefficients * (quadratic_term - 2 * cross_term)).sum(axis=0)
        return np.maximum(sums, 0)


@dataclass(frozen=True)
class Regression:
    """The design of a regression, on which any number of responses can be tested.

    Attributes
    ----------
    terms : array [rows, terms]
        The predictors to test.
    basis : array [rows, columns]
        Orthonormal columns that span the terms, the controls and the intercept, apart from authors' own intercepts.
    influence : array [rows, terms]
        The estimates are `response @ influence`.
    jackknife_weights : array [rows, terms]
        Leaving an author out moves an estimate by the sum of their residuals times these weights.
    jackknife_degrees_of_freedom : array [terms]
    author_indices : array [rows]
        Numbered from 0.
    author_degrees_of_freedom : float
        The number of authors, less the share of the coefficients that differences between authors determine.
    within_authors : bool
        Whether each author has a separate intercept.
    """

    terms: Array
    basis: Array
    influence: Array
    jackknife_weights: Array
    jackknife_degrees_of_freedom: Array
    author_indices: Array
    author_degrees_of_freedom: float
    within_authors: bool

    @classmethod
    def from_design(cls, terms: Array, controls: Array, authors: Array, *, within_authors: bool) -> Self | None:
        """Decompose a design, or return None if it cannot be tested. See `fit_robust_ols` for the parameters."""
        row_count, term_count = terms.shape
        author_indices = pd.factorize(authors)[0]
        intercept_groups = author_indices if within_authors else np.zeros(row_count, int)
        control_basis = _compute_basis(subtract_group_means(controls, intercept_groups), controls)

        def remove_controls(columns: Array) -> Array:
            centered = subtract_group_means(columns, intercept_groups)
            return centered - control_basis @ (control_basis.T @ centered)

        residual_terms = remove_controls(terms)
        term_basis = _compute_basis(residual_terms, terms)
        basis = np.hstack([control_basis, term_basis])

        row_counts = np.bincount(author_indices)
        author_sums = build_group_sum_matrix(author_indices) @ basis
        author_degrees_of_freedom = len(row_counts) - 1 - (author_sums**2 / row_counts[:, None]).sum()
        row_degrees_of_freedom = row_count - (intercept_groups.max() + 1) - basis.shape[1]
        degrees_of_freedom = min(author_degrees_of_freedom + _TOLERANCE, row_degrees_of_freedom)
        if term_basis.shape[1] < term_count or degrees_of_freedom < _MIN_DEGREES_OF_FREEDOM:
            return None

        if not within_authors:
            basis = np.column_stack([basis, np.full(row_count, row_count**-0.5)])
        influence = np.linalg.pinv(residual_terms).T
        jackknife_weights = _compute_jackknife_weights(basis, influence, author_indices)
        if jackknife_weights is None:
            return None
        rank_influence = np.linalg.pinv(remove_controls(pd.DataFrame(terms).rank().to_numpy())).T
        return cls(
            terms=terms,
            basis=basis,
            influence=influence,
            jackknife_weights=jackknife_weights,
            jackknife_degrees_of_freedom=_compute_effective_author_counts(rank_influence, author_indices) - 1,
            author_indices=author_indices,
            author_degrees_of_freedom=author_degrees_of_freedom,
            within_authors=within_authors,
        )

    def test_term(self, responses: sparse.csr_array, term_index: int = 0) -> TermTest:
        """Estimate and test one term's coefficient for each column of `responses` [rows, responses]."""
        influence = self.influence[:, term_index]
        estimate = responses.T @ influence
        residuals = _Residuals(responses, self.basis, (responses.T @ self.basis).T)
        residual_squares = self._sum_weighted_squares(residuals, np.ones(len(influence)))
        variances = [
            self._compute_jackknife_variance(residuals, term_index),
            self._compute_pooled_variance(residuals, influence, residual_squares),
        ]

        # A constant response leaves only rounding errors, whose ratio must not look significant.
        min_standard_error = _TOLERANCE * np.linalg.norm(influence) * (np.abs(responses.data).max(initial=0) or 1.0)
        margin = np.zeros(len(estimate))
        p_value = np.full(len(estimate), self._compute_min_p_value(term_index))
        for variance, degrees_of_freedom in variances:
            standard_error = np.sqrt(variance)
            t_value = np.abs(estimate) / np.maximum(standard_error, min_standard_error)
            margin = np.maximum(margin, stdtrit(degrees_of_freedom, 0.975) * standard_error)
            p_value = np.maximum(p_value, 2 * stdtr(degrees_of_freedom, -t_value))
        return TermTest(estimate, margin, p_value, residual_squares)

    def _compute_jackknife_variance(self, residuals: _Residuals, term_index: int) -> _Variance:
        """Leave out one author at a time (HC3, or CR3), with the jackknife's factor (n - 1) / n for the effective n."""
        aggregation = build_group_sum_matrix(self.author_indices, self.jackknife_weights[:, term_index])
        degrees_of_freedom = max(self.jackknife_degrees_of_freedom[term_index], 1)
        variance = residuals.sum_squares(aggregation) * degrees_of_freedom / (degrees_of_freedom + 1)
        return _Variance(variance, min(degrees_of_freedom, self.author_degrees_of_freedom))

    def _compute_pooled_variance(self, residuals: _Residuals, influence: Array, residual_squares: Array) -> _Variance:
        """Pool the residual variance over the rows that the term compares, whichever value of the term they have.

        With one term and no controls this is the classical variance. Otherwise a third group, or a control's category,
        counts only as far as it informs the estimate, as in the Mantel-Haenszel test.
        """
        squared_influence = influence**2
        row_counts = np.bincount(self.author_indices)
        leverages = (self.basis**2).sum(axis=1)
        if self.within_authors:
            weights = (np.bincount(self.author_indices, squared_influence) / row_counts)[self.author_indices]
            leverages += 1 / row_counts[self.author_indices]
        else:
            along_term = influence * (influence @ squared_influence) / squared_influence.sum()
            weights = np.maximum(self.basis @ (self.basis.T @ squared_influence) - along_term, 0)
        expected_squares = weights @ (1 - leverages)
        variance = squared_influence.sum() * self._sum_weighted_squares(residuals, weights) / expected_squares
        degrees_of_freedom = expected_squares**2 / (weights**2 @ (1 - leverages))
        if not self.within_authors and len(row_counts) < len(influence):
            variance *= self._compute_design_effect(residuals, influence, residual_squares)
        return _Variance(variance, min(degrees_of_freedom, self.author_degrees_of_freedom))

    def _compute_design_effect(self, residuals: _Residuals, influence: Array, residual_squares: Array) -> Array:
        """Return Moulton's factor [responses]: what the pooled variance omits when one author's rows are correlated."""
        row_counts = np.bincount(self.author_indices)
        pair_products = (np.bincount(self.author_indices, influence) ** 2).sum() - influence @ influence
        pair_covariance = pair_products / (row_counts * (row_counts - 1)).sum()
        intraclass_correlation = np.clip(pair_covariance / np.mean(influence**2), 0, 1)
        author_squares = residuals.sum_squares(build_group_sum_matrix(self.author_indices))
        author_variance = author_squares * len(row_counts) / self.author_degrees_of_freedom
        row_variance = residual_squares * len(influence) / (len(influence) - self.basis.shape[1])
        ratio = np.divide(author_variance, row_variance, out=np.ones(len(row_variance)), where=row_variance > 0)
        return np.maximum(1 + intraclass_correlation * (ratio - 1), 1)

    def _sum_weighted_squares(self, residuals: _Residuals, weights: Array) -> Array:
        """Sum the squared residuals times `weights` [rows], which are constant for an author with an intercept."""
        squares = residuals.sum_squares(sparse.diags_array(np.sqrt(weights), format="csr"))
        if self.within_authors:
            mean_weights = np.sqrt(weights / np.bincount(self.author_indices)[self.author_indices])
            squares -= residuals.sum_squares(build_group_sum_matrix(self.author_indices, mean_weights))
        return np.maximum(squares, 0)

    def _compute_min_p_value(self, term_index: int) -> float:
        """Return one over the number of distinct permutations of a term. No permutation test can give less."""
        strata = self.author_indices * self.within_authors
        value_indices = pd.factorize(self.terms[:, term_index])[0]
        tie_counts = np.unique(strata * len(strata) + value_indices, return_counts=True)[1]
        return float(np.exp(gammaln(tie_counts + 1).sum() - gammaln(np.bincount(strata) + 1).sum()))


def fit_robust_ols(
    response: Array, terms: Array, controls: Array, authors: Array, *, within_authors: bool
) -> Coefficients | None:
    """Estimate the coefficients of `terms`, adjusted for `controls` and an intercept.

    Parameters
    ----------
    response : array [rows]
    terms : array [rows, terms]
        The predictors to test.
    controls : array [rows, controls]
        Further predictors, which may be collinear.
    authors : array [rows]
        The clusters of the standard errors.
    within_authors : bool
        Whether to fit a separate intercept for each author.

    Returns
    -------
    Coefficients or None
        None if the terms are collinear with the controls, are identified by only one author, or leave too few
        authors to estimate the errors from.
    """
    regression = Regression.from_design(terms, controls, authors, within_authors=within_authors)
    if regression is None:
        return None
    # Sums of squares lose precision if the mean is large, and overflow if the values are.
    centered = response - np.median(response)
    scale = np.abs(centered).max() or 1.0
    responses = sparse.csr_array(centered[:, None] / scale)
    tests = [regression.test_term(responses, term_index) for term_index in range(terms.shape[1])]
    estimate, margin, p_value, _ = np.hstack(tests)
    return Coefficients(estimate * scale, (estimate - margin) * scale, (estimate + margin) * scale, p_value)


def subtract_group_means(values: Array, group_indices: Array) -> Array:
    """Center each column of `values` [rows, columns] within the groups, which are numbered from 0."""
    means = (build_group_sum_matrix(group_indices) @ values) / np.bincount(group_indices)[:, None]
    return values - means[group_indices]


def _compute_effective_author_counts(rank_influence: Array, author_indices: Array) -> Array:
    """Apply Satterthwaite's rule to each term: a group of five counts as about five, however large the other is.

    The influence [rows, terms] is that of the terms' ranks. It is the same for groups. For a skewed number, the
    jackknife already discounts the extreme authors, who would otherwise count twice.
    """
    author_weights = build_group_sum_matrix(author_indices) @ rank_influence**2
    return author_weights.sum(axis=0) ** 2 / np.maximum((author_weights**2).sum(axis=0), np.finfo(float).tiny)


def _compute_jackknife_weights(basis: Array, influence: Array, author_indices: Array) -> Array | None:
    """Return (I - H)⁻¹ times each author's influence, where H is their block of the hat matrix.

    Where H has a leverage of 1, a control fits the author exactly, and they carry no information about the terms. If a
    term depends on such an author, they cannot be left out, and the result is None.
    """
    sorted_rows = np.argsort(author_indices, kind="stable")
    row_counts = np.bincount(author_indices)
    weights = influence.copy()
    # Authors with equally many rows are solved in one batch. Subscripts: author, row, direction, term.
    for row_count in np.unique(row_counts):
        rows = sorted_rows[row_counts[author_indices[sorted_rows]] == row_count].reshape(-1, row_count)
        directions, singular_values, _ = np.linalg.svd(basis[rows], full_matrices=False)
        leverages = singular_values**2
        is_exact_fit = leverages > 1 - _TOLERANCE
        projected_influence = np.einsum("ard,art->adt", directions, influence[rows])
        if (projected_influence[is_exact_fit] ** 2 > _TOLERANCE * (influence**2).sum(axis=0)).any():
            return None
        inflation = np.divide(leverages, 1 - leverages, out=np.zeros_like(leverages), where=~is_exact_fit)
        weights[rows] += np.einsum("ard,adt->art", directions, projected_influence * inflation[:, :, None])
    return weights


def _compute_basis(residuals: Array, original: Array) -> Array:
    """Return orthonormal columns that span `residuals`, except for what is rounding error relative to `original`."""
    norms = np.maximum(np.linalg.norm(original, axis=0), np.finfo(float).tiny)
    directions, singular_values, _ = np.linalg.svd(residuals / norms, full_matrices=False)
    return directions[:, singular_values > _TOLERANCE]

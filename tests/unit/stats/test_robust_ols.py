import numpy as np
import pytest
from scipy import stats

from hyperpersona_dgl.stats.robust_ols import fit_robust_ols
from tests.support.regression import compute_reference_test


def compare_groups(first, second):
    """Fit the difference between two groups of independent values."""
    term = np.repeat([1.0, 0.0], [len(first), len(second)])[:, None]
    return fit_robust_ols(np.r_[first, second], term, term[:, :0], np.arange(len(term)), within_authors=False)


def make_labels(positive_count, total_count):
    return 1.0 * (np.arange(total_count) < positive_count)


@pytest.mark.parametrize("seed", range(4))
def test_fit_robust_ols_equals_reference_with_one_row_per_author(seed):
    rng = np.random.default_rng(seed)
    term = np.arange(40)[:, None] % 4 // 3 * 1.0
    controls = rng.normal(size=(40, 2))
    response = rng.lognormal(size=40)
    fit = fit_robust_ols(response, term, controls, np.arange(40), within_authors=False)
    expected = compute_reference_test(response, term, np.column_stack([controls, np.ones(40)]))
    np.testing.assert_allclose(np.r_[fit.estimate, fit.high - fit.estimate, fit.p_value], expected)


@pytest.mark.parametrize("within_authors", [False, True])
def test_fit_robust_ols_equals_author_jackknife_if_slopes_vary(within_authors):
    rng = np.random.default_rng(0)
    authors = np.repeat(np.arange(200), np.arange(200) % 3 + 3)
    term, control, response = rng.normal(size=(3, len(authors), 1)) + rng.normal(size=(3, 200, 1))[:, authors]
    response += 2 * term * rng.normal(size=(200, 1))[authors]
    design = np.hstack([term, control, response])
    groups = authors * within_authors
    design -= np.array([design[groups == group].mean(axis=0) for group in groups])
    estimates = [
        np.linalg.lstsq(design[authors != author, :2], design[authors != author, 2])[0][0] for author in range(-1, 200)
    ]
    expected_error = np.linalg.norm(estimates[1:] - estimates[0])

    fit = fit_robust_ols(response[:, 0], term, control, authors, within_authors=within_authors)
    assert fit.estimate == pytest.approx(estimates[:1])
    assert fit.high - fit.estimate == pytest.approx([stats.t.ppf(0.975, 80) * expected_error], rel=0.03)


def test_fit_robust_ols_equals_student_test_if_small_group_has_no_rare_label():
    first, second = make_labels(0, 15), make_labels(35, 285)
    fit = compare_groups(first, second)
    assert fit.p_value == pytest.approx([stats.ttest_ind(first, second).pvalue])
    assert fit.p_value > 0.1
    assert fit.low < 0 < fit.high


def test_fit_robust_ols_approximates_welch_test_if_small_group_varies_more():
    rng = np.random.default_rng(0)
    first, second = rng.normal(2, 4, 10), rng.normal(size=150)
    expected = stats.ttest_ind(first, second, equal_var=False).pvalue
    assert compare_groups(first, second).p_value == pytest.approx([expected], rel=0.1)


def test_fit_robust_ols_equals_paired_test_within_authors():
    before, after = np.random.default_rng(0).normal(size=(2, 12))
    term = np.repeat([0.0, 1.0], 12)[:, None]
    fit = fit_robust_ols(np.r_[before, after], term, term[:, :0], np.arange(24) % 12, within_authors=True)
    assert fit.p_value == pytest.approx([stats.ttest_rel(before, after).pvalue])


def test_fit_robust_ols_does_not_pool_variance_with_constant_third_group():
    first, second = make_labels(0, 15), make_labels(35, 285)
    terms = np.eye(3)[np.repeat([0, 2, 1], [15, 285, 3000])][:, :2]
    fit = fit_robust_ols(
        np.r_[first, second, np.zeros(3000)], terms, terms[:, :0], np.arange(3300), within_authors=False
    )
    assert fit.p_value[0] == pytest.approx(compare_groups(first, second).p_value[0], rel=0.05)


def test_fit_robust_ols_bounds_p_value_of_separated_groups_by_permutation_count():
    assert compare_groups(np.ones(5), np.zeros(5)).p_value == pytest.approx([1 / 252])


def test_fit_robust_ols_is_invariant_to_large_offset():
    first, second = np.random.default_rng(0).normal(size=(2, 20))
    assert compare_groups(first + 1e9, second + 1e9).p_value == pytest.approx(
        compare_groups(first, second).p_value, 1e-4
    )

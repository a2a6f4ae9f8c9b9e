"""Sparse matrices that aggregate rows."""

import numpy as np
from scipy import sparse

from hyperpersona_dgl.utils.arrays import Array


def build_group_sum_matrix(groups: Array, weights: Array | None = None) -> sparse.csr_array:
    """Return the (n_groups, n_rows) matrix that sums the rows of each group when it multiplies from the left.

    Parameters
    ----------
    groups : ndarray of shape (n_rows,)
        The group of each row, numbered from 0.
    weights : ndarray of shape (n_rows,), optional
        The weight of each row. The default is 1.
    """
    row_count = len(groups)
    group_count = groups.max(initial=-1) + 1
    values = np.ones(row_count, np.int32) if weights is None else weights
    return sparse.csr_array((values, (groups, np.arange(row_count))), shape=(group_count, row_count))

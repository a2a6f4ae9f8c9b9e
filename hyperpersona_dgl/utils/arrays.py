"""Operations on segments: consecutive runs of rows in a flat array.

Segments are described by `counts`, an integer array of shape (n_segments,) with the row count of each. The sentences
of each document are an example.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def get_segment_starts(counts: Array) -> Array:
    """Return the first row of each segment, with shape (n_segments,).

    Examples
    --------
    >>> get_segment_starts(np.array([2, 0, 3])).tolist()
    [0, 2, 2]
    """
    return np.cumsum(counts) - counts


def get_segment_ids(counts: Array) -> Array:
    """Return the index of the segment that each row belongs to, with shape (n_rows,).

    Examples
    --------
    >>> get_segment_ids(np.array([2, 0, 3])).tolist()
    [0, 0, 2, 2, 2]
    """
    return np.repeat(np.arange(len(counts)), counts)


def get_segment_positions(counts: Array) -> Array:
    """Return the position of each row within its segment, with shape (n_rows,).

    Examples
    --------
    >>> get_segment_positions(np.array([2, 0, 3])).tolist()
    [0, 1, 0, 1, 2]
    """
    return np.arange(counts.sum()) - np.repeat(get_segment_starts(counts), counts)


def get_segment_rows(counts: Array, segment_indices: Array) -> Array:
    """Return the indices of all rows of the selected segments, in the order of `segment_indices`.

    Examples
    --------
    >>> get_segment_rows(np.array([2, 0, 3]), np.array([2, 0])).tolist()
    [2, 3, 4, 0, 1]
    """
    selected_counts = counts[segment_indices]
    selected_starts = get_segment_starts(counts)[segment_indices]
    return np.repeat(selected_starts, selected_counts) + get_segment_positions(selected_counts)


def sum_segments(values: Array, counts: Array) -> Array:
    """Sum `values` of shape (n_rows, ...) within each segment, giving (n_segments, ...). An empty segment gives zero.

    Examples
    --------
    >>> sum_segments(np.array([1, 2, 3, 4, 5]), np.array([2, 0, 3])).tolist()
    [3, 0, 12]
    """
    sums = np.zeros((len(counts), *values.shape[1:]), values.dtype)
    # `reduceat` would return the next row for an empty segment.
    is_nonempty = counts > 0
    sums[is_nonempty] = np.add.reduceat(values, get_segment_starts(counts)[is_nonempty])
    return sums


def split_by_budget(sizes: Array, budget: int) -> list[slice]:
    """Split items into consecutive slices whose `sizes` sum to at most `budget`. A larger item gets its own slice.

    Examples
    --------
    >>> [(part.start, part.stop) for part in split_by_budget(np.array([2, 3, 9, 1]), budget=5)]
    [(0, 2), (2, 3), (3, 4)]
    """
    cumulative_sizes = np.cumsum(sizes)
    slices = []
    start = 0
    while start < len(sizes):
        preceding_size = cumulative_sizes[start] - sizes[start]
        stop = int(np.searchsorted(cumulative_sizes, preceding_size + budget, side="right"))
        stop = max(stop, start + 1)
        slices.append(slice(start, stop))
        start = stop
    return slices

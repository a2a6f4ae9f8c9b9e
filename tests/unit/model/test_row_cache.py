"""The cache of feature rows."""

import numpy as np

from hyperpersona_dgl.model.kinds.hyperpersona import row_cache


def test_get_or_compute_computes_only_missing_rows():
    cache = row_cache.RowCache()
    cache.get_or_compute(["a", "b"], lambda indices: indices[:, None] + 10)
    rows = cache.get_or_compute(["c", "b", "a"], lambda indices: indices[:, None] + 20)
    assert rows.tolist() == [[20], [11], [10]]


def test_get_or_compute_empties_full_cache(monkeypatch):
    monkeypatch.setattr(row_cache, "_MAX_CACHED_ROWS", 1)
    cache = row_cache.RowCache()
    assert cache.get_or_compute(["a", "b"], lambda indices: np.zeros((2, 1))).tolist() == [[0], [0]]
    assert cache.get_or_compute(["a"], lambda indices: np.ones((1, 1))).tolist() == [[1]]

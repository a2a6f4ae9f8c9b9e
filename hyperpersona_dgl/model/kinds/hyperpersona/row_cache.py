"""An in-memory cache of feature rows, so that the members of a model compute each case's features once."""

from collections.abc import Callable, Hashable, Sequence

import numpy as np

from hyperpersona_dgl.utils.arrays import Array

_MAX_CACHED_ROWS = 30_000  # about 150 MB of the default encoder's features


class RowCache:
    """Maps keys to rows of an array. It is emptied when it is full."""

    def __init__(self) -> None:
        self._rows: dict[Hashable, Array] = {}

    def get_or_compute(self, keys: Sequence[Hashable], compute_rows: Callable[[Array], Array]) -> Array:
        """Return the rows [keys, width]. `compute_rows` receives the indices of the keys that are not cached."""
        if len(self._rows) > _MAX_CACHED_ROWS:
            self._rows = {}
        rows = self._rows  # another thread may replace the attribute
        missing_indices = [index for index, key in enumerate(keys) if key not in rows]
        if missing_indices:
            missing_keys = [keys[index] for index in missing_indices]
            rows.update(zip(missing_keys, compute_rows(np.array(missing_indices)), strict=True))
        return np.array([rows[key] for key in keys])

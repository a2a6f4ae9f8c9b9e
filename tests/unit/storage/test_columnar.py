import numpy as np
import pytest

from hyperpersona_dgl.storage.columnar import find_key_ranges


@pytest.mark.parametrize(
    ("keys", "expected"), [([], []), ([4], [[4, 4]]), ([1, 2, 3, 7, 9, 10], [[1, 3], [7, 7], [9, 10]])]
)
def test_find_key_ranges_groups_consecutive_keys(keys, expected):
    assert find_key_ranges(np.array(keys, np.int64)).tolist() == expected

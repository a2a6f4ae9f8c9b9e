"""DataFrames give the same corpus as files."""

import pandas as pd
import pytest

from tests.support.corpora import read_sources
from tests.support.reference_table import TYPED_FRAME, assert_matches_reference, get_labels_by_id


@pytest.mark.parametrize(
    "frame",
    [TYPED_FRAME, TYPED_FRAME.set_index("id"), TYPED_FRAME.convert_dtypes().set_axis([9, 3, 5, 1])],
    ids=["plain", "named index", "nullable types"],
)
def test_read_dataframe_matches_reference(frame):
    assert_matches_reference(read_sources(frame))


def test_format_cell_preserves_float32_and_integral_id():
    frame = pd.DataFrame({"id": [7.0], "text": ["a"], "openness": pd.Series([3.2], dtype="float32")})
    assert get_labels_by_id(read_sources(frame)) == {("7", "O"): 3.2}

"""The normalization of the options that say how files are read."""

import pandas as pd
import pytest

from hyperpersona_dgl.options.inference import PredictOptions
from hyperpersona_dgl.options.reading import ReadOptions


@pytest.mark.parametrize(
    ("value", "expected"),
    [(None, ()), ("a,b", ("a,b",)), ([3.0, "b"], ("3", "b")), ({"age": [-99, 999.0]}, ("age=-99", "age=999"))],
)
def test_read_options_normalizes_repeatable_value(value, expected):
    assert ReadOptions(missing=value).missing == expected


def test_from_options_copies_only_shared_fields():
    options = ReadOptions.from_options(PredictOptions("A text.", text_column="Q3", sheet=2.0))
    assert options.list_changed_fields() == ["text_column", "sheet"]
    assert (options.text_column, options.sheet) == (("Q3",), "2")


def test_list_changed_fields_accepts_dataframe():
    assert ReadOptions(labels=pd.DataFrame({"id": [1, 2]})).list_changed_fields() == ["labels"]

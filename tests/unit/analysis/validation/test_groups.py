import pandas as pd
import pytest

from hyperpersona_dgl.analysis.validation.groups import name_groups


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["women", "Men", None], ["Men", "women"]),
        (["0.0", "1.0"], ["0", "1"]),
        ([10.0, 2.0, 1.0, None], ["1", "2", "10"]),
        ([float(age) for age in range(18, 48)], ["18 to 27", "28 to 37", "38 to 47"]),
        (pd.to_datetime(["2026-04-01", "2026-03-01"]), ["2026-03-01", "2026-04-01"]),
    ],
)
def test_name_groups_orders_names_codes_and_tertiles(values, expected):
    groups = name_groups(pd.Series(values))
    assert groups.cat.categories.tolist() == expected
    assert groups.isna().tolist() == pd.isna(values).tolist()

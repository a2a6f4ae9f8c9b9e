import pandas as pd
import pytest

from hyperpersona_dgl.datasets.covariates import add_trait_columns, get_time_unit, parse_covariates
from hyperpersona_dgl.exceptions import InputError


def parse_cells(cells, **options):
    return parse_covariates(pd.DataFrame({"x": cells}), ["x"], **options)


@pytest.mark.parametrize("cell", ["", "NA", "N/A", "NaN", "null", ".", "#N/A", "#DIV/0!"])
def test_parse_covariates_treats_placeholder_as_missing(cell):
    ages = parse_covariates(pd.DataFrame({"age": ["20", "31", "45", cell]}), ["age"])["age"]
    assert ages.dropna().tolist() == [20, 31, 45]


@pytest.mark.parametrize("cell", ["None", "-"])
def test_parse_covariates_keeps_group_that_resembles_missing_value(cell):
    groups = parse_covariates(pd.DataFrame({"treatment": ["drug", cell]}), ["treatment"])["treatment"]
    assert groups.tolist() == ["drug", cell]


@pytest.mark.parametrize(
    "cells", [["20", "31", "45", "999"], ["20", "31", "45", "-9"], ["1", "2", "99.0"], ["0", "1", "9"], ["1", "999"]]
)
def test_parse_covariates_rejects_missing_value_code(cells):
    with pytest.raises(InputError, match=f"x={float(cells[-1]):g}"):
        parse_cells(cells)


def test_parse_covariates_accepts_code_within_range():
    assert parse_cells(["20", "66", "80", "99"])["x"].max() == 99


def test_parse_covariates_accepts_code_as_group():
    assert parse_cells(["1", "2", "99"], first_as_groups=True)["x"].tolist() == ["1", "2", "99"]


def test_parse_covariates_accepts_code_in_stored_label():
    table = add_trait_columns(pd.DataFrame(index=range(3)), pd.DataFrame({"x": [1.0, 2.0, 99.0]}))
    assert parse_covariates(table, ["x"])["x"].max() == 99


@pytest.mark.parametrize(
    "date_format",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d/%m/%Y", "%m/%d/%Y", "%-m/%-d/%y", "%d.%m.%Y", "%d-%m-%Y", "%d-%b-%y"),
        *("%d%b%Y", "%-d %B %Y", "%b %-d, %Y", "%A, %B %-d, %Y", "%Y-%m-%dT%H:%M:%SZ", "%m/%d/%Y %I:%M %p"),
        *("%d/%m/%Y, %H:%M", "%Y-%m-%d 01:00:00+01:00", "%a %b %d %H:%M:%S +0000 %Y"),
    ],
)
def test_parse_covariates_reads_date_spelling(date_format):
    dates = pd.to_datetime(["2023-12-31", "2024-01-02", "2024-03-14"])
    covariates = parse_cells(dates.strftime(date_format))
    assert covariates["x"].tolist() == [19722, 19724, 19796]
    assert get_time_unit(covariates, "x") == "day"


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["9:30", "14:00:00", "12:15 am", "3 PM"], [9.5, 14, 0.25, 15]),
        (["01.02.1970", "02.02.1970", "01.03.1970"], [31, 32, 59]),
        (["Jan 1970", "February 1970", "1970-03"], [0, 31, 59]),
    ],
)
def test_parse_covariates_reads_times_dotted_dates_and_months(cells, expected):
    assert parse_cells(cells)["x"].tolist() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/02/2024", "01/03/2024", "01/04/2024"], "the day or the month may come first"),
        (["13/02/2024", "02/14/2024", "01/04/2024"], "with the day first, and"),
        ([*(f"2024-02-0{day}" for day in range(1, 9)), "2024-02-30"], 'but also "2024-02-30"'),
        ([*(f"2024-02-0{day}" for day in range(1, 9)), "later"], 'but also "later"'),
    ],
)
def test_parse_covariates_rejects_ambiguous_dates(cells, message):
    with pytest.raises(InputError, match=message):
        parse_cells(cells)


def test_parse_covariates_groups_timestamps_by_day():
    groups = parse_cells(["3/14/2024 9:00", "3/14/2024 21:00", "12/1/2023 8:00"], first_as_groups=True)["x"]
    assert groups.tolist() == ["2024-03-14", "2024-03-14", "2023-12-01"]


@pytest.mark.parametrize("cells", [["May", "June", "April"], ["18-24", "25-34", "35-44"], ["45:10", "50:00", "31:20"]])
def test_parse_covariates_keeps_groups_that_resemble_dates(cells):
    assert parse_cells(cells)["x"].tolist() == cells

"""Parse a column of dates or times of day, in the spellings that spreadsheets and survey tools write."""

from typing import Literal, NamedTuple

import pandas as pd

from hyperpersona_dgl.exceptions import InputError
from hyperpersona_dgl.utils.formatting import quote_value

type TimeUnit = Literal["day", "hour"]

_MIN_TIME_SHARE = 0.8  # a column with at least this share of dates or times holds them, and its other cells are errors
_MONTH_COUNT = 12
_MONTH_NAME = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_TIME_OF_DAY = r"(?i)\d{1,2}(?::\d\d(?::\d\d(?:\.\d+)?)?\s*(?:[ap]\.?m\.?)?|\s*[ap]\.?m\.?)"
_YEAR_LAST_DATE = (
    r"^(?P<first>\d\d?)(?P<separator>[./-]) ?(?P<second>\d\d?)[./-] ?(?P<year>\d{4}|\d\d)(?P<time>[ ,T].*|)$"
)
_DATE = "(?i)" + "|".join(
    [
        r"[12]\d{3}[./-]\d\d?[./-]\d\d?(?:[ ,T].*)?",  # 2024-03-14, with any time
        r"[12]\d{3}[/-](?:0[1-9]|1[0-2])",  # 2024-03
        r"(?:19|20)\d\d(?:0[1-9]|1[0-2])[0-3]\d",  # 20240314
        r"\d\d?[./-] ?\d\d?[./-] ?(?:\d{4}|\d\d)(?:[ ,T].*)?",  # 14/03/2024
        rf"(?:[a-z]{{3,9}},? )?(?:\d\d?(?:st|nd|rd|th|\.)?[ -]?)?{_MONTH_NAME}\b.{{0,22}}\b[12]\d{{3}}\b.{{0,24}}",
        rf"\d\d?[ -]?{_MONTH_NAME}[ -]?(?:\d{{4}}|\d\d)(?: .*)?",  # 14-Mar-24 and 14mar2024
    ]
)
_EPOCH = pd.Timestamp("1970-01-01")
_MONTH_AND_YEAR = rf"(?i)^({_MONTH_NAME})[ ,.-]+(\d{{4}})$"


class AmbiguousDateError(InputError):
    """A column's dates can be read with the day first or with the month first."""


class Times(NamedTuple):
    """A column's `values` in its `unit`: days since 1970 for dates, or hours since midnight for times of day."""

    values: pd.Series
    unit: TimeUnit


def parse_times(cells: pd.Series) -> Times | None:
    """Parse nonempty `cells` as dates or as times of day, or return None if they are neither.

    A date may include a time. One with a time zone is converted to UTC.

    Raises
    ------
    InputError
        If a cell among dates is not one, or the order of day and month is ambiguous or inconsistent.
    """
    spellings = pd.Series(cells.unique(), name=cells.name)
    unit: TimeUnit
    if _is_dominant(cells, is_matched := spellings.str.fullmatch(_TIME_OF_DAY)):
        unit = "hour"
        normalized = f"{_EPOCH:%Y-%m-%d} " + spellings
    elif _is_dominant(cells, is_matched := spellings.str.fullmatch(_DATE)):
        unit = "day"
        normalized = _move_year_first(spellings).str.replace(_MONTH_AND_YEAR, r"1 \1 \2", regex=True)
    else:
        return None

    timestamps = pd.to_datetime(normalized.where(is_matched), format="mixed", errors="coerce", utc=True)
    if timestamps.isna().any():
        if not _is_dominant(cells, timestamps.notna()):
            return None  # codes or durations that resemble dates or times, such as 45:10
        raise InputError(
            f'"{cells.name}" holds dates or times, but also {quote_value(spellings[timestamps.isna()].iloc[0])}. '
            "Correct or empty that cell, and ingest the file again."
        )
    values = (timestamps.dt.tz_localize(None) - _EPOCH) / pd.Timedelta(**{f"{unit}s": 1})
    return Times(cells.map(values.set_axis(spellings)).astype(float), unit)


def convert_to_timestamps(values: pd.Series, unit: TimeUnit) -> pd.Series:
    """Convert the `values` of `Times` to timestamps, to the nearest second."""
    return (_EPOCH + pd.to_timedelta(values, unit="D" if unit == "day" else "h")).dt.round("s")


def format_times(values: pd.Series, unit: TimeUnit) -> pd.Series:
    """Name the calendar day or the minute of each of the `values`, so that alphabetical order is chronological."""
    return convert_to_timestamps(values, unit).dt.strftime("%Y-%m-%d" if unit == "day" else "%H:%M")


def _is_dominant(cells: pd.Series, spelling_mask: pd.Series) -> bool:
    """Return whether most `cells` have a spelling that `spelling_mask` [distinct cells] selects."""
    return bool(spelling_mask.to_numpy()[pd.factorize(cells)[0]].mean() >= _MIN_TIME_SHARE)


def _move_year_first(spellings: pd.Series) -> pd.Series:
    """Rewrite dates such as 14/03/2024 as 2024-03-14, with one order of day and month for the whole column."""
    parts = spellings.str.extract(_YEAR_LAST_DATE).dropna()
    if parts.empty:
        return spellings
    is_day_first = _infer_day_first(parts, spellings)
    day, month = (parts["first"], parts["second"]) if is_day_first else (parts["second"], parts["first"])
    short_years = pd.to_datetime(parts["year"], format="%y", errors="coerce").dt.strftime("%Y")
    year = parts["year"].where(parts["year"].str.len() == 4, short_years)
    return (year + "-" + month + "-" + day + parts["time"]).reindex(spellings.index).fillna(spellings)


def _infer_day_first(parts: pd.DataFrame, spellings: pd.Series) -> bool:
    """Infer the order from a number above 12, or from dots, which no country writes with the month first."""
    first = parts["first"].astype(int)
    second = parts["second"].astype(int)
    day_first_examples = spellings[first.index[first > _MONTH_COUNT]]
    month_first_examples = spellings[second.index[second > _MONTH_COUNT]]
    remedy = "Write the dates as YYYY-MM-DD, and ingest the file again."
    if len(day_first_examples) and len(month_first_examples):
        raise AmbiguousDateError(
            f'"{spellings.name}" holds {quote_value(day_first_examples.iloc[0])}, with the day first, and '
            f"{quote_value(month_first_examples.iloc[0])}, with the month first. {remedy}"
        )
    if len(month_first_examples):
        return False
    if len(day_first_examples) or (parts["separator"] == ".").all() or (first == second).all():
        return True
    raise AmbiguousDateError(
        f'"{spellings.name}" holds {quote_value(spellings[first.index[first != second][0]])}, where the day or the '
        f"month may come first. {remedy}"
    )

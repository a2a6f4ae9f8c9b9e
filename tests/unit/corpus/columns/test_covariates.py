"""Which columns are stored as covariates, and which are dropped because they identify people."""

import pytest

from tests.support.column_samples import ORDINARY_COLUMNS, PII_COLUMNS, ROW_IDS
from tests.support.corpora import get_metadata, has_note, make_rows, read_sources


@pytest.mark.parametrize("column", PII_COLUMNS)
def test_select_covariates_drops_and_reports_pii_column(column):
    corpus = read_sources(make_rows(participant=ROW_IDS, **{column: PII_COLUMNS[column]}))
    assert get_metadata(corpus) == [{}] * 6
    assert has_note(corpus, f"left out {column}")


@pytest.mark.parametrize("column", PII_COLUMNS)
def test_select_covariates_retains_pii_column_on_request(column):
    corpus = read_sources(make_rows(participant=ROW_IDS, **{column: PII_COLUMNS[column]}), keep_column=column)
    assert column in get_metadata(corpus)[0]


@pytest.mark.parametrize("column", ORDINARY_COLUMNS)
@pytest.mark.parametrize("row_count", [6, 60])
def test_select_covariates_keeps_ordinary_column_and_it_names_no_author(column, row_count):
    corpus = read_sources(make_rows(row_count, **{column: ORDINARY_COLUMNS[column]}))
    assert corpus.documents["author_id"].is_unique
    assert get_metadata(corpus)[0] == {column: str(ORDINARY_COLUMNS[column][0])}

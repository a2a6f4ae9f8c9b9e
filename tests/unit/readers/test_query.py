"""The `query` option, and the limits on what it can do."""

import select
import socket
from pathlib import Path

import pytest

from hyperpersona_dgl.exceptions import InputError, LimitError, OptionError
from hyperpersona_dgl.readers import query
from hyperpersona_dgl.readers.limits import LIMITS
from hyperpersona_dgl.readers.query import apply_query
from hyperpersona_dgl.readers.table import build_table_from_columns
from tests.support.corpora import TEXTS, get_column, get_label_values, make_rows, read_sources, write_file


def make_table(**columns):
    columns = columns or {"text": TEXTS[:3]}
    return build_table_from_columns("study.csv", list(columns), list(columns.values()), [2, 3, 4])


def test_apply_query_compares_numbers_and_keeps_ids_as_written():
    table = make_table(code=["007", "7", "8"], version=["1.1", "1.10", "2"], age=["100", "20", "9"], note=["", "a", ""])
    result = apply_query(table, "select *, note is null as empty from source where age > 18")
    assert result.columns == {
        "code": ["007", "7"],
        "version": ["1.1", "1.10"],
        "age": ["100", "20"],
        "note": ["", "a"],
        "empty": ["True", "False"],
    }


def test_apply_query_keeps_value_labels_of_unchanged_columns_only():
    table = make_table(sex=["1", "2", "1"], mood=["1", "2", "2"])
    table.value_labels = {"sex": {"1": "f", "2": "m"}, "mood": {"1": "low", "2": "high"}}
    result = apply_query(table, "select sex, 3 - mood as mood from source")
    assert result.value_labels == {"sex": {"1": "f", "2": "m"}}


def test_read_corpus_applies_query_to_texts_and_not_to_label_file():
    labels = [["id", "openness"], ["a", 1], ["b", 2], ["c", 4]]
    corpus = read_sources(make_rows(3, id="abc", done="101"), labels=labels, query="from source where done = 1")
    assert get_column(corpus, "doc_id") == ["a", "c"]
    assert get_label_values(corpus) == {"O": [1, 4]}


@pytest.mark.parametrize(
    "statement",
    [
        "from 'other.csv'",
        "select content from read_text('other.csv')",
        "from glob('*')",
        "copy source to 'written.csv'",
        "select 1; copy source to 'written.csv'",
        "attach 'written.duckdb'",
        "from enable_profiling(format := 'json', save_location := 'written.json')",
        "set enable_external_access = true",
    ],
)
def test_apply_query_reads_and_writes_no_file(statement):
    write_file("text\nprivate words\n", "other.csv")
    paths_before = sorted(Path().rglob("*"))
    with pytest.raises(OptionError, match=r"only the table named source|one SELECT|locked") as error:
        apply_query(make_table(), statement)
    assert "private words" not in str(error.value)
    assert sorted(Path().rglob("*")) == paths_before


def test_apply_query_opens_no_connection():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/table.csv"
        with pytest.raises(OptionError, match="no file or URL"):
            apply_query(make_table(), f"from read_csv('{url}')")
        assert select.select([listener], [], [], 0)[0] == []


def test_apply_query_stops_at_timeout(monkeypatch):
    monkeypatch.setattr(query, "QUERY_TIMEOUT", 0.2)
    with pytest.raises(LimitError, match=r"0\.2 seconds"):
        apply_query(make_table(), "select sum(hash(range)) from range(1_000_000_000_000)")


def test_apply_query_stops_at_memory_limit(monkeypatch):
    monkeypatch.setattr(query, "MAX_QUERY_MEMORY", 50_000_000)
    with pytest.raises(LimitError, match="50,000,000 bytes of memory"):
        apply_query(make_table(), "select length(string_agg(repeat(text, 1_000), '')) from source, range(20_000)")


def test_apply_query_stops_at_row_limit(monkeypatch):
    monkeypatch.setitem(LIMITS, "rows", 10_000)
    with pytest.raises(LimitError, match="10,000 rows"):
        apply_query(make_table(), "from source, range(1_000_000_000_000)")


def test_apply_query_names_the_columns_after_an_error():
    with pytest.raises(OptionError, match=r'(?s)"txet" not found.*The columns of source: text'):
        apply_query(make_table(), "select txet from source")


def test_apply_query_rejects_empty_result():
    with pytest.raises(InputError, match="returns no rows"):
        apply_query(make_table(), "from source where false")

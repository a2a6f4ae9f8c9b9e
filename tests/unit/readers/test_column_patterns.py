"""Patterns that name several columns."""

import pytest

from hyperpersona_dgl.exceptions import OptionError
from hyperpersona_dgl.readers.column_patterns import expand_column_pattern
from hyperpersona_dgl.readers.table import Table
from tests.support.corpora import TEXTS, get_column, read_sources


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [("q*", ["Q1[a]", "Q1[b]", "q2"]), ("Q1[*]", ["Q1[a]", "Q1[b]"]), ("*?", ["Why?"]), ("a*b", ["a*b"]), ("1*", [])],
)
def test_expand_column_pattern_has_one_wildcard(pattern, expected):
    table = Table("survey", dict.fromkeys(["Q1[a]", "Q1[b]", "q2", "Why?", "a*b", "arb"], ()), [])
    assert expand_column_pattern(table, pattern) == expected


def test_read_corpus_reads_each_text_column_of_pattern():
    corpus = read_sources([["id", "open_1", "reopen_1", "Open_2"], ["p1", *TEXTS[:3]]], text_column="open_*")
    assert get_column(corpus, "doc_id") == ["p1:open_1", "p1:Open_2"]


def test_read_corpus_rejects_pattern_without_match():
    with pytest.raises(OptionError, match=r'no column that matches "open_\*"'):
        read_sources([["id", "text"], ["p1", TEXTS[0]]], text_column="open_*")

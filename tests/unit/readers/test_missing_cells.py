"""Placeholders and missing-value codes in a file are read as empty cells."""

import pytest

from hyperpersona_dgl.exceptions import HyperPersonaError
from tests.support.corpora import TEXTS, get_column, get_label_values, get_metadata, has_note, read_sources

ROWS_WITH_CODES = [
    ["id", "text", "age", "debt", "cNEU"],
    [-99, TEXTS[0], -99, -99, 3],
    [2, "-99", 30, 5, 4],
    [3, TEXTS[1], "-99.0", 9, -99],
]


@pytest.mark.parametrize(
    ("content", "texts"),
    [
        ('"","id","text"\n"1","a",NA\n"2","b","NA"\n"3","c",""\n"4","d","Fine"\n', ["NA", "Fine"]),
        ('"id";"text";"age"\n"a";NA;3\n"b";"NA";NA\n', ["NA"]),
        ('id,text,age\na,NA,NA\nb,"NA",3\nc,Fine,4\n', ["NA", "Fine"]),
        ("id,text,age\na,NA,\nb,Fine,4\n", ["NA", "Fine"]),
        ("id,text\na,#NAME?\nb,#WERT!\nc,[removed]\nd, [deleted]\ne,none\nf,#blessed!\n", ["none", "#blessed!"]),
    ],
)
def test_read_corpus_clears_placeholders_and_unquoted_na(content, texts):
    assert get_column(read_sources(content), "text") == texts


def test_read_corpus_clears_missing_code_except_in_ids():
    corpus = read_sources(ROWS_WITH_CODES, missing=-99)
    assert get_column(corpus, "doc_id") == ["-99", "3"]
    assert get_metadata(corpus) == [{"age": "", "debt": ""}, {"age": "", "debt": "9"}]
    assert get_label_values(corpus) == {"N": [3]}
    assert has_note(corpus, "1 in text, 1 in cNEU")
    assert has_note(corpus, "2 in age, 1 in debt")


def test_read_corpus_clears_missing_code_in_named_columns_only():
    corpus = read_sources(ROWS_WITH_CODES, missing=["text=-99", "cneu=-99", "debt=9"])
    assert get_metadata(corpus)[1] == {"age": "-99.0", "debt": ""}


def test_read_corpus_rejects_missing_code_for_absent_column():
    with pytest.raises(HyperPersonaError, match=r'No column "height" \(missing=\)'):
        read_sources(ROWS_WITH_CODES, missing="height=9")

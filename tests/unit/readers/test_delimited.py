"""Every way of saving a delimited file gives the same corpus as the clean file."""

import csv

import pytest

from tests.support.corpora import (
    get_column,
    read_sources,
    write_file,
)
from tests.support.reference_table import (
    HEADER,
    ROWS,
    STRING_FRAME,
    assert_matches_reference,
    encode_rows,
)


def encode_with_binary_words(yes, no):
    words = {"y": yes, "n": no, "": "NA"}
    return encode_rows([HEADER, *([*row[:2], words[row[2]], *row[3:]] for row in ROWS)])


VARIANTS = {
    "clean": encode_rows(),
    "byte-order mark": encode_rows(encoding="utf-8-sig"),
    "windows-1252": encode_rows(encoding="cp1252"),
    "utf-16 tabs": encode_rows(encoding="utf-16", delimiter="\t"),
    "all quoted": encode_rows(quoting=csv.QUOTE_ALL, lineterminator="\n"),
    "decimal commas": encode_rows(
        [[*row[:3], row[3].replace(".", ","), row[4]] for row in (HEADER, *ROWS)], delimiter=";"
    ),
    "separator hint": b"sep=;\r\n" + encode_rows(delimiter=";"),
    "title": b"Diary study, wave 1\r\n\r\nAuthor:,Lab\r\n" + encode_rows(),
    "padded title": b"Essays,,,,\r\n,,,,\r\n" + encode_rows(),
    "empty rows": encode_rows([HEADER, [], *ROWS[:2], [""] * 5, *ROWS[2:], []]),
    "two files joined": encode_rows([HEADER, *ROWS[:2], HEADER, *ROWS[2:]]),
    "empty columns": encode_rows([["", *row, ""] for row in (HEADER, *ROWS)]),
    "index": STRING_FRAME.to_csv().encode(),
    "index read back": STRING_FRAME.to_csv(index_label="Unnamed: 0").encode(),
    "write.table": encode_rows(
        [HEADER, *([n, *(cell or "NA" for cell in row)] for n, row in enumerate(ROWS, 1))], delimiter=" "
    ),
    "letter case": encode_rows([["ID", " Text ", "CNEU", "Openness", "group"], *ROWS]),
    "yes and no": encode_with_binary_words("Yes", " NO"),
    "true and false": encode_with_binary_words("TRUE", "FALSE"),
    "high and low": encode_with_binary_words("high", "Low"),
    "ones and zeros": encode_with_binary_words("1.0", "0"),
}


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("name", ["study.csv", "study.txt"])
def test_read_delimited_variant_matches_reference(variant, name):
    assert_matches_reference(read_sources(write_file(VARIANTS[variant], name)))


def test_read_delimited_preserves_text():
    texts = ["word " * 30_000, "😀👩‍👩‍👧", "a\x01b\x00c\x1a\u2028d", "  no punctuation  ", "12", "=1+1"]
    assert get_column(read_sources(write_file(encode_rows([["text"], *zip(texts)]))), "text") == texts


def test_read_delimited_restores_csv_field_limit():
    original_limit = csv.field_size_limit(1000)
    try:
        read_sources([["text"], ["word " * 1000]])
        assert csv.field_size_limit() == 1000
    finally:
        csv.field_size_limit(original_limit)

"""Input that exceeds a limit is rejected. A limit that would be slow to reach is lowered."""

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from hyperpersona_dgl.corpus.loader import read_corpus
from hyperpersona_dgl.exceptions import LimitError
from hyperpersona_dgl.options.reading import ReadOptions
from hyperpersona_dgl.readers.limits import LIMITS, MAX_TEXT_LENGTH, validate_text


def assert_exceeds_limit(source, quantity):
    with pytest.raises(LimitError, match=f"limit of {LIMITS[quantity]:,} {quantity}"):
        read_corpus([source], ReadOptions(encoding="utf-8"))


def test_validate_text_accepts_text_at_limit():
    validate_text("a" * MAX_TEXT_LENGTH, "the text")


def test_read_corpus_rejects_long_text(tmp_path):
    text = "a" * (MAX_TEXT_LENGTH + 1)
    for name in ("long.csv", "long.txt"):
        (tmp_path / name).write_text("text\n" + text)
    for source in ([text], tmp_path / "long.csv", tmp_path / "long.txt", tmp_path):
        assert_exceeds_limit(source, "characters in a text")


def test_read_corpus_rejects_large_file(tmp_path):
    with (tmp_path / "large.csv").open("wb") as stream:
        stream.truncate(LIMITS["bytes"] + 1)
    assert_exceeds_limit(tmp_path / "large.csv", "bytes")


@pytest.mark.parametrize("quantity", ["rows", "columns", "cells"])
def test_read_corpus_rejects_large_table(tmp_path, monkeypatch, quantity):
    frame = pd.DataFrame({"text": list("abcd"), "b": 1, "c": 2, "d": 3})
    frame.to_csv(tmp_path / "a.csv", index=False)
    frame.to_excel(tmp_path / "a.xlsx", index=False)
    frame.to_json(tmp_path / "a.jsonl", orient="records", lines=True)
    frame.to_parquet(tmp_path / "a.parquet")
    monkeypatch.setitem(LIMITS, quantity, 3)
    for source in (frame, *tmp_path.iterdir()):
        assert_exceeds_limit(source, quantity)


def test_read_parquet_rejects_repeated_long_text(tmp_path):
    texts = pa.DictionaryArray.from_arrays([0] * 2000, ["a" * 1_000_000])
    pq.write_table(pa.table({"text": texts}), tmp_path / "a.parquet", store_schema=False)
    assert_exceeds_limit(tmp_path / "a.parquet", "bytes when unpacked")


def test_read_xlsx_rejects_large_unpacked_size(tmp_path, monkeypatch):
    pd.DataFrame({"text": ["a" * 30_000]}).to_excel(tmp_path / "a.xlsx")
    monkeypatch.setitem(LIMITS, "bytes when unpacked", 30_000)
    assert_exceeds_limit(tmp_path / "a.xlsx", "bytes when unpacked")

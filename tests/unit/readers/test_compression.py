"""Compressed files, and small files that expand beyond the limits."""

import bz2
import gzip
import json
import lzma
from compression import zstd
from pathlib import Path

import pandas as pd
import pyreadstat
import pytest
import rdata

from hyperpersona_dgl.exceptions import InputError, LimitError
from hyperpersona_dgl.readers.limits import LIMITS
from tests.support.corpora import TEXTS, get_column, make_rows, read_sources, write_file


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma), ("zst", zstd)])
@pytest.mark.parametrize(("name", "rows"), [("a.csv", make_rows()), ("a.jsonl", [{"text": text} for text in TEXTS])])
def test_decompress_file_reads_text_formats(suffix, module, name, rows):
    content = module.compress(write_file(rows, name).read_bytes())
    assert get_column(read_sources(write_file(content, f"{name}.{suffix}")), "text") == TEXTS


def test_decompress_file_reads_zstandard_rds():
    rdata.write_rds("plain.rds", pd.DataFrame({"text": TEXTS}), compression=None)
    path = write_file(zstd.compress(Path("plain.rds").read_bytes()), "study.rds")
    assert get_column(read_sources(path), "text") == TEXTS


def test_decompress_file_stops_at_limit(monkeypatch):
    monkeypatch.setitem(LIMITS, "bytes when unpacked", 1_000)
    with pytest.raises(LimitError, match="1,000 bytes when unpacked"):
        read_sources(write_file(gzip.compress(b"text\n" * 1_000), "a.csv.gz"))


def test_load_source_rejects_compressed_archive():
    with pytest.raises(InputError, match="Unpack it first"):
        read_sources(write_file(gzip.compress(b"text\n"), "texts.tar.gz"))


def test_read_json_rejects_long_outer_field_over_many_records():
    page = {"notes": "é" * 1_000_000, "items": [{"text": "Hello there"}] * 10_000}
    with pytest.raises(LimitError, match="bytes when unpacked"):
        read_sources(write_file(json.dumps(page), "page.json"))


def test_select_covariates_rejects_long_column_name_over_many_rows(monkeypatch):
    monkeypatch.setitem(LIMITS, "characters in covariates", 5_000)
    with pytest.raises(LimitError, match="characters in covariates"):
        read_sources(make_rows(**{"x" * 1_000: [1, 2]}))


def test_read_stat_package_file_stops_xport_at_row_limit(monkeypatch):
    pyreadstat.write_xport(pd.DataFrame({"text": TEXTS}), "study.xpt")
    monkeypatch.setitem(LIMITS, "rows", 3)
    with pytest.raises(LimitError, match="3 rows: it has at least 4"):
        read_sources(Path("study.xpt"))

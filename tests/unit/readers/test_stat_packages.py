"""The data files of SPSS, Stata, SAS and R give the same corpus, within the same limits."""

from pathlib import Path

import pandas as pd
import pyreadstat
import pytest
import rdata

from hyperpersona_dgl.exceptions import LimitError
from hyperpersona_dgl.readers.limits import LIMITS
from tests.support.corpora import TEXTS, get_column, get_label_values, read_sources
from tests.support.reference_table import TYPED_FRAME, assert_matches_reference

FRAME = pd.DataFrame({"id": ["a", "b", "c"], "text": [TEXTS[0], "Un café.", None], "openness": [3.5, None, 2]})
WRITERS = {
    "dta": lambda path: pyreadstat.write_dta(FRAME, path),
    "sas7bdat": lambda path: pyreadstat.write_sas7bdat(FRAME, path),
    "xpt": lambda path: pyreadstat.write_xport(FRAME, path),
    "rds": lambda path: rdata.write_rds(path, FRAME),
    "rda": lambda path: rdata.write_rda(path, {"diary": FRAME}, compression="xz"),
}


@pytest.fixture(params=WRITERS)
def data_path(request):
    name = f"study.{request.param}"
    WRITERS[request.param](name)
    return Path(name)


def test_read_stat_package_file_reads_texts_and_labels(data_path):
    corpus = read_sources(data_path)
    assert get_column(corpus, "doc_id") == ["a", "b"]
    assert get_column(corpus, "text") == [TEXTS[0], "Un café."]
    assert get_label_values(corpus) == {"O": [3.5]}


@pytest.mark.parametrize("quantity", ["rows", "bytes when unpacked"])
def test_read_stat_package_file_enforces_limit(data_path, quantity, monkeypatch):
    monkeypatch.setitem(LIMITS, quantity, 2)
    with pytest.raises(LimitError, match=f"limit of 2 {quantity}"):
        read_sources(data_path)


def test_read_stat_package_file_applies_value_labels():
    value_labels = {"cNEU": {1: "Yes", 2: "No"}, "group": {1: "a", 2: "b"}, "openness": {2: "low"}}
    coded_frame = TYPED_FRAME.assign(cNEU=[1, 2, 1, None], group=[1, 2, 1, 2])
    pyreadstat.write_sav(coded_frame, "study.sav", variable_value_labels=value_labels)
    assert_matches_reference(read_sources(Path("study.sav")))

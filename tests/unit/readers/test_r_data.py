"""R workspaces with several data frames, and R's dates."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rdata
from rdata.conversion import ConverterFromPythonToR, convert_python_to_r_data
from rdata.unparser import unparse_file

from hyperpersona_dgl.exceptions import InputError
from tests.support.corpora import TEXTS, get_metadata, read_sources


@pytest.fixture
def workspace_path():
    frame = pd.DataFrame({"id": ["a", "b", "c"], "text": [TEXTS[0], TEXTS[1], None]})
    rdata.write_rda("study.RData", {"pilot": frame[:1], "main": frame})
    return Path("study.RData")


def test_read_r_data_reads_named_frame(workspace_path):
    assert len(read_sources(workspace_path, sheet="main").documents) == 2


def test_read_r_data_requires_sheet_for_several_frames(workspace_path):
    with pytest.raises(InputError, match=r"pilot, main\. Name one with sheet="):
        read_sources(workspace_path)


def test_read_r_data_converts_dates_and_times():
    def set_r_class(column, *names):
        column.attributes = ConverterFromPythonToR().convert_to_r_attributes({"class": np.array(names)})
        column.info.attributes = column.info.object = True

    data = convert_python_to_r_data(
        pd.DataFrame({"text": [TEXTS[0], TEXTS[1]], "day": [18687, None], "at": [1614592800.0, 0]})
    )
    set_r_class(data.object.value[1], "Date")
    set_r_class(data.object.value[2], "POSIXct", "POSIXt")
    unparse_file("study.rds", data)
    assert get_metadata(read_sources(Path("study.rds"))) == [
        {"day": "2021-03-01", "at": "2021-03-01 10:00:00"},
        {"day": "", "at": "1970-01-01"},
    ]

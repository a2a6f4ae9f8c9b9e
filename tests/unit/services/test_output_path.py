"""Opening the path of an output file."""

import tempfile
from pathlib import Path

from openpyxl import Workbook

from hyperpersona_dgl.services.output_path import open_output_path
from hyperpersona_dgl.storage.store import Store


def test_open_output_path_keeps_xlsx_sheet_beside_output_without_changing_tempdir():
    system_temp_directory = tempfile.gettempdir()
    with open_output_path(Store("absent.duckdb"), Path("scores.xlsx"), [".xlsx"], force=False) as temp_path:
        workbook = Workbook(write_only=True)
        workbook.create_sheet().append(["A participant's text."])
        assert len(list(Path().glob(f"{temp_path.name}-parts/*"))) == 1
        assert tempfile.gettempdir() == system_temp_directory
        workbook.save(temp_path)
    assert list(Path().iterdir()) == [Path("scores.xlsx")]

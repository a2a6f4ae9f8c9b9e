import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from openpyxl.utils.escape import unescape

from hyperpersona_dgl.exceptions import OutputError
from hyperpersona_dgl.reporting.table_writers import write_table


def test_write_table_escapes_xlsx_text():
    texts = ["a\uffffb", "_x1200_", "_x005F_x1200_", "_x0041_" * 4_600]
    write_table([pd.DataFrame({"text": texts})], Path("a.xlsx"))
    with ZipFile("a.xlsx") as workbook:
        sheet = ElementTree.parse(workbook.open("xl/worksheets/sheet1.xml"))
    cells = [unescape(element.text) for element in sheet.iterfind(".//{*}t")]
    assert cells[1:] == ["a\\uffffb", *texts[1:]]


def test_write_table_rejects_too_many_xlsx_columns():
    with pytest.raises(OutputError, match="16,384 columns; this table has 20,000"):
        write_table([pd.DataFrame(np.zeros((1, 20_000)))], Path("a.xlsx"))


FULL_DISK_SCRIPT = """
import resource, sys
from pathlib import Path
import numpy as np, pandas as pd
from hyperpersona_dgl.exceptions import OutputError
from hyperpersona_dgl.reporting.table_writers import write_table

resource.setrlimit(resource.RLIMIT_FSIZE, (2_000, 2_000))
for row_count in (1, 5_000):  # the first fails in the archive, and the second in the sheet
    try:
        write_table([pd.DataFrame(np.ones((row_count, 5)))], Path("a.xlsx"))
    except (OutputError, OSError):
        print("refused")
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no file size limit to set")
def test_write_table_prints_no_traceback_on_full_disk():
    result = subprocess.run([sys.executable, "-c", FULL_DISK_SCRIPT], capture_output=True, text=True, check=True)
    assert result.stdout.split() == ["refused", "refused"]
    assert result.stderr == ""

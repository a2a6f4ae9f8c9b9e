from pathlib import Path

import pandas as pd

from hyperpersona_dgl.reporting.apa_tables import write_apa_tables
from hyperpersona_dgl.reporting.table_layouts import build_metrics_table


def test_write_apa_tables_escapes_latex():
    row = {"run_id": 1, "model": "hyperpersona", "trait": r"\input{x}_50%", "metric": "accuracy", "n": 100}
    write_apa_tables([build_metrics_table(pd.DataFrame([row]).assign(value=0.61, low=0.5, high=0.7))], Path("a.tex"))
    assert r"\textbackslash{}input\{x\}\_50\% & accuracy & 100 & 0.610" in Path("a.tex").read_text()

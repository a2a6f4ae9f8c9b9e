"""The manual's R examples."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from hyperpersona_dgl import Study
from tests.support.paths import PROJECT_ROOT, SAMPLE_PATH

PRINT_RESULTS = (
    'cat(nrow(scores), mean(scores$tension), mean(tension$score), words$effect[1], is.data.frame(metrics), "\\n")'
)


def has_r_packages():
    command = ["Rscript", "-e", "library(reticulate); library(duckdb)"]
    return shutil.which("Rscript") and subprocess.run(command, capture_output=True, check=False).returncode == 0


@pytest.mark.skipif(not has_r_packages(), reason="needs R with reticulate and duckdb")
def test_r_examples_match_python(ingested_store_path):
    shutil.copy(SAMPLE_PATH, "study.csv")
    shutil.copy(ingested_store_path, "from-r.duckdb")  # so that the tiny encoder is used
    code_blocks = re.findall(r"```r\n(.*?)```", (PROJECT_ROOT / "docs/other-tools.md").read_text(), re.DOTALL)
    Path("page.R").write_text("\n".join([*code_blocks, PRINT_RESULTS]))
    environment = os.environ | {"RETICULATE_PYTHON": sys.executable}
    output = subprocess.check_output(["Rscript", "page.R"], text=True, env=environment, timeout=300)

    *numbers, is_data_frame = output.splitlines()[-1].split()
    study = Study("from-r.duckdb")
    mean_score = study.measure("tension")["score"].mean()
    effect = study.correlate("N", control="age,condition", all=True)["effect"][0]
    assert list(map(float, numbers)) == pytest.approx([100, mean_score, mean_score, effect], abs=1e-5)
    assert is_data_frame == "TRUE"

"""The tutorials of a questionnaire study, a study with no labels and a diary study, from a raw file to a paper."""

import re
from pathlib import Path

import docx
import pytest

from tests.support.docs import read_commands
from tests.support.factories import TINY_ENCODER
from tests.support.paths import PROJECT_ROOT

TINY_ENCODER_ARGUMENTS = ["--encoder", TINY_ENCODER, "--layers", "1-2"]


def run_tutorial(hp, name, extra_arguments):
    """Run a tutorial's commands with `extra_arguments` by command, and check every file that they name."""
    page = f"docs/tutorial-{name}.md"
    for arguments in read_commands(page):
        hp(*arguments, *extra_arguments.get(arguments[0], []))
    file_names = re.findall(r"(?:-o|--plot) (\w+\.\w+)", (PROJECT_ROOT / page).read_text("utf-8"))
    assert [file_name for file_name in file_names if Path(file_name).stat().st_size < 500] == []


def read_table_text(path):
    return " ".join(cell.text for table in docx.Document(path).tables for row in table.rows for cell in row.cells)


def test_questionnaire_tutorial_corrects_r_by_stored_alpha(hp):
    run_tutorial(hp, "questionnaire", {"ingest": TINY_ENCODER_ARGUMENTS, "train": ["--model", "linear"]})
    values = hp.read_rows("validate", "--trait", "stress").set_index("metric")["value"]
    alpha = hp.read_rows("sql", "select alpha from traits where trait = 'stress'")["alpha"][0]
    assert values["r"] > 0.2
    assert values["r_disattenuated"] == pytest.approx(values["r"] / alpha**0.5)
    assert "woman" in read_table_text("validity.docx")


def test_no_labels_tutorial_finds_effect_of_condition(hp):
    run_tutorial(hp, "no-labels", {})
    comparison = hp.read_rows("compare", "--by", "condition", "--reference", "control").set_index("trait")
    assert comparison["low"]["valence"] > 0
    assert "eliability" in read_table_text("reliability.docx")


def test_diary_tutorial_separates_within_from_between(hp):
    run_tutorial(hp, "diary", {"ingest": TINY_ENCODER_ARGUMENTS, "train": ["--model", "linear"]})
    metrics = hp.read_rows("sql", "select metric, value, n from metrics where model = 'linear' and trait = 'mood'")
    metrics = metrics.set_index("metric")
    assert metrics["n"][["r_within", "r_between"]].tolist() == [120, 20]
    assert metrics["value"]["r_within"] > 0.1
    assert "within" in read_table_text("validity.docx").lower()

"""The manual's commands, queries and code run, and its generated pages are current."""

import re
import runpy
import shutil
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest

from hyperpersona_dgl import __version__
from tests.support.docs import read_code_blocks, read_commands, shorten_evaluation
from tests.support.paths import PROJECT_ROOT, SAMPLE_PATH

MARKDOWN_PAGES = sorted(PROJECT_ROOT.glob("*.md")) + sorted(PROJECT_ROOT.glob("docs/*.md"))
COOKBOOK_ROW_COUNTS = [5, 5, 5, 100, 20, 2]
PLAIN_DUCKDB_SCRIPT = """
import sys, duckdb
connection = duckdb.connect("hyperpersona.duckdb", read_only=True)
print(*(len(connection.sql(query).fetchall()) for query in sys.argv[1:]))
assert "hyperpersona_dgl" not in sys.modules
"""


def test_command_reference_matches_help():
    render_reference = runpy.run_path(str(PROJECT_ROOT / "scripts/make_reference.py"))["render_reference"]
    assert (PROJECT_ROOT / "docs/commands.md").read_text("utf-8") == render_reference()


def test_sql_cookbook_runs_in_hp(hp, trained):
    queries = read_code_blocks("docs/sql.md", "sql")
    assert [len(hp.read_rows("sql", query)) for query in queries] == COOKBOOK_ROW_COUNTS


def test_sql_cookbook_runs_in_plain_duckdb(trained):
    queries = read_code_blocks("docs/sql.md", "sql")
    output = subprocess.check_output([sys.executable, "-c", PLAIN_DUCKDB_SCRIPT, *queries], text=True)
    assert list(map(int, output.split())) == COOKBOOK_ROW_COUNTS


def test_tutorial_writes_its_outputs(hp, ingested):
    for arguments in read_commands("docs/tutorial.md"):
        hp(*shorten_evaluation(arguments))
    for name in ("graph.png", "words.png", "scores.csv", "table.docx", "report.html"):
        assert Path(name).stat().st_size > 1_000, name


def test_python_guide_runs(ingested):
    shutil.copy(SAMPLE_PATH, "study.csv")
    namespace = {}
    exec("\n".join(read_code_blocks("docs/python.md", "python")), namespace)
    assert namespace["run_id"] == 1


def test_own_model_example_beats_chance(ingested, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["own_model.py", "hyperpersona.duckdb", "N"])
    runpy.run_path(str(PROJECT_ROOT / "examples/own_model.py"))
    assert float(capsys.readouterr().out.split()[-1]) > 0.5


@pytest.mark.parametrize("page", MARKDOWN_PAGES, ids=lambda page: page.name)
def test_relative_links_exist(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_version_option_matches_package_metadata(hp):
    assert hp("--version").stdout == f"hp, version {metadata.version('hyperpersona-dgl')}\n"


def test_citation_has_package_version():
    assert f"\nversion: {__version__}\n" in (PROJECT_ROOT / "CITATION.cff").read_text("utf-8")

"""Paths of the project's files and of test data."""

from importlib.resources import files
from pathlib import Path

PROJECT_ROOT = Path(__file__).parents[2]
TEST_DATA_DIRECTORY = PROJECT_ROOT / "tests/data"
SAMPLE_PATH = Path(str(files("hyperpersona_dgl") / "data/sample.csv"))
# Real corpora cannot be redistributed. Tests that read them are skipped where this directory is absent.
SHARED_DATA_DIRECTORY = PROJECT_ROOT.parent / "shared/data"
DEFAULT_STORE_NAME = "hyperpersona.duckdb"

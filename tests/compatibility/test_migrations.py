"""A revision behaves the same in every release: it imports no live code, and reflects no columns."""

import ast
import hashlib
import sys
from importlib import import_module
from pathlib import Path

import pytest
from safetensors.numpy import save

from hyperpersona_dgl import migrations
from hyperpersona_dgl.core import digests

SOURCE_PATHS = sorted(Path(migrations.__file__).parent.rglob("*.py"))
ALLOWED_PACKAGES = {*sys.stdlib_module_names, "alembic", "numpy", "safetensors"} - {"importlib"}
# duckdb-engine cannot reflect columns under SQLAlchemy 2.1. Alembic's batch mode reflects the table that it alters.
REFLECTION_NAMES = {"inspect", "Inspector", "reflect", "autoload_with", "get_columns", "batch_alter_table"}
RECORD_ARGUMENTS = (
    ["P01 ", "p01", "2.0", "Zoë"],
    [
        "I checked my uniform and packed lunch twice before bed and still woke at four.",
        "Fine.",
        "Had my usual porridge in the usual bowl, and didn't mind the café's noise at all that morning.",
        "?!",
    ],
    [0, 0, 1, 2],
    "0123456789abcdef",
)
RELEASED_RECORD_SHA256 = "c7f386e466a250f754ca51ca1fffba88d25b8e93f71f3f0eb721974e91bfe4cd"


def parse_nodes(path):
    return list(ast.walk(ast.parse(path.read_text())))


@pytest.mark.parametrize("path", SOURCE_PATHS, ids=lambda path: path.stem)
def test_migration_imports_no_live_code(path):
    modules = []
    for node in parse_nodes(path):
        if isinstance(node, ast.Import):
            modules += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            modules.append("." * node.level + (node.module or ""))
    assert {module.partition(".")[0] for module in modules} <= ALLOWED_PACKAGES


@pytest.mark.parametrize("path", SOURCE_PATHS, ids=lambda path: path.stem)
def test_migration_reflects_no_columns(path):
    names = {getattr(node, field, None) for node in parse_nodes(path) for field in ("id", "attr", "arg", "name")}
    assert names.isdisjoint(REFLECTION_NAMES)


def test_training_record_has_released_bytes():
    arrays = digests.build_record_arrays(*RECORD_ARGUMENTS)
    assert hashlib.sha256(save(arrays)).hexdigest() == RELEASED_RECORD_SHA256


def test_revision_0002_writes_released_training_record():
    revision = import_module("hyperpersona_dgl.migrations.versions.0002_studies")
    arrays = revision._build_training_record(*RECORD_ARGUMENTS)
    assert len(arrays["passage.digests"]) > 0
    assert hashlib.sha256(save(arrays)).hexdigest() == RELEASED_RECORD_SHA256

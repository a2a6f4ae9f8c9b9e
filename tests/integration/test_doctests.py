"""Run the examples in every docstring of the package."""

import doctest
import io
import shutil
from importlib import import_module

import pytest

from tests.support.paths import DEFAULT_STORE_NAME, PROJECT_ROOT

# The top-level directories that are installed inside the package, and the package itself.
PACKAGE_BY_DIRECTORY = {
    "hyperpersona_dgl": "hyperpersona_dgl",
    "cli": "hyperpersona_dgl.cli",
    "storage": "hyperpersona_dgl.storage",
    "migrations": "hyperpersona_dgl.migrations",
}


def find_modules_with_examples():
    """Return the names of the modules that contain a doctest, without importing any."""
    module_names = []
    for directory_name, package_name in PACKAGE_BY_DIRECTORY.items():
        directory = PROJECT_ROOT / directory_name
        for path in sorted(directory.rglob("*.py")):
            if ">>> " in path.read_text(encoding="utf-8"):
                parts = path.relative_to(directory).with_suffix("").parts
                module_names.append(".".join([package_name, *parts]).removesuffix(".__init__"))
    return module_names


@pytest.mark.parametrize("module_name", find_modules_with_examples())
def test_docstring_examples_pass(module_name, trained_store_path, tmp_path, monkeypatch):
    docstrings = [
        docstring for docstring in doctest.DocTestFinder().find(import_module(module_name)) if docstring.examples
    ]
    assert docstrings
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    report = io.StringIO()
    for docstring in docstrings:
        # An example may modify the store, so each docstring gets its own copy.
        directory = tmp_path / docstring.name
        directory.mkdir()
        monkeypatch.chdir(directory)
        shutil.copy(trained_store_path, DEFAULT_STORE_NAME)
        runner.run(docstring, out=report.write)
    assert runner.failures == 0, report.getvalue()

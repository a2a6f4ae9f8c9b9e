"""Quick commands import no heavy library."""

import subprocess
import sys

import pytest

LIST_HEAVY_IMPORTS = (
    "import sys; from hyperpersona_dgl.cli import hp; hp(sys.argv[1:], standalone_mode=False); "
    "print(sorted({'torch', 'pandas', 'alembic', 'duckdb'} & set(sys.modules)))"
)


@pytest.mark.parametrize(
    ("arguments", "expected_modules"), [(["--help"], []), (["info"], ["duckdb"]), (["sql", "select 1"], ["duckdb"])]
)
def test_quick_command_imports_no_heavy_library(trained, arguments, expected_modules):
    output = subprocess.check_output([sys.executable, "-c", LIST_HEAVY_IMPORTS, *arguments], text=True)
    assert output.splitlines()[-1] == str(expected_modules)

"""A store that the operating system does not let this user write can be read, and is never changed."""

import ctypes
import json
import os
import sys
from pathlib import Path

import pytest

from tests.support.cli import run_cli_process
from tests.support.paths import SAMPLE_PATH
from tests.support.stores import unpack_released_store

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX file modes")

PR_CAPBSET_DROP = 24
CAP_DAC_OVERRIDE = 1


def drop_permission_override():
    """Make file modes apply to the child process, which they otherwise do not if the superuser runs the tests."""
    if os.geteuid() == 0:
        assert ctypes.CDLL(None).prctl(PR_CAPBSET_DROP, CAP_DAC_OVERRIDE, 0, 0, 0) == 0


def run_on_read_only_store(study, *arguments):
    """Run a command on the store while it is read-only, and assert that no file is changed or added."""
    original_bytes = study.path.read_bytes()
    study.path.chmod(0o400)
    result = run_cli_process(*arguments, preexec_fn=drop_permission_override)
    assert list(Path.cwd().iterdir()) == [study.path]
    assert study.path.read_bytes() == original_bytes
    return result


@pytest.mark.parametrize(
    "arguments", [["ingest", SAMPLE_PATH], ["delete", "sample-001", "-y"]], ids=["ingest", "delete"]
)
def test_writing_command_reports_read_only_store(ingested, arguments):
    result = run_on_read_only_store(ingested, *arguments)
    assert result.returncode == 1
    assert result.stdout == ""
    assert "read-only" in result.stderr
    assert "disk" not in result.stderr


def test_similar_searches_read_only_store(ingested):
    result = run_on_read_only_store(ingested, "similar", "--doc", "sample-001", "--format", "json")
    assert len(json.loads(result.stdout)) == 10


def test_sql_reads_read_only_store_of_older_format():
    result = run_on_read_only_store(unpack_released_store("0001"), "sql", "from answers", "--format", "json")
    assert len(json.loads(result.stdout)) == 12

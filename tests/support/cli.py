"""Run the `hp` command, in this process or in a new one."""

import json
import os
import subprocess
import sys

import pandas as pd
from click.testing import CliRunner

from hyperpersona_dgl.cli import hp

HP_COMMAND = [sys.executable, "-m", "hyperpersona_dgl.cli"]


class InProcessCli:
    """The `hp` command, run in this process. Calling it asserts that the command succeeds."""

    def __call__(self, *arguments, input=None):
        result = self.run(*arguments, input=input)
        assert result.exit_code == 0, result.stderr
        return result

    def run(self, *arguments, input=None):
        return CliRunner().invoke(hp, list(map(str, arguments)), input=input, catch_exceptions=False)

    def read_rows(self, *arguments, input=None):
        """Run a command with `--format json`, and return its rows as a DataFrame."""
        result = self(*arguments, "--format", "json", input=input)
        return pd.DataFrame(json.loads(result.stdout))

    def capture_error(self, *arguments, input=None):
        """Assert that a command fails with nothing on standard output, and return its error message."""
        result = self.run(*arguments, input=input)
        assert result.exit_code != 0
        assert result.stdout == ""
        assert "Error: " in result.stderr
        return result.stderr[result.stderr.index("Error: ") :]


def run_cli_process(*arguments, **options):
    command = [*HP_COMMAND, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, check=False, **options)


def start_cli_process(*arguments, **options):
    command = [*HP_COMMAND, *map(str, arguments)]
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, text=True, env=environment, **pipes, **options)

"""The `hp` command: it parses arguments, calls `Study` and prints the result."""

from hyperpersona_dgl.cli.commands import hp
from hyperpersona_dgl.cli.process import configure_process

__all__ = ["hp", "main"]


def main() -> None:
    """Configure the process and run the command line."""
    configure_process()
    hp(prog_name="hp")

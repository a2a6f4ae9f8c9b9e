"""Write docs/commands.md from the `--help` text of every command."""

from pathlib import Path

from click.testing import CliRunner

from hyperpersona_dgl.cli import hp

REFERENCE_PATH = Path(__file__).parents[1] / "docs/commands.md"
_INTRODUCTION = """# Command reference

This page is generated from the `--help` text of every command. Results go to standard output, and notes and progress to
standard error. An error prints one message and exits with a nonzero status. For shell completion, add one line to your
shell's start-up file:

```sh
eval "$(_HP_COMPLETE=bash_source hp)"    # or zsh_source; for fish: _HP_COMPLETE=fish_source hp | source
```
"""


def render_reference() -> str:
    """Return the Markdown of the command reference."""
    sections = [_INTRODUCTION]
    for command_path in [[], *([name] for name in hp.commands)]:
        help_text = CliRunner().invoke(hp, [*command_path, "--help"], terminal_width=100).output
        heading = " ".join(["hp", *command_path])
        sections.append(f"## {heading}\n\n```text\n{help_text}```\n")
    return "\n".join(sections)


if __name__ == "__main__":
    REFERENCE_PATH.write_text(render_reference(), "utf-8")

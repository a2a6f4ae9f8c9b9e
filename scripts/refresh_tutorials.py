"""Run the tutorials with the default encoder, and write their real output and figures into the manual.

    python scripts/refresh_tutorials.py [PAGE ...]

Every `hp` line of a page's `sh` blocks is run in one temporary directory. A `text` block that directly follows an `sh`
block is replaced by that block's output. An image `images/PAGE/NAME` is replaced by the file NAME that a command wrote.
"""

import re
import shlex
import shutil
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

from click.testing import CliRunner

from hyperpersona_dgl.cli import hp

DOCS_DIRECTORY = Path(__file__).resolve().parents[1] / "docs"
TERMINAL_WIDTH = 110  # the widest output that the manual shows without much scrolling
_COMMAND_BLOCK = re.compile(r"(?P<block>```sh\n(?P<commands>[^`]*)```\n)(?P<output>\n```text\n.*?```\n)?", re.DOTALL)
_IMAGE_LINK = re.compile(r"!\[[^\]]*\]\((images/[^)]+)\)")


def run_commands(commands: str) -> str:
    """Run each `hp` command, and return what they print on standard output and standard error."""
    outputs: list[str] = []
    for line in commands.replace("\\\n", " ").splitlines():
        if not line.startswith("hp "):
            continue
        arguments = shlex.split(line, comments=True)[1:]
        result = CliRunner().invoke(hp, arguments, env={"COLUMNS": str(TERMINAL_WIDTH), "HP_STORE": None})
        if result.exit_code:
            sys.exit(f"{line}\n{result.output}{result.exception!r}")
        outputs.extend(output_line.rstrip() for output_line in result.output.splitlines())
    return "\n".join(outputs).replace(f"{Path.cwd()}/", "")


def refresh_block(match: re.Match[str]) -> str:
    """Run one `sh` block, and return it with its output block, if it has one, brought up to date."""
    output = run_commands(match["commands"])
    if match["output"] is None:
        return match["block"]
    return f"{match['block']}\n```text\n{output}\n```\n"


def refresh_page(page_path: Path) -> None:
    """Run one tutorial, and rewrite its output blocks and images."""
    with tempfile.TemporaryDirectory() as working_directory, chdir(working_directory):
        page = _COMMAND_BLOCK.sub(refresh_block, page_path.read_text("utf-8"))
        for link in _IMAGE_LINK.findall(page):
            image_path = page_path.parent / link
            if Path(image_path.name).exists():
                image_path.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(image_path.name, image_path)
    page_path.write_text(page, "utf-8")


if __name__ == "__main__":
    for path in [Path(argument) for argument in sys.argv[1:]] or sorted(DOCS_DIRECTORY.glob("tutorial*.md")):
        refresh_page(path.resolve())

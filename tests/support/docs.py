"""Read the code blocks of the manual."""

import re
import shlex

from tests.support.paths import PROJECT_ROOT


def read_code_blocks(page, language):
    """Return the contents of a page's fenced blocks in `language`."""
    return re.findall(rf"```{language}\n(.*?)```", (PROJECT_ROOT / page).read_text("utf-8"), re.DOTALL)


def read_commands(page):
    """Return the arguments of each `hp` command in a page's `sh` blocks."""
    lines = "".join(read_code_blocks(page, "sh")).replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("hp ")]


def shorten_evaluation(arguments):
    """Limit an `evaluate` command to one repeat of one epoch."""
    if arguments[0] != "evaluate":
        return arguments
    return [*arguments, "--repeats", "1", "--epochs", "1"]

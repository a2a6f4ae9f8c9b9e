"""The manual's recipes for `--query`, and the reading options of each command that takes a file."""

import re
import shlex

import pytest

from tests.support.corpora import TEXTS, get_column, get_label_values, read_sources, write_file
from tests.support.exports import RATINGS, make_event_rows, make_item_rows, make_trial_rows
from tests.support.paths import PROJECT_ROOT

ROWS_BY_FILE = {"trials.csv": make_trial_rows(), "gorilla.csv": make_event_rows(), "items.csv": make_item_rows()}


def read_recipe(file_name):
    """Return the options of the manual's command for `file_name`."""
    manual = (PROJECT_ROOT / "docs" / "files.md").read_text(encoding="utf-8")
    arguments = shlex.split(re.search(rf"(?s)hp ingest {file_name}(.*?)```", manual)[1].replace("\\\n", ""))
    return {flag[2:].replace("-", "_"): value for flag, value in zip(arguments[::2], arguments[1::2], strict=True)}


@pytest.mark.parametrize(("file_name", "author_count"), [("trials.csv", 6), ("gorilla.csv", 6), ("items.csv", 3)])
def test_recipe_gives_each_text_its_author_and_label(file_name, author_count):
    corpus = read_sources(write_file(ROWS_BY_FILE[file_name], file_name), **read_recipe(file_name))
    (labels,) = get_label_values(corpus).values()
    assert dict(zip(get_column(corpus, "text"), labels, strict=True)) == dict(zip(TEXTS, RATINGS, strict=True))
    assert corpus.documents["author_given"].all()
    assert corpus.documents["author_id"].nunique() == author_count


def test_commands_that_score_files_accept_reading_options(hp, trained):
    write_file([[text, "yn"[index % 2], int(index > 0)] for index, text in enumerate(TEXTS)], "new.csv")
    write_file([["text", "key"], ["I am calm.", "+"], ["I am tense.", "-"]], "calm.csv")
    options = ["--no-header", "--text-column", "open_*", "--query", "select #1 as open_1, #2 as n from source where #3"]
    assert len(hp.read_rows("predict", "--file", "new.csv", "--trait", "N", *options)) == 5
    assert len(hp.read_rows("measure", "calm", "--items", "calm.csv", "--file", "new.csv", *options)) == 5
    metrics = hp.read_rows("evaluate", "--test", "new.csv", "--label", "N=n", *options)
    assert set(metrics["n"].dropna()) == {5}

"""A property of reading: a table with any of the known faults is read correctly or rejected, and never misread."""

import csv
import io
import json
import random

from hypothesis import event, given, settings
from hypothesis import strategies as st

from hyperpersona_dgl.exceptions import HyperPersonaError
from tests.support.corpora import TEXTS, get_column, get_label_values, read_sources, write_file

FAULTS = (
    "no header",
    "title",
    "footer",
    "omitted columns",
    "constant account",
    "unnamed writers",
    "placeholders",
    "separators in cells",
    "likert codes",
)
LAYOUTS = ("plain", "plain", "json strings", "json records", "item per row")


def make_records(rng, author_count, rows_per_author):
    """Return (author, text, label) for each row, in random order. Each author has one label."""
    labels = [number / 4 for number in rng.sample(range(4, 29), author_count)]
    while labels in (sorted(labels), sorted(labels, reverse=True)):  # the author would be a recoding of the label
        rng.shuffle(labels)
    authors = list(range(author_count)) * rows_per_author
    rng.shuffle(authors)
    return [(author, f"{rng.choice(TEXTS)} It’s day {index}.", labels[author]) for index, author in enumerate(authors)]


def make_layout_rows(records, layout, author_column):
    """Return the header and the rows of `records` in `layout`."""
    rows = [[author_column, "response", "mood"]]
    for author, text, label in records:
        if layout == "item per row":
            rows[0][2] = "mood item"
            rows += [[author + 1, text, "day"], [author + 1, label, "rating"]]
        else:
            cell = {"plain": text, "json strings": json.dumps(text), "json records": json.dumps({"day": text})}[layout]
            rows.append([author + 1, cell, label])
    return rows


def add_faults(rows, faults):
    """Return a copy of `rows`, which start with the header, with `faults`."""
    header, *body = rows
    if "placeholders" in faults:
        body += [[row[0], "{}", row[2]] for row in body[:3]]
    for fault, name, cells in [
        ("constant account", "accountCode", ["lab7"]),
        ("separators in cells", "batch", ["a:1;b:2;c|3"]),
        ("likert codes", "item 4", ["(2)", "(3)", "(4)", "(5)", "(6)"]),
    ]:
        if fault in faults:
            header = [*header, name]
            body = [[*row, cells[index % len(cells)]] for index, row in enumerate(body)]
    if "omitted columns" in faults:
        header = [*header, "Approve"]
    title = [["Diary study"]] if "title" in faults else []
    footer = [["END OF FILE"]] if "footer" in faults else []
    return [*title, *([] if "no header" in faults else [header]), *body, *footer]


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(
    seed=st.integers(0, 1000),
    shape=st.tuples(st.integers(6, 14), st.integers(2, 4)),
    layout=st.sampled_from(LAYOUTS),
    faults=st.sets(st.sampled_from(FAULTS), max_size=3),
    dialect=st.tuples(st.sampled_from(",;\t|"), st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])),
    text_column=st.sampled_from([None, "2"]),
)
def test_read_corpus_never_misreads_faulty_table(*, seed, shape, layout, faults, dialect, text_column):
    records = make_records(random.Random(seed), *shape)
    rows = make_layout_rows(records, layout, "ppt" if "unnamed writers" in faults else "participant")
    stream = io.StringIO()
    csv.writer(stream, delimiter=dialect[0], quoting=dialect[1]).writerows(add_faults(rows, faults))
    label = None if layout == "item per row" else "mood=3"
    try:
        corpus = read_sources(write_file(stream.getvalue()), text_column=text_column, label=label, encoding="utf-8")
    except HyperPersonaError:
        event("rejected")
        assert layout in ("json records", "item per row") or faults & {"no header", "unnamed writers"}
        return
    assert get_column(corpus, "text") == [text for _, text, _ in records]
    assert get_column(corpus, "author_id") == [str(author + 1) for author, _, _ in records]
    assert get_label_values(corpus) == {"mood": [label for _, _, label in records]}

"""Small input files, and functions that read them without a store. Every text and person is fictional."""

import csv
import io
import json
from pathlib import Path

from hyperpersona_dgl.corpus.loader import read_corpus
from hyperpersona_dgl.options.reading import ReadOptions

SALT = "salt"
TEXTS = [
    "I mended the gate before lunch.",
    "The train was late, so I read.",
    "We painted the hall and argued about the colour.",
    "My sister rang twice about the keys.",
    "I swam until the pool closed.",
    "Nothing happened, and I liked that.",
]


def write_file(content, name="study.csv"):
    """Write text, bytes, rows of cells or JSON records to a file in the test's directory, and return its path."""
    if isinstance(content, list) and isinstance(content[0], dict):
        content = "".join(json.dumps(record) + "\n" for record in content)
    elif isinstance(content, list):
        stream = io.StringIO()
        csv.writer(stream).writerows(content)
        content = stream.getvalue()
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def make_rows(row_count=6, **columns):
    """Return a header and rows with distinct texts. The values of each of `columns` repeat to fill it."""
    rows = [["text", *columns]]
    for row_index in range(row_count):
        repeat_count, text_index = divmod(row_index, len(TEXTS))
        text = TEXTS[text_index] + " Again." * repeat_count
        rows.append([text, *(values[row_index % len(values)] for values in columns.values())])
    return rows


def read_sources(*sources, stored=None, scoring=False, **options):
    """Read a corpus. A source or `labels` that is a string or a list of rows is first written to a file."""
    paths = [
        write_file(source, f"study{index}.csv") if isinstance(source, list | str) else source
        for index, source in enumerate(sources)
    ]
    if isinstance(options.get("labels"), list | str):
        options["labels"] = write_file(options["labels"], "scores.csv")
    return read_corpus(paths, ReadOptions(**options), stored_documents=stored, for_scoring=scoring, salt=SALT)


def get_column(corpus, name):
    return corpus.documents[name].tolist()


def get_metadata(corpus):
    return [json.loads(metadata) for metadata in corpus.documents["meta"]]


def has_note(corpus, fragment):
    return any(fragment in note for note in corpus.notes)


def get_label_values(corpus):
    return {trait: rows["value"].dropna().tolist() for trait, rows in corpus.labels.groupby("trait")}

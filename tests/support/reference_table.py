"""One small table that every file format must read back identically."""

import csv
import io
import json

import pandas as pd

HEADER = ["id", "text", "cNEU", "openness", "group"]
ROWS = [
    ["007", 'I said "no", and left; the café was shut.', "y", "3.5", "a"],
    ["008", "NA", "n", "4.25", "b"],
    ["009", "Two lines,\nand it’s the second that counts", "y", "", "a"],
    ["010", "null", "", "2", "b"],
]
STRING_FRAME = pd.DataFrame(ROWS, columns=HEADER)
TYPED_FRAME = STRING_FRAME.assign(cNEU=[1, 0, 1, None], openness=[3.5, 4.25, None, 2])
EXPECTED_DOCUMENTS = [[doc_id, doc_id, text, json.dumps({"group": group})] for doc_id, text, _, _, group in ROWS]
EXPECTED_LABELS = {
    ("007", "N"): 1,
    ("008", "N"): 0,
    ("009", "N"): 1,
    ("007", "O"): 3.5,
    ("008", "O"): 4.25,
    ("010", "O"): 2,
}


def encode_rows(rows=(HEADER, *ROWS), encoding="utf-8", **dialect):
    """Return `rows` as the bytes of a delimited file."""
    stream = io.StringIO()
    csv.writer(stream, **dialect).writerows(rows)
    return stream.getvalue().encode(encoding)


def get_documents(corpus):
    return corpus.documents[["doc_id", "author_id", "text", "meta"]].to_numpy().tolist()


def get_labels_by_id(corpus):
    labels = corpus.labels[["doc_id", "trait", "value"]].dropna()
    return {(doc_id, trait): value for doc_id, trait, value in labels.itertuples(index=False)}


def assert_matches_reference(corpus):
    assert get_documents(corpus) == EXPECTED_DOCUMENTS
    assert get_labels_by_id(corpus) == EXPECTED_LABELS

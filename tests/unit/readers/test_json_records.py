"""Records are found inside wrappers, and invalid JSON is located."""

import json
from pathlib import Path

import pandas as pd
import pytest

from tests.support.corpora import TEXTS, get_column, get_metadata, read_sources, write_file

POSTS = [{"id": n, "author": "u1", "text": text} for n, text in enumerate(TEXTS[:2])]
LAYOUTS = {
    "pages": [
        {"data": POSTS[:1], "includes": {"users": [{"name": "Ann Lee"}], "tweets": [{"text": TEXTS[2]}]}},
        {"data": POSTS[1:]},
    ],
    "a listing": [{"kind": "Listing", "data": {"children": [{"kind": "t1", "data": post} for post in POSTS]}}],
    "by person": [{"user": "u1", "entries": [{"id": 0, "text": TEXTS[0]}, {"id": 1, "text": TEXTS[1]}]}],
    "with replies": [post | {"replies": [{"text": TEXTS[2]}]} for post in POSTS],
    "nested author": [
        post | {"author": {"id": "u1", "name": "Ann Lee", "about": {"at": "ann@example.org"}}} for post in POSTS
    ],
    "mentions": [post | {"mentions": [{"name": "Ann Lee"}]} for post in POSTS],
    "one object": json.dumps({"count": 2, "results": POSTS}, indent=2),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_read_json_finds_nested_records(layout):
    corpus = read_sources(write_file(LAYOUTS[layout], "posts.json"))
    assert corpus.documents[["doc_id", "author_id", "text"]].to_numpy().tolist() == [
        ["0", "u1", TEXTS[0]],
        ["1", "u1", TEXTS[1]],
    ]
    assert "Ann Lee" not in str(get_metadata(corpus))
    assert "ann@" not in str(get_metadata(corpus))


def test_read_parquet_flattens_records_as_json_does():
    pd.DataFrame(LAYOUTS["nested author"]).to_parquet("posts.parquet")
    corpus = read_sources(Path("posts.parquet"))
    assert get_column(corpus, "author_id") == ["u1", "u1"]
    assert get_metadata(corpus) == [{}, {}]

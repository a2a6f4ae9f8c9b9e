"""Speaker tags and timestamps are recognized in transcripts, and not in ordinary writing."""

import pytest

from tests.support.corpora import get_column, read_sources, write_file
from tests.support.transcripts import CLIENT_TEXT, TRANSCRIPTS


@pytest.mark.parametrize("name", TRANSCRIPTS)
def test_split_turns_removes_tags_and_timestamps(name):
    path = write_file(TRANSCRIPTS[name], name)
    documents = read_sources(path, speaker="client").documents
    assert documents[["doc_id", "author_id", "text"]].to_numpy().tolist() == [[path.stem, path.stem, CLIENT_TEXT]]


@pytest.mark.parametrize(
    "text",
    [
        "Note: this is late.\nOne thing: I tried.\nPS: sorry.",
        "Monday: rain.\nTuesday: sun.\nWednesday: rain again.",
        "08:00 Woke up\n09:00 Went out\n10:30 Coffee",
        "Good: the walk.\nBad: the rain.",
        "Subject: my week\nIt was long.",
        "A: apples\nB: bread",
        "Mother: that is what I wanted to write about.\nShe rang today.",
    ],
)
def test_split_turns_ignores_colons_in_ordinary_writing(text):
    assert get_column(read_sources(write_file(text, "diary.txt")), "text") == [text]
    assert get_column(read_sources([["text"], [text]]), "text") == [text]

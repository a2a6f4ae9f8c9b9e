"""Subtitle files are read as text, and no words are lost."""

import pytest

from hyperpersona_dgl.exceptions import InputError
from tests.support.corpora import get_column, read_sources, write_file
from tests.support.transcripts import TRANSCRIPTS

CUES = "WEBVTT\n\n00:01.000 --> 00:02.000\nI mended\nthe gate\n\n00:02.000 --> 00:03.000\nat 10:30 &amp; left.\n"
MALFORMED_FILES = {
    "a.vtt": CUES + "\nlost words\n",
    "a.srt": TRANSCRIPTS["film.srt"] + "5\n00:00:0x --> 1\nlost words\n",
}


def test_read_captions_joins_cues_without_speakers():
    assert get_column(read_sources(write_file(CUES, "vlog.vtt")), "text") == ["I mended the gate at 10:30 & left."]


@pytest.mark.parametrize("name", MALFORMED_FILES)
def test_read_captions_rejects_words_outside_cue(name):
    with pytest.raises(InputError, match=r"line \d+: this is not a cue"):
        read_sources(write_file(MALFORMED_FILES[name], name))


def read_cues(*cues):
    blocks = [f"00:{second:02}.000 --> 00:{second:02}.900\n{cue}\n\n" for second, cue in enumerate(cues)]
    return get_column(read_sources(write_file("WEBVTT\n\n" + "".join(blocks), "vlog.vtt")), "text")


def test_read_captions_stores_rolling_line_once():
    cues = [" \nI<00:00:00.100><c> swam</c>", "I swam\n ", "I swam\nagain", "again\n ", "again\nagain", "again\n "]
    assert read_cues(*cues) == ["I swam again again"]


def test_read_captions_keeps_repeated_speech():
    assert read_cues("No.", "No.", "No.") == ["No. No. No."]


def test_read_captions_keeps_literal_angle_brackets():
    assert read_cues("<i>I</i> <3 you and x > y", "if a <b and c> d") == ["I <3 you and x > y if a <b and c> d"]

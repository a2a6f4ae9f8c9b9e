"""Encodings are detected or named, and byte order marks are removed."""

import io

import pytest

from hyperpersona_dgl.exceptions import InputError, OptionError
from hyperpersona_dgl.readers.text_file import read_text_stream
from tests.support.corpora import get_column, has_note, read_sources, write_file


@pytest.mark.parametrize(
    ("encoding", "texts"),
    [
        ("mac_roman", ["It’s been a “quiet” week – we didn’t go to the café.", "I’m glad it’s over, aren’t you?"]),
        ("cp1250", ["Včera jsme dlouho uklízeli půdu a večer četli knížku.", "Ráno pršelo, takže jsem zůstal doma."]),
        ("cp1251", ["Вчера мы долго красили забор и пили чай.", "Утром шёл дождь, и я остался дома."]),
    ],
)
def test_text_file_detects_code_page(encoding, texts):
    lines = "".join(f"{number};{text}\n" for number, text in enumerate(texts * 2))
    corpus = read_sources(write_file(f"id;text\n{lines}".encode(encoding)))
    assert get_column(corpus, "text") == texts * 2
    assert has_note(corpus, "encoding= names another")


def test_text_file_removes_byte_order_marks():
    corpus = read_sources('\ufeffid,text\n1,one \ufefftwo\n\ufeff"id","text"\n2,three\n')
    assert get_column(corpus, "text") == ["one two", "three"]


def test_read_text_stream_removes_byte_order_marks():
    assert read_text_stream(io.BytesIO("\ufeffone \ufefftwo".encode()), None) == "one two"


@pytest.fixture
def cp1251_path():
    return write_file(("text\n" + "Привет\n" * 200).encode("cp1251"))


def test_text_file_uses_named_encoding(cp1251_path):
    assert get_column(read_sources(cp1251_path, encoding="cp1251"), "text") == ["Привет"] * 200


def test_text_file_rejects_wrong_encoding(cp1251_path):
    with pytest.raises(InputError, match="is not utf-8"):
        read_sources(cp1251_path, encoding="utf-8")


def test_text_file_rejects_unknown_encoding(cp1251_path):
    with pytest.raises(OptionError, match='Unknown encoding="klingon"'):
        read_sources(cp1251_path, encoding="klingon")

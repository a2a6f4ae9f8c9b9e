"""Decode a file or a byte stream into text."""

import codecs
import io
from collections.abc import Iterator
from itertools import repeat
from pathlib import Path
from typing import BinaryIO

import chardet

from hyperpersona_dgl.exceptions import InputError, OptionError
from hyperpersona_dgl.readers.compression import COMPRESSION_SUFFIXES, decompress_file
from hyperpersona_dgl.readers.limits import LIMITS, MAX_BYTES_PER_CHARACTER, MAX_TEXT_LENGTH, make_limit_error
from hyperpersona_dgl.readers.table import BYTE_ORDER_MARK
from hyperpersona_dgl.utils.messages import format_option


class TextFile:
    """An iterable over a file's lines, with their line endings unchanged. Each iteration decodes the file again.

    Parameters
    ----------
    path : Path
        The file. It is decompressed if it has one of `COMPRESSION_SUFFIXES`.
    encoding : str or None
        The file's encoding. If None, it is detected from the content.

    Attributes
    ----------
    encoding : str
        The name of the codec in use.
    detected_encoding : str
        The legacy code page that was detected, or an empty string for ASCII, UTF or an explicit `encoding`.
        Detection of a code page is statistical, so callers report it to the user.
    """

    def __init__(self, path: Path, encoding: str | None) -> None:
        self.path = path
        self.detected_encoding = ""
        self._content = decompress_file(path) if path.suffix.lower() in COMPRESSION_SUFFIXES else path.read_bytes()
        if not encoding:
            encoding = _detect_encoding(self._content, str(path))
            if not self._content.isascii() and not encoding.lower().startswith("utf"):
                self.detected_encoding = encoding
        try:
            "a".encode(encoding)  # unlike `codecs.lookup`, this rejects codecs that are not for text, such as base64
        except LookupError:
            raise OptionError(f"Unknown {format_option('encoding', encoding)}. Try utf-8, cp1252 or utf-16.") from None
        self.encoding = codecs.lookup(encoding).name

    def __iter__(self) -> Iterator[str]:
        max_length = LIMITS["characters in a line"]
        try:
            with io.TextIOWrapper(io.BytesIO(self._content), self.encoding, newline="") as stream:
                if len(self._content) <= max_length:
                    yield from map(str.removeprefix, stream, repeat(BYTE_ORDER_MARK))
                while line := stream.readline(max_length + 1):
                    if len(line) > max_length:
                        raise make_limit_error("characters in a line", str(self.path))
                    yield line.removeprefix(BYTE_ORDER_MARK)
        except UnicodeError:
            raise InputError(f"{self.path} is not {self.encoding} text. {format_encoding_hint()}") from None

    def count_lines(self) -> int:
        """Return an upper bound on the number of lines, without decoding them."""
        return 1 + max(self._content.count(b"\n"), self._content.count(b"\r"))


def read_text_stream(stream: BinaryIO, encoding: str | None) -> str:
    """Read all of `stream`, which is standard input, as one text. If `encoding` is None, detect it."""
    max_size = MAX_BYTES_PER_CHARACTER * MAX_TEXT_LENGTH
    content = stream.read(max_size + 1)
    if len(content) > max_size:
        raise make_limit_error("characters in a text", "Standard input")
    encoding = encoding or _detect_encoding(content, "Standard input")
    try:
        return content.decode(encoding).replace(BYTE_ORDER_MARK, "")
    except UnicodeError, LookupError:
        raise InputError(f"Standard input is not {encoding} text. {format_encoding_hint()}") from None


def format_encoding_hint() -> str:
    """Return the remedy for text that cannot be decoded."""
    return (
        f"Save it as UTF-8, or name its encoding, as in {format_option('encoding', 'cp1251')} or "
        f"{format_option('encoding', 'utf-16-le')}."
    )


def _detect_encoding(content: bytes, source_name: str) -> str:
    """Return the encoding of `content`, or raise an `InputError` if it is binary."""
    encoding = chardet.detect(content, max_bytes=max(len(content), 1), prefer_superset=True)["encoding"]
    if encoding is None:
        raise InputError(
            f"{source_name} does not look like plain text. If it is, give {format_option('encoding', 'utf-8')}."
        )
    return encoding

"""Decompress a file up to the size limit."""

import bz2
import gzip
import lzma
from collections.abc import Callable
from compression import zstd
from pathlib import Path
from typing import Any

from hyperpersona_dgl.readers.limits import LIMITS, check_limit

COMPRESSION_SUFFIXES = (".gz", ".bz2", ".xz", ".zst")
_MAGIC_LENGTH = 2
_OPENERS_BY_MAGIC: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZ": bz2.open,
    b"\xfd7": lzma.open,
    b"(\xb5": zstd.open,
}


def decompress_file(path: Path) -> bytes:
    """Return the content of a file, decompressed if its first bytes are those of gzip, bzip2, xz or Zstandard."""
    with path.open("rb") as stream:
        open_file = _OPENERS_BY_MAGIC.get(stream.read(_MAGIC_LENGTH), open)
    with open_file(path, "rb") as stream:
        content = stream.read(LIMITS["bytes when unpacked"] + 1)
    check_limit(len(content), "bytes when unpacked", str(path))
    return content

"""Derive ids and hashes from content, so that they are the same on every run and in every file format."""

import hashlib
import re
from collections.abc import Container, Iterable

# Part of the store format: stored ids, hashes and `meta` keys are built from these values and parsed by them.
QUESTION_META_KEY = "question"
SPEAKER_META_KEY = "speaker"
STAND_IN_AUTHOR_PREFIX = "of "  # precedes a row id that stands in for the author and equals another author's id
ORIGIN_LENGTH = 10
_TEXT_HASH_LENGTH = 32
_CELL_TERMINATOR = b"\xff"  # never occurs in UTF-8
_SUFFIX_SEPARATOR = "~"
_SUFFIX_LENGTH = 8

_GENERATED_ID_PATTERN = re.compile(rf"(?P<origin>[0-9a-f]{{{ORIGIN_LENGTH}}})-(?P<position>\d+)(?::.+)?")
_SUFFIX_PATTERN = re.compile(rf"{_SUFFIX_SEPARATOR}[0-9a-f]{{{_SUFFIX_LENGTH}}}$")
_WHITESPACE_PATTERN = re.compile(r"[ \t\n\f\r]+")


def hash_text(text: str) -> str:
    """Return the hexadecimal hash of the exact text."""
    return hashlib.sha256(text.encode()).hexdigest()[:_TEXT_HASH_LENGTH]


def hash_normalized_text(text: str) -> str:
    """Return a hash that ignores whitespace, line endings and byte-order marks, which saving a file may change.

    `storage.documents.read_sync_catalog` computes the same hash in SQL.
    """
    normalized_text = _WHITESPACE_PATTERN.sub(" ", text.replace("\ufeff", "")).strip(" ")
    return hashlib.md5(normalized_text.encode(), usedforsecurity=False).hexdigest()


def generate_row_ids(columns: Iterable[Iterable[str]], row_count: int) -> list[str]:
    """Return ids of the form ORIGIN-POSITION, where ORIGIN is a hash of `columns` and POSITION starts at 1."""
    digest = hashlib.sha256()
    for cells in columns:
        for cell in cells:
            digest.update(cell.encode().replace(b"\r\n", b"\n") + _CELL_TERMINATOR)
    origin = digest.hexdigest()[:ORIGIN_LENGTH]
    return [f"{origin}-{position}" for position in range(1, row_count + 1)]


def parse_generated_origin(identifier: str) -> str | None:
    """Return the ORIGIN of an id from `generate_row_ids`, or None for any other id."""
    match = _GENERATED_ID_PATTERN.fullmatch(identifier)
    return match["origin"] if match else None


def parse_generated_position(identifier: str) -> int | None:
    """Return the POSITION of an id from `generate_row_ids`, or None for any other id."""
    match = _GENERATED_ID_PATTERN.fullmatch(identifier)
    return int(match["position"]) if match else None


def add_id_suffix(base_id: str, text_hash: str) -> str:
    """Return the id for another text that arrives under `base_id`, such as `p01~3f9a1c2e`."""
    return f"{base_id}{_SUFFIX_SEPARATOR}{text_hash[:_SUFFIX_LENGTH]}"


def strip_id_suffix(identifier: str) -> str:
    """Return a document or row id without the suffix from `add_id_suffix`."""
    return _SUFFIX_PATTERN.sub("", identifier) if _SUFFIX_SEPARATOR in identifier else identifier


def find_unused_id(base_id: str, text_hash: str, used_ids: Container[str], *, force_suffix: bool = False) -> str:
    """Return `base_id` if it is unused, or else the first unused id with a suffix derived from `text_hash`."""
    if not force_suffix and base_id not in used_ids:
        return base_id
    while add_id_suffix(base_id, text_hash) in used_ids:
        text_hash = hash_text(text_hash)
    return add_id_suffix(base_id, text_hash)

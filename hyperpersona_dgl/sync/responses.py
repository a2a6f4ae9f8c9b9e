"""Represent stored documents and a source's documents as rows of answers, so that they can be compared."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from hyperpersona_dgl.core.digests import normalize_id, split_normalized_words
from hyperpersona_dgl.corpus.document_ids import (
    ORIGIN_LENGTH,
    QUESTION_META_KEY,
    STAND_IN_AUTHOR_PREFIX,
    hash_normalized_text,
    hash_text,
    parse_generated_origin,
    parse_generated_position,
    strip_id_suffix,
)
from hyperpersona_dgl.corpus.types import to_json

# Part of the store format: an origin, and whether a text is distinctive, decide what is hashed when it is deleted.
_FIRST_WAVE_ORIGIN = "first"  # for rows of format 0001, which recorded no origin
_LATER_WAVE_ORIGIN = "later"
TEXT_PREFIX_LENGTH = 200  # characters loaded of each stored text; the rest is fetched only when it is compared
_MIN_DISTINCTIVE_WORDS = 8  # two people may both answer "I feel fine", but seldom write the same eight words
_MIN_DISTINCTIVE_LETTERS = 60  # the equivalent for scripts without spaces between words


def is_distinctive(text: str) -> bool:
    """Return whether `text` is too long to be written twice by chance."""
    words = split_normalized_words(text[:TEXT_PREFIX_LENGTH])
    return len(words) >= _MIN_DISTINCTIVE_WORDS or sum(map(len, words)) >= _MIN_DISTINCTIVE_LETTERS


@dataclass(eq=False)
class Answer:
    """One document of a row. Instances are mutable, and compare by identity.

    Attributes
    ----------
    doc_id : str
        The document's id after the changes planned so far.
    question : str or None
        The name of its text column. Format 0001 recorded it only for rows with several answers.
    normalized_text_hash, text_hash : str
        The results of `hash_normalized_text` and `hash_text` for the full text.
    text : str
        The full text if `has_full_text`, otherwise its first `TEXT_PREFIX_LENGTH` characters.
    meta_json : str
        The row's other columns, as a JSON object of strings.
    labels : dict of str to float
        The value of each trait. In an incoming answer, NaN stands for an empty cell.
    stored_doc_id : str or None
        The document's current id in the store, or None if it is not stored.
    """

    doc_id: str
    question: str | None
    normalized_text_hash: str
    text_hash: str
    text: str
    has_full_text: bool
    meta_json: str
    labels: dict[str, float]
    stored_doc_id: str | None = None

    @cached_property
    def meta(self) -> dict[str, str]:
        """The parsed `meta_json`. Change it with `set_meta`."""
        return dict(json.loads(self.meta_json))

    def set_meta(self, meta: dict[str, str]) -> None:
        """Replace `meta` and `meta_json`. An equal mapping in another order leaves both unchanged."""
        if meta != self.meta:
            self.meta = meta
            self.meta_json = to_json(meta)

    def copy_text_from(self, other: Answer) -> None:
        """Replace the text and its hashes with those of `other`."""
        self.text = other.text
        self.text_hash = other.text_hash
        self.normalized_text_hash = other.normalized_text_hash
        self.has_full_text = other.has_full_text


@dataclass(eq=False)
class ResponseRow:
    """The answers that one person gave on one occasion. Instances are mutable, and compare by identity.

    Attributes
    ----------
    has_named_author : bool
        Whether a source named the author. If not, `author_id` is derived from `row_id`.
    origin : str
        A hash of the table in which the row first arrived. Rows appended to that table later share it.
    position : int
        The row's position in that table, from 1.
    """

    row_id: str
    author_id: str
    has_named_author: bool
    origin: str
    position: int
    answers: list[Answer]

    @property
    def base_id(self) -> str:
        """The id as the source has it, which the waves of one participant may share."""
        return strip_id_suffix(self.row_id)

    @property
    def is_later_wave(self) -> bool:
        """Whether the row was stored under an id that was already in use."""
        return self.base_id != self.row_id

    @property
    def has_source_id(self) -> bool:
        """Whether the id comes from a source, and was not generated."""
        return parse_generated_origin(self.base_id) is None

    @property
    def person_key(self) -> str | None:
        """The normalized author id, or None if the source has neither authors nor ids."""
        return None if parse_generated_origin(self.author_id) else normalize_id(self.author_id)

    @property
    def has_row_specific_id(self) -> bool:
        """Whether the source's id identifies this row, and not only its author."""
        return self.has_source_id and normalize_id(self.base_id) != self.person_key


def build_stored_rows(documents: pd.DataFrame, labels: pd.DataFrame) -> list[ResponseRow]:
    """Group stored documents into rows.

    Parameters
    ----------
    documents : DataFrame
        The result of `storage.documents.read_sync_catalog`.
    labels : DataFrame
        The columns doc_id, trait and value. It may be empty.
    """
    labels_by_document = _group_labels_by_document(labels)
    rows: dict[str, ResponseRow] = {}
    row_counts_by_origin: Counter[str] = Counter()
    columns = ["doc_id", "row_id", "author_id", "origin", "question", "wording", "text_hash", "opening", "meta"]
    records = _iter_records(documents, columns)
    for doc_id, row_id, author_id, stored_origin, question, normalized_hash, text_hash, prefix, meta_json in records:
        if row_id not in rows:
            origin = stored_origin or _infer_origin(row_id)
            row_counts_by_origin[origin] += 1
            position = parse_generated_position(row_id) or row_counts_by_origin[origin]
            base_id = strip_id_suffix(row_id)
            has_named_author = author_id not in (base_id, STAND_IN_AUTHOR_PREFIX + base_id)
            rows[row_id] = ResponseRow(row_id, author_id, has_named_author, origin, position, answers=[])
        answer = Answer(
            doc_id=doc_id,
            question=question,
            normalized_text_hash=normalized_hash,
            text_hash=text_hash,
            text=prefix,
            has_full_text=False,
            meta_json=meta_json,
            labels=labels_by_document.get(doc_id, {}),
            stored_doc_id=doc_id,
        )
        rows[row_id].answers.append(answer)
    return list(rows.values())


def _infer_origin(row_id: str) -> str:
    """Return the origin of a row that was stored without one."""
    if generated_origin := parse_generated_origin(row_id):
        return generated_origin
    return _FIRST_WAVE_ORIGIN if strip_id_suffix(row_id) == row_id else _LATER_WAVE_ORIGIN


def iter_incoming_tables(documents: pd.DataFrame, labels: pd.DataFrame) -> Iterator[list[ResponseRow]]:
    """Yield the rows of each source, given the `documents` and `labels` of a `Corpus`."""
    labels_by_document = _group_labels_by_document(labels)
    for _, source_documents in documents.groupby("source", sort=False):
        rows = _build_incoming_rows(source_documents, labels_by_document)
        origin = _compute_origin(rows, has_source_ids=bool(source_documents["id_given"].any()))
        for row in rows:
            row.origin = origin
        yield rows


def _build_incoming_rows(documents: pd.DataFrame, labels_by_document: dict[str, dict[str, float]]) -> list[ResponseRow]:
    """Group one source's documents into rows, whose origin is not yet set."""
    rows: dict[str, ResponseRow] = {}
    records = _iter_records(documents, ["doc_id", "row_id", "author_id", "author_given", "question", "text", "meta"])
    for corpus_doc_id, row_id, author_id, has_named_author, question, text, meta_json in records:
        if row_id not in rows:
            position = len(rows) + 1
            rows[row_id] = ResponseRow(row_id, author_id, has_named_author, "", position, answers=[])
        # The corpus adds a suffix to an id that an earlier source used. Reconciling assigns suffixes afresh.
        doc_id = f"{row_id}:{question}" if corpus_doc_id.startswith(f"{row_id}:") else row_id
        answer = Answer(
            doc_id=doc_id,
            question=question,
            normalized_text_hash=hash_normalized_text(text),
            text_hash=hash_text(text),
            text=text,
            has_full_text=True,
            meta_json=meta_json,
            labels=labels_by_document.get(corpus_doc_id, {}),
        )
        # A long-format table names each row's question in a column. The substring test avoids most JSON parsing.
        if QUESTION_META_KEY in meta_json:
            answer.question = answer.meta.get(QUESTION_META_KEY) or question
        rows[row_id].answers.append(answer)
    return list(rows.values())


def _compute_origin(rows: Sequence[ResponseRow], *, has_source_ids: bool) -> str:
    """Return the hash that identifies the table of `rows`."""
    generated_origin = None if has_source_ids else parse_generated_origin(rows[0].row_id)
    if generated_origin:
        return generated_origin
    content = " ".join(row.row_id + answer.normalized_text_hash for row in rows for answer in row.answers)
    return hash_text(content)[:ORIGIN_LENGTH]


def _iter_records(table: pd.DataFrame, columns: Sequence[str]) -> Iterator[tuple[Any, ...]]:
    """Yield a tuple of `columns` for each row. An empty table need not have the columns."""
    if table.empty:
        return iter(())
    return zip(*(table[column].tolist() for column in columns), strict=True)


def _group_labels_by_document(labels: pd.DataFrame) -> dict[str, dict[str, float]]:
    labels_by_document: dict[str, dict[str, float]] = defaultdict(dict)
    for doc_id, trait, value in _iter_records(labels, ["doc_id", "trait", "value"]):
        labels_by_document[doc_id][trait] = value
    return labels_by_document

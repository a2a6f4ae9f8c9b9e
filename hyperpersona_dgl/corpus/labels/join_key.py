"""Select the column of a label file that identifies documents, authors or responses."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import pandas as pd

from hyperpersona_dgl.core.digests import normalize_id
from hyperpersona_dgl.corpus.columns.pii import detect_pii_kind, make_pseudonym
from hyperpersona_dgl.exceptions import InputError
from hyperpersona_dgl.options.reading import ReadOptions
from hyperpersona_dgl.readers.column_names import DOCUMENT_ID_NAMES, ID_COLUMN_NAMES, normalize_name, rank_person_column
from hyperpersona_dgl.readers.table import Table
from hyperpersona_dgl.utils.formatting import format_list, quote_value
from hyperpersona_dgl.utils.messages import format_option

type DocumentIndex = dict[str, list[str]]  # the doc_ids that each id refers to

_ID_KINDS = ("document", "author", "response")  # a response is one source row with several answers
_WAVE_SUFFIX = re.compile(r"~[0-9a-f]{8}(?=:|$)")  # added to the id of a second text under the same id
_FILE_SUFFIX = re.compile(r"\.(txt|md|docx|vtt|srt|cha)$", re.IGNORECASE)
# A word that a file's name adds to a participant's id, as in 301_TRANSCRIPT.
_TRANSCRIPT_AFFIX = re.compile(r"^(transcript|interview)[ _-]?|[ _-]?(transcript(ion)?|interview|chat)$", re.IGNORECASE)


class JoinKey(NamedTuple):
    """A column of a label file, matched against one kind of id.

    Attributes
    ----------
    column : str
        The column's name.
    id_kind : {"document", "author", "response"}
        What its values identify.
    ids : list of str
        Each row's id. One that matched is spelled as in `document_index`.
    document_index : DocumentIndex
        Every id of that kind, with its documents.
    match_count : int
        The number of distinct `ids` that are in `document_index`.
    """

    column: str
    id_kind: str
    ids: list[str]
    document_index: DocumentIndex
    match_count: int


def select_join_key(
    table: Table, label_columns: set[str], documents: pd.DataFrame, options: ReadOptions, salt: str
) -> JoinKey:
    """Return the column and kind of id with the most matches. A name or option that implies a kind takes priority.

    Raises
    ------
    InputError
        If no id matches, or if a column matches documents and authors equally well with different results.
    """
    candidates = _find_id_columns(table, options, label_columns)
    has_wave_ids = any(_WAVE_SUFFIX.search(cell) for column in candidates for cell in table.columns[column])
    indexes = _build_indexes(documents, has_wave_ids)
    keys = []
    for column, implied_kind in candidates.items():
        keys_by_kind = {kind: _match_column(table, column, kind, index, salt) for kind, index in indexes.items()}
        if implied_kind and keys_by_kind[implied_kind].match_count:
            keys.append(keys_by_kind[implied_kind])
        else:
            _check_unambiguous_kind(table, keys_by_kind["document"], keys_by_kind["author"])
            keys.extend(keys_by_kind.values())
    best_key = max(keys, key=lambda key: key.match_count)
    if not best_key.match_count:
        raise _make_no_match_error(table, best_key, indexes)
    return best_key


def _find_id_columns(table: Table, options: ReadOptions, label_columns: set[str]) -> dict[str, str | None]:
    """Return the columns that may hold ids, each with the kind of id that an option or its name implies."""
    requested_columns: dict[str, str | None] = {}
    for id_kind, name in {"document": options.id_column, "author": options.author_column}.items():
        column = table.find_column(name) if name else None
        if column:
            requested_columns[column] = id_kind
    if requested_columns:
        return requested_columns

    other_columns = [column for column in table.columns if column not in label_columns]
    columns = table.find_columns(ID_COLUMN_NAMES) + [column for column in other_columns if rank_person_column(column)]
    if not columns:
        columns = [column for column in other_columns if normalize_name(column).endswith("id")] or other_columns[:1]
    if not columns:
        raise InputError(f"{table.name} has no column of ids. Add one named doc_id or author_id.")
    columns += [column for column in other_columns if detect_pii_kind(table, column) in ("contact", "name")]
    return {column: _infer_id_kind(column) for column in columns}


def _infer_id_kind(column: str) -> str | None:
    """Return the kind of id that a column's name implies, if any."""
    if rank_person_column(column):
        return "author"
    return "document" if normalize_name(column) in DOCUMENT_ID_NAMES else None


def _build_indexes(documents: pd.DataFrame, has_wave_ids: bool) -> dict[str, DocumentIndex]:
    """Index `documents` by each kind of id.

    An id refers to every wave that was ingested under it, unless the label file's own ids have wave suffixes.
    """
    indexes: dict[str, DocumentIndex] = {kind: defaultdict(list) for kind in _ID_KINDS}
    row_ids = documents["row_id"] if "row_id" in documents else documents["doc_id"].str.partition(":")[0]
    for doc_id, author_id, row_id in zip(documents["doc_id"], documents["author_id"], row_ids, strict=True):
        document_key = doc_id
        response_key = row_id
        if not has_wave_ids and "~" in doc_id + row_id:
            document_key = _WAVE_SUFFIX.sub("", doc_id)
            response_key = _WAVE_SUFFIX.sub("", row_id)
        indexes["document"][document_key].append(doc_id)
        indexes["author"][author_id].append(doc_id)
        if response_key != document_key:
            indexes["response"][response_key].append(doc_id)
    return {kind: dict(index) for kind, index in indexes.items()}


def _match_column(table: Table, column: str, id_kind: str, index: DocumentIndex, salt: str) -> JoinKey:
    """Match each cell to an id in `index`: exactly, or else normalized, without a file suffix, or as a pseudonym."""
    cells = table.get_stripped_cells(column)
    unmatched_cells = set(cells) - index.keys()
    ids_by_cell = {}
    if index and unmatched_cells:
        ids_by_normalized_id = _index_by_stem(index) | {normalize_id(indexed_id): indexed_id for indexed_id in index}
        for cell in unmatched_cells:
            for variant in (normalize_id(cell), normalize_id(_FILE_SUFFIX.sub("", cell)), make_pseudonym(cell, salt)):
                if variant in ids_by_normalized_id:
                    ids_by_cell[cell] = ids_by_normalized_id[variant]
                    break
    ids = [ids_by_cell.get(cell, cell) for cell in cells]
    return JoinKey(column, id_kind, ids, index, match_count=len(index.keys() & set(ids)))


def _index_by_stem(ids: Iterable[str]) -> dict[str, str]:
    """Return each id by its normalized form without a word such as "transcript", if no other id has that form."""
    ids_by_stem = defaultdict(list)
    for indexed_id in ids:
        ids_by_stem[normalize_id(_TRANSCRIPT_AFFIX.sub("", indexed_id))].append(indexed_id)
    return {stem: stem_ids[0] for stem, stem_ids in ids_by_stem.items() if stem and len(stem_ids) == 1}


def _check_unambiguous_kind(table: Table, document_key: JoinKey, author_key: JoinKey) -> None:
    """Raise an `InputError` if both keys match equally often but disagree, as when both are numbered from 1."""
    if document_key.match_count != author_key.match_count:
        return
    for join_id in document_key.ids:
        doc_ids = set(document_key.document_index.get(join_id, ()))
        authored_doc_ids = set(author_key.document_index.get(join_id, ()))
        if doc_ids and authored_doc_ids and not doc_ids <= authored_doc_ids:
            raise InputError(
                f"{table.name}: {document_key.column} {quote_value(join_id)} could be a document or an author. "
                "Rename that column doc_id or author_id."
            )


def _make_no_match_error(table: Table, key: JoinKey, indexes: dict[str, DocumentIndex]) -> InputError:
    """Return the error for a column with no matches. If two ids nearly match, it cites them."""
    indexed_ids = dict.fromkeys([*indexes["author"], *indexes["document"]])
    ids_by_simplified_id = {_simplify_id(indexed_id): indexed_id for indexed_id in indexed_ids}
    remedy = f"Name the column that holds them with {format_option('id_column')} or {format_option('author_column')}."
    for join_id in filter(None, key.ids):
        similar_id = ids_by_simplified_id.get(_simplify_id(join_id))
        if similar_id is not None:
            remedy = (
                f"{quote_value(join_id)} and {quote_value(similar_id)} differ in leading zeros or punctuation; "
                "write them the same way."
            )
            break
    return InputError(
        f"{table.name}: no value of {key.column} ({format_list(key.ids, 3)}) is the id of a document or an "
        f"author ({format_list(indexed_ids, 3)}). {remedy}"
    )


def _simplify_id(value: str) -> str:
    return normalize_name(value).lstrip("0")

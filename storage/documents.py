"""Write documents with their sentences and words, and read them and their labels back."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from sqlalchemy import select

from hyperpersona_dgl.core.outcomes import Outcome, Outcomes
from hyperpersona_dgl.core.traits import sort_traits
from hyperpersona_dgl.encoded import Documents, Encoded, Sentences, Words
from hyperpersona_dgl.exceptions import OptionError, StoreError
from hyperpersona_dgl.storage import tables
from hyperpersona_dgl.storage.changes import delete_pooled_predictions, register_ids
from hyperpersona_dgl.storage.columnar import NODE_INDEX_BITS, Columns, convert_to_vector_column, select_rows, take_rows
from hyperpersona_dgl.storage.connection import Session
from hyperpersona_dgl.storage.settings import DOCUMENT_COUNTER_KEY, allocate_ids
from hyperpersona_dgl.storage.store import Store
from hyperpersona_dgl.utils.arrays import Array, get_segment_ids, get_segment_positions, split_by_budget

_CATALOG_COLUMNS = "doc_key, doc_id, author_id, text_hash, n_sentences, n_words, n_tokens, row_id, question"
_NODE_COLUMNS = "node_key, start_char, end_char, weight"
# The SQL equivalent of `hash_normalized_text`. Character 65279 is the byte-order mark.
_NORMALIZED_TEXT_HASH = r"md5(trim(regexp_replace(replace(text, chr(65279), ''), '\s+', ' ', 'g'), ' '))"
# The table and the columns that `iter_vector_tables` reads at each level.
_VECTOR_SOURCES = {
    "doc": ("_documents", "doc_key as node_key, doc_id, vector"),
    "sent": ("_sentences", "node_key, doc_id, sentence_no, text, vector"),
    "word": ("_words", "node_key, doc_id, sentence_no, word_no, text, scale, codes"),
}
_MAX_VECTORS_PER_TABLE = 20_000  # 80 MB for the widest encoder


def append_documents(session: Session, table: pd.DataFrame, encoded: Encoded) -> None:
    """Add documents. `table` has a column for each column of `_documents` that does not come from `encoded`."""
    docs = encoded.docs
    doc_keys = allocate_ids(session, DOCUMENT_COUNTER_KEY, len(table)) + np.arange(len(table))
    source_columns = {name: pa.array(table[name], pa.string()) for name in table.columns}
    encoder_columns = {
        "doc_key": doc_keys,
        "n_sentences": docs.n_sentences,
        "n_words": docs.n_words,
        "n_tokens": docs.n_tokens,
        "vector": convert_to_vector_column(docs.vectors),
    }
    session.insert_rows("_documents", source_columns | encoder_columns)
    delete_pooled_predictions(session, table["doc_id"])

    sents = encoded.sents
    sentence_numbers = get_segment_positions(docs.n_sentences)
    sentence_columns = _build_node_columns(table, doc_keys, docs.n_sentences, sents) | {
        "sentence_no": sentence_numbers,
        "n_words": sents.n_words,
        "n_tokens": sents.n_tokens,
        "vector": convert_to_vector_column(sents.vectors),
    }
    session.insert_rows("_sentences", sentence_columns)

    if encoded.words is not None:
        word_columns = _build_node_columns(table, doc_keys, docs.n_words, encoded.words) | {
            "sentence_no": np.repeat(sentence_numbers, sents.n_words),
            "word_no": get_segment_positions(sents.n_words),
            "scale": encoded.words.scales,
            "codes": convert_to_vector_column(encoded.words.codes),
        }
        session.insert_rows("_words", word_columns)


def _build_node_columns(
    table: pd.DataFrame, doc_keys: Array, node_counts: Array, nodes: Sentences | Words
) -> dict[str, Any]:
    """Return the columns that `_sentences` and `_words` share. `node_counts` has each document's number of nodes."""
    document_indices = get_segment_ids(node_counts)
    texts = table["text"].tolist()
    starts, ends = nodes.spans.T
    spans = zip(document_indices.tolist(), starts.tolist(), ends.tolist(), strict=True)
    return {
        "node_key": (doc_keys[document_indices] << NODE_INDEX_BITS) + get_segment_positions(node_counts),
        "doc_key": doc_keys[document_indices],
        "doc_id": pa.array(table["doc_id"], pa.string()).take(document_indices),
        "text": pa.array([texts[index][start:end] for index, start, end in spans], pa.string()),
        "start_char": starts,
        "end_char": ends,
        "weight": nodes.weights,
    }


def read_catalog(store: Store, *extra_columns: str) -> pd.DataFrame:
    """Return one row per document, in storage order.

    Parameters
    ----------
    store : Store
        The store to read.
    *extra_columns : str
        SQL expressions over `_documents` to add, such as "text".

    Returns
    -------
    DataFrame
        The columns doc_key, doc_id, author_id, text_hash, n_sentences, n_words, n_tokens, row_id and question. The
        answers in one row of a file share a `row_id`. `question` is the text's source column, if that was recorded.
    """
    column_list = ", ".join([_CATALOG_COLUMNS, *extra_columns])
    with store.open() as session:
        return session.fetch_dataframe(f"select {column_list} from _documents order by doc_key")


def read_sync_catalog(store: Store, prefix_length: int) -> pd.DataFrame:
    """Return the catalog with the columns that an ingest compares.

    These are `origin`, `meta`, `opening` (the first `prefix_length` characters of the text) and `wording` (a hash of
    the text that ignores spacing and byte-order marks).
    """
    return read_catalog(
        store,
        "origin",
        "meta::varchar as meta",
        f"left(text, {int(prefix_length)}) as opening",
        f"{_NORMALIZED_TEXT_HASH} as wording",
    )


def read_catalog_and_metadata(store: Store) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the catalog and, with the same index, the other columns of the user's files."""
    catalog = read_catalog(store, "meta::varchar as meta")
    records = json.loads(f"[{','.join(catalog.pop('meta'))}]")
    return catalog, pd.DataFrame(records, index=catalog.index, dtype=object)


def read_document_row(store: Store, doc_id: str) -> dict[str, Any]:
    """Return a document's row of `_documents`, or raise `OptionError` if there is none."""
    with store.open() as session:
        doc_key = session.execute("select doc_key from _documents where doc_id = ?", str(doc_id)).scalar()
        if doc_key is not None:  # the key has an index, so only one vector is read
            return session.fetch_rows(f"from _documents where doc_key = {doc_key}")[0]
    raise OptionError(f'The store has no document "{doc_id}". `hp sql "select doc_id from documents"` lists them.')


def read_texts(store: Store, doc_keys: Array) -> list[str]:
    """Return the documents' texts, in the order of `doc_keys`."""
    with store.open() as session:
        return list(_select_documents(session, "text", doc_keys)["text"])


def read_texts_by_id(store: Store, doc_ids: Sequence[str]) -> dict[str, str]:
    """Return the text of each of these documents that is stored."""
    with store.open() as session:
        requested_ids = register_ids(session, "requested_ids", doc_ids)
        return dict(session.execute(f"select doc_id, text from _documents where doc_id in {requested_ids}").all())


def read_tombstones(store: Store) -> list[int]:
    """Return the salted digests of the deleted authors and texts."""
    with store.open() as session:
        return list(session.connection.execute(select(tables.tombstones)).scalars())


def read_precision(store: Store) -> str:
    """Return the precision for new text: "fp32" if all stored vectors have it, and otherwise "auto"."""
    with store.open() as session:
        is_exact = session.execute("select bool_and(precision = 'fp32') from _documents").scalar()
    return "fp32" if is_exact else "auto"


def read_labels(store: Store) -> pd.DataFrame:
    """Return all labels, with the columns doc_id, trait and value."""
    with store.open() as session:
        return session.fetch_dataframe("select doc_id, trait, value from _labels")


def read_traits(store: Store) -> pd.DataFrame:
    """Return the traits that have labels, with the columns trait, kind, classes, low, high and reversal."""
    has_labels = tables.traits.c.trait.in_(select(tables.labels.c.trait))
    with store.open() as session:
        result = session.connection.execute(select(tables.traits).where(has_labels))
        return pd.DataFrame(result.all(), columns=list(result.keys()), dtype=object)


def read_outcomes(store: Store) -> Outcomes:
    """Return the traits that have labels, in canonical order. Only a continuous one has its stated scale."""
    outcomes = {}
    for row in read_traits(store).to_dict("records"):
        low, high = (row["low"], row["high"]) if row["kind"] == "continuous" else (None, None)
        classes = tuple(row["classes"] or ())
        outcomes[row["trait"]] = Outcome(row["trait"], row["kind"], classes, low, high, label_group=row["label_group"])
    return Outcomes(tuple(outcomes[trait] for trait in sort_traits(outcomes)))


def read_document_vectors(store: Store, doc_keys: Array) -> Documents:
    """Return the document level alone, in the order of `doc_keys`."""
    with store.open() as session:
        return _select_document_level(session, doc_keys)


def read_encoded(store: Store, doc_keys: Array, *, words: bool) -> Encoded:
    """Return the documents in the order of `doc_keys`, with their sentences and, if `words`, their words."""
    unique_keys, inverse_indices = np.unique(doc_keys, return_inverse=True)
    with store.open() as session:
        encoded = Encoded(
            _select_document_level(session, unique_keys),
            _select_sentence_level(session, unique_keys),
            _select_word_level(session, unique_keys) if words else None,
        )
    return encoded if np.array_equal(unique_keys, doc_keys) else encoded.take(inverse_indices)


def read_encoded_document(store: Store, doc_id: str, *, words: bool) -> tuple[dict[str, Any], Encoded]:
    """Return one document's row of `_documents`, and its vectors."""
    row = read_document_row(store, doc_id)
    return row, read_encoded(store, np.array([row["doc_key"]]), words=words)


def iter_vector_tables(store: Store, level: str, doc_keys: Array, node_counts: Array) -> Iterator[pd.DataFrame]:
    """Yield the positions, texts and vectors of one level in batches. `node_counts` has each document's row count."""
    table_name, column_list = _VECTOR_SOURCES[level]
    for batch in split_by_budget(node_counts, _MAX_VECTORS_PER_TABLE):
        with store.open() as session:
            columns = select_rows(session, column_list, table_name, doc_keys[batch])
        del columns["node_key"]
        vectors = columns.pop("codes") * columns.pop("scale")[:, None] if level == "word" else columns.pop("vector")
        yield pd.DataFrame(columns | {"vector": list(vectors)})


def count_authors_by_text(store: Store, level: str, texts: Sequence[str]) -> list[int]:
    """Count the authors who wrote each of these words or sentences, ignoring letter case. The minimum is 1."""
    table_name = "_words" if level == "word" else "_sentences"
    with store.open() as session:
        session.register_table("requested", {"text": list(dict.fromkeys(texts))})
        rows = session.execute(
            "select requested.text, count(distinct author_id) from requested "
            f"join {table_name} node on lower(node.text) = lower(requested.text) "
            "join _documents using (doc_key) group by 1"
        )
        author_counts = dict(rows.all())
    return [author_counts.get(text, 1) for text in texts]


def _select_documents(session: Session, column_list: str, doc_keys: Array) -> Columns:
    """Return one row of `_documents` for each of `doc_keys`, which may be unordered and repeat."""
    unique_keys, inverse_indices = np.unique(doc_keys, return_inverse=True)
    columns = select_rows(session, f"doc_key, {column_list}", "_documents", unique_keys)
    if len(columns["doc_key"]) < len(unique_keys):
        raise StoreError("Another command changed the store while this one read it. Run this one again.")
    return columns if np.array_equal(unique_keys, doc_keys) else take_rows(columns, inverse_indices)


def _select_document_level(session: Session, doc_keys: Array) -> Documents:
    columns = _select_documents(session, "vector, n_sentences, n_words, n_tokens", doc_keys)
    return Documents(columns["vector"], columns["n_sentences"], columns["n_words"], columns["n_tokens"])


def _select_sentence_level(session: Session, doc_keys: Array) -> Sentences:
    columns = select_rows(session, f"{_NODE_COLUMNS}, n_words, n_tokens, vector", "_sentences", doc_keys)
    spans = _stack_spans(columns)
    return Sentences(columns["vector"], spans, columns["n_words"], columns["n_tokens"], columns["weight"])


def _select_word_level(session: Session, doc_keys: Array) -> Words:
    columns = select_rows(session, f"{_NODE_COLUMNS}, scale, codes", "_words", doc_keys)
    return Words(columns["codes"], columns["scale"], _stack_spans(columns), columns["weight"])


def _stack_spans(columns: Columns) -> Array:
    return np.column_stack([columns["start_char"], columns["end_char"]])

"""Read texts that are scored without being stored."""

import logging
from collections.abc import Sequence

import pandas as pd

from hyperpersona_dgl.corpus.columns.pseudonyms import AuthorIdResolver
from hyperpersona_dgl.corpus.loader import read_corpus
from hyperpersona_dgl.corpus.types import Corpus
from hyperpersona_dgl.exceptions import InputError
from hyperpersona_dgl.inference.leakage import HAS_AUTHOR_ID_COLUMN, add_other_author_ids
from hyperpersona_dgl.options.common import Source
from hyperpersona_dgl.options.reading import ReadOptions
from hyperpersona_dgl.readers.limits import validate_text
from hyperpersona_dgl.storage.store import Store

logger = logging.getLogger(__name__)


def read_scoring_corpus(
    store: Store, sources: Sequence[Source], options: ReadOptions, *, with_labels: bool = False
) -> Corpus:
    """Read files or DataFrames, and add the optional columns of the leakage check to the documents.

    An id identifies a person unless it is a bare number from a column that names no author, since such a number is as
    likely to count rows.
    """
    salt = store.read_settings().salt if store.exists() else ""
    resolver = AuthorIdResolver(salt, stored_author_ids=())
    corpus = read_corpus(sources, options, for_scoring=not with_labels, author_resolver=resolver)
    for note in corpus.notes:
        logger.info(note)
    has_author_id = corpus.documents["author_given"] | ~corpus.documents["author_id"].str.isdecimal()
    corpus.documents = add_other_author_ids(corpus.documents, resolver.id_forms).assign(
        **{HAS_AUTHOR_ID_COLUMN: has_author_id}
    )
    return corpus


def make_text_documents(texts: str | Sequence[str]) -> pd.DataFrame:
    """Return one or more texts as documents, each with its own author. A missing value becomes an empty text."""
    if isinstance(texts, str):
        texts = [texts]
    texts = ["" if pd.isna(text) else text for text in texts]
    if not texts or not all(isinstance(text, str) for text in texts):
        raise InputError("Give a text, a list of one or more texts, a DataFrame or a Path.")
    doc_ids = [f"text-{number}" for number in range(1, len(texts) + 1)]
    for doc_id, text in zip(doc_ids, texts, strict=True):
        validate_text(text, doc_id)
    id_columns = dict.fromkeys(("doc_id", "row_id", "author_id"), doc_ids)
    return pd.DataFrame({**id_columns, "text": texts, "question": None, HAS_AUTHOR_ID_COLUMN: False})

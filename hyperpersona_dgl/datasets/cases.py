"""Group documents into cases, each of which gets one score: a document, the answers of a row, or an author's texts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Literal

import numpy as np
import pandas as pd

from hyperpersona_dgl.encoded import Documents, Encoded
from hyperpersona_dgl.model.interface import Batch
from hyperpersona_dgl.storage import documents
from hyperpersona_dgl.storage.store import Store
from hyperpersona_dgl.utils.arrays import (
    Array,
    get_segment_ids,
    get_segment_rows,
    get_segment_starts,
    split_by_budget,
    sum_segments,
)

AggregationLevel = Literal["doc", "row", "author"]
# From smallest to largest. A catalog has each level's id in the column f"{level}_id".
AGGREGATION_LEVELS: tuple[AggregationLevel, ...] = ("doc", "row", "author")
_MAX_BLOCK_BYTES = 128 << 20  # bounds the memory of one read from the store
_FLOAT_BYTES = 4  # document and sentence vectors are float32
_WORD_OVERHEAD_BYTES = 24  # a word's scale, span and weight, beside its 8-bit vector


@dataclass(frozen=True)
class Cases:
    """A sequence of cases.

    Attributes
    ----------
    documents : DataFrame
        One catalog row for each document, ordered by case.
    sizes : array [cases]
        The number of documents in each case.
    """

    documents: pd.DataFrame
    sizes: Array

    @classmethod
    def from_groups(cls, table: pd.DataFrame, column: str) -> Cases:
        """Make one case for each value of `column`, in order of first appearance."""
        case_indices = pd.factorize(table[column])[0]
        order = np.argsort(case_indices, kind="stable")
        return cls(table.iloc[order].reset_index(drop=True), np.bincount(case_indices))

    @classmethod
    def concatenate(cls, parts: Sequence[Cases]) -> Cases:
        """Join several sequences of cases into one."""
        return cls(pd.concat([part.documents for part in parts]), np.concatenate([part.sizes for part in parts]))

    def __len__(self) -> int:
        return len(self.sizes)

    def get_first_values(self, column: str) -> Array:
        """Return the value [cases] of `column` in each case's first document."""
        return self.documents[column].to_numpy()[get_segment_starts(self.sizes)]

    def sum_column(self, column: str) -> Array:
        """Return the sum [cases] of an integer or boolean `column` over each case's documents."""
        return sum_segments(self.documents[column].to_numpy(np.int64), self.sizes)

    def take(self, indices: Array) -> Cases:
        """Return the cases at `indices`."""
        return Cases(self.documents.iloc[get_segment_rows(self.sizes, indices)], self.sizes[indices])

    def drop_questions(self, questions: Sequence[str]) -> tuple[Cases, Array]:
        """Remove the answers to `questions` from each case that has any other document.

        Returns
        -------
        cases : Cases
        has_no_other_answer : bool array [cases]
            The cases that would have become empty, and so are unchanged.
        """
        keep_mask = ~self.documents["question"].isin(questions).to_numpy()
        has_no_other_answer = sum_segments(keep_mask.astype(int), self.sizes) == 0
        keep_mask |= has_no_other_answer[get_segment_ids(self.sizes)]
        sizes = sum_segments(keep_mask.astype(int), self.sizes)
        return Cases(self.documents[keep_mask], sizes), has_no_other_answer

    def join_documents(self) -> Cases:
        """Return each case as a single document, which is not yet encoded."""
        return Cases(pd.DataFrame({"text": self.join_texts(), "question": None}), np.ones(len(self), int))

    def join_texts(self) -> list[str]:
        """Return each case's text: its documents, separated by a blank line."""
        texts = iter(self.documents["text"].tolist())
        return ["\n\n".join(islice(texts, size)) for size in self.sizes.tolist()]

    def estimate_bytes(self, width: int, *, words: bool) -> Array:
        """Estimate each case's size in memory [cases], with its word vectors if `words` is true."""
        byte_counts = _FLOAT_BYTES * width * (self.sum_column("n_sentences") + 1)
        if words:
            byte_counts += (width + _WORD_OVERHEAD_BYTES) * self.sum_column("n_words")
        return byte_counts

    def iter_blocks(self, width: int, *, words: bool) -> Iterator[Array]:
        """Yield consecutive case indices, in blocks that fit one read from the store."""
        for block in split_by_budget(self.estimate_bytes(width, words=words), _MAX_BLOCK_BYTES):
            yield np.arange(block.start, block.stop)

    def make_batch(self, vectors: Documents | Encoded) -> Batch:
        """Return a model's input, from the documents' own vectors or from the vectors of all their levels."""
        if isinstance(vectors, Encoded):
            return replace(self.make_batch(vectors.docs), encoded=vectors.pool(self.sizes))
        return Batch(self.join_texts(), vectors, self.documents["question"].to_numpy(object), self.sizes)

    def read_vectors(self, store: Store) -> Documents:
        """Read one vector for each document."""
        return documents.read_document_vectors(store, self.documents["doc_key"].to_numpy())

    def read_encoded(self, store: Store, *, words: bool) -> Encoded:
        """Read the vectors of the documents and their sentences, and of their words if `words` is true."""
        return documents.read_encoded(store, self.documents["doc_key"].to_numpy(), words=words)

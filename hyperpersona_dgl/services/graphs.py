"""Load stored documents as graph objects, for use in other code."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch

from hyperpersona_dgl.core.traits import TraitSelection
from hyperpersona_dgl.datasets.training_data import load_labeled_units, resolve_store_levels
from hyperpersona_dgl.graph.heterograph import build_heterograph
from hyperpersona_dgl.graph.hypergraph import build_hypergraph
from hyperpersona_dgl.storage import documents
from hyperpersona_dgl.storage.store import Store
from hyperpersona_dgl.utils.arrays import Array

type LabeledGraph = tuple[Any, torch.Tensor]


def load_heterograph(store: Store, doc_id: str, levels: str | Sequence[str] | None) -> Any:
    """Return a document's DGL heterograph. `levels` defaults to all that the store holds."""
    node_levels = resolve_store_levels(store, levels)
    _, encoded = documents.read_encoded_document(store, doc_id, words="word" in node_levels)
    return build_heterograph(encoded, node_levels)


def load_hypergraph(store: Store, doc_id: str) -> Any:
    """Return a document's HyperNetX hypergraph."""
    store.require_level("word")
    document, encoded = documents.read_encoded_document(store, doc_id, words=True)
    return build_hypergraph(encoded, document["text"], doc_id)


class GraphDataset(Sequence[LabeledGraph]):
    """A sequence of (heterograph, labels), one for each labeled unit, read from the store on demand.

    Attributes
    ----------
    levels : tuple of str
        The node types of each graph.
    traits : sequence of str
        The name of each column of `labels`.
    labels : torch.Tensor of shape (units, traits)
        A missing label is NaN, and a class is its integer code.
    groups : ndarray of shape (units,)
        Units of one group must stay on the same side of any split.
    author_ids : list of str
        The author of each unit.
    """

    def __init__(self, store: Store, trait: TraitSelection, levels: str | Sequence[str] | None) -> None:
        units = load_labeled_units(store, documents.read_catalog(store, "text"), trait)
        self._store = store
        self._cases = units.cases
        self.levels = resolve_store_levels(store, levels)
        self.traits = units.outcomes.names
        self.labels = torch.tensor(units.values, dtype=torch.float32)
        self.groups = units.groups
        self.author_ids = self._cases.get_first_values("author_id").tolist()

    def __len__(self) -> int:
        return len(self._cases)

    def __getitem__(self, index: Any) -> Any:
        rows = np.atleast_1d(np.arange(len(self))[index])
        items = list(self._read_items(rows))
        return items if isinstance(index, slice) else items[0]

    def __iter__(self) -> Iterator[LabeledGraph]:
        spec = self._store.read_settings().encoder
        for rows in self._cases.iter_blocks(spec.width, words="word" in self.levels):
            yield from self._read_items(rows)

    def _read_items(self, rows: Array) -> Iterator[LabeledGraph]:
        cases = self._cases.take(rows)
        encoded = cases.read_encoded(self._store, words="word" in self.levels).pool(cases.sizes)
        for row, unit in zip(rows, encoded.split(), strict=True):
            yield build_heterograph(unit, self.levels), self.labels[row]

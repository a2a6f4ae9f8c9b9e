"""A document's hypergraph: the words are nodes, and each sentence and the document is a hyperedge."""

import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any, NamedTuple

import numpy as np
import pandas as pd

from hyperpersona_dgl.encoded import Encoded, compute_edge_weights
from hyperpersona_dgl.utils.arrays import get_segment_ids, get_segment_positions

_BATCH_WORDS = 50_000  # building a hypergraph has a fixed cost, so short documents share one
_HIF_SECTIONS = ("nodes", "edges", "incidences")


class _Tables(NamedTuple):
    """The tables that define a hypergraph."""

    nodes: pd.DataFrame  # node, text
    edges: pd.DataFrame  # edge, text, weight
    incidences: pd.DataFrame  # edge, node, weight


def build_hypergraph(encoded: Encoded, text: str, name: str) -> Any:
    """Return one document's HyperNetX hypergraph.

    Nodes and hyperedges have the properties "text" and "vector". Weights are the cosines of the paper's Eq. 3.
    """
    assert encoded.words is not None
    tables = _build_tables(encoded, text)
    tables.nodes["vector"] = list(encoded.words.vectors)
    tables.edges["vector"] = [*encoded.docs.vectors, *encoded.sents.vectors]
    return _convert_tables(tables, name)


def write_hif(documents: Iterable[tuple[Encoded, str, str]], path: Path) -> None:
    """Write (encoded, text, doc_id) documents, without vectors, as one network in the Hypergraph Interchange Format.

    With several documents, each id is prefixed with its document's. The records come from the HyperNetX hypergraph's
    own tables. Its `to_hif` is not used, because that downloads the format's schema on every call.
    """
    with ExitStack() as stack:
        # The format lists all nodes before any edge, so each section is buffered in its own file.
        buffers = {section: stack.enter_context(TemporaryFile(dir=path.parent)) for section in _HIF_SECTIONS}
        for hypergraph in _iter_hypergraphs(iter(documents)):
            for section, buffer in buffers.items():
                _append_records(buffer, _extract_records(hypergraph, section))
        _join_sections(buffers, path)


def _build_tables(encoded: Encoded, text: str, id_prefix: str = "") -> _Tables:
    """Return one document's tables. Node "w0.3" is word 3 of sentence 0; hyperedges are "doc", "s0", "s1" and so on."""
    sentences = encoded.sents
    words = encoded.words
    assert words is not None
    sentence_indices = get_segment_ids(sentences.n_words).tolist()
    word_positions = get_segment_positions(sentences.n_words).tolist()
    word_ids = [
        f"{id_prefix}w{sentence_index}.{position}"
        for sentence_index, position in zip(sentence_indices, word_positions, strict=True)
    ]
    sentence_ids = [f"{id_prefix}s{index}" for index in range(len(sentences))]
    document_id = f"{id_prefix}doc"
    nodes = {"node": word_ids, "text": [text[start:end] for start, end in words.spans.tolist()]}
    edges = {
        "edge": [document_id, *sentence_ids],
        "text": [text, *(text[start:end] for start, end in sentences.spans)],
        "weight": [1.0, *sentences.weights.tolist()],
    }
    document_weights = compute_edge_weights(words.codes, encoded.docs.vectors, np.zeros(len(words), np.int64))
    incidences = {
        "edge": [sentence_ids[index] for index in sentence_indices] + [document_id] * len(words),
        "node": word_ids * 2,
        "weight": np.append(words.weights, document_weights).astype(float),
    }
    return _Tables(pd.DataFrame(nodes), pd.DataFrame(edges), pd.DataFrame(incidences))


def _convert_tables(tables: _Tables, name: str | None = None) -> Any:
    """Return the HyperNetX hypergraph that `tables` define."""
    import hypernetx

    return hypernetx.Hypergraph(
        tables.incidences,
        edge_col="edge",
        node_col="node",
        cell_weight_col="weight",
        node_properties=tables.nodes,
        edge_properties=tables.edges,
        name=name,
    )


def _iter_hypergraphs(documents: Iterator[tuple[Encoded, str, str]]) -> Iterator[Any]:
    """Yield hypergraphs that each hold consecutive documents of about `_BATCH_WORDS` words."""
    first_documents = list(islice(documents, 2))
    needs_prefix = len(first_documents) > 1
    batch: list[_Tables] = []
    word_count = 0
    for encoded, text, doc_id in chain(first_documents, documents):
        tables = _build_tables(encoded, text, f"{doc_id}/" if needs_prefix else "")
        tables.edges["doc_id"] = doc_id
        batch.append(tables)
        word_count += len(tables.nodes) + 1  # a document without words also takes memory
        if word_count >= _BATCH_WORDS:
            yield _convert_tables(_concatenate_tables(batch))
            batch = []
            word_count = 0
    if batch:
        yield _convert_tables(_concatenate_tables(batch))


def _concatenate_tables(batch: list[_Tables]) -> _Tables:
    return _Tables(*(pd.concat(frames, ignore_index=True) for frames in zip(*batch, strict=True)))


def _extract_records(hypergraph: Any, section: str) -> pd.DataFrame:
    """Return one of `_HIF_SECTIONS` of a hypergraph, with the columns that HIF specifies."""
    if section == "incidences":
        return hypergraph.incidences.properties[["weight"]].rename_axis(["edge", "node"]).reset_index()
    if section == "nodes":
        properties = hypergraph.nodes.properties
        records = properties[[]].rename_axis("node")
        attribute_names = ["text"]
    else:
        properties = hypergraph.edges.properties
        records = properties[["weight"]].rename_axis("edge")
        attribute_names = ["text", "doc_id"]
    return records.assign(attrs=properties.reindex(columns=attribute_names).to_dict("records")).reset_index()


def _append_records(buffer: IO[bytes], records: pd.DataFrame) -> None:
    """Append `records` to the comma-separated JSON objects in `buffer`."""
    if len(records) == 0:
        return
    if buffer.tell():
        buffer.write(b",")
    json_array = records.to_json(orient="records", double_precision=6)
    buffer.write(json_array[1:-1].encode())


def _join_sections(buffers: Mapping[str, IO[bytes]], path: Path) -> None:
    """Write the HIF object, with each buffer's records as the array under its section's name."""
    with path.open("wb") as file:
        file.write(b'{"network-type":"undirected"')
        for section, buffer in buffers.items():
            file.write(f',"{section}":['.encode())
            buffer.seek(0)
            shutil.copyfileobj(buffer, file)
            file.write(b"]")
        file.write(b"}\n")

"""The frozen part of the default model, which all of its members share: the readout and the pretrained network."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from hyperpersona_dgl.graph.backend import dgl
from hyperpersona_dgl.graph.heterograph import build_heterograph
from hyperpersona_dgl.model.array_keys import add_key_prefix, select_by_key_prefix
from hyperpersona_dgl.model.interface import Batch, Signature
from hyperpersona_dgl.model.kinds.hyperpersona.features import Readout, append_blocks
from hyperpersona_dgl.model.kinds.hyperpersona.row_cache import RowCache
from hyperpersona_dgl.model.nn.base import get_node_vectors
from hyperpersona_dgl.model.pretrained.network import PretrainedNetwork
from hyperpersona_dgl.model.pretrained.weights import Pretrained
from hyperpersona_dgl.utils.arrays import Array

NETWORK_BLOCKS = ("state", "outputs")  # the feature blocks that the pretrained network computes

# Keys in model files, which must not change.
_QUESTIONS_KEY = "questions"
_PRETRAINED_KEY = "pretrained"
_REFERENCE_PREFIX = "reference."
_PRETRAINED_PREFIX = "pretrained."


class FeatureExtractor:
    """Computes the features of cases. No label of the study affects them.

    They are the blocks of the `Readout` and, with pretrained weights, the network's `state` and its `outputs`. The
    weights are part of `arrays`, so a stored model keeps its scores when the package ships other weights.

    Parameters
    ----------
    signature : Signature
        The model's inputs and outputs.
    header, arrays : mapping
        The state of a member. Entries that belong to other parts are ignored.

    Attributes
    ----------
    header, arrays : dict
        The extractor's part of that state.
    network : PretrainedNetwork or None
        The frozen network.
    blocks : dict of str to slice
        The position of each block within the features.
    """

    def __init__(self, signature: Signature, header: Mapping[str, Any], arrays: Mapping[str, Array]) -> None:
        self.header = {key: header[key] for key in (_QUESTIONS_KEY, _PRETRAINED_KEY)}
        self.arrays = {key: arrays[key] for key in arrays if key.startswith((_REFERENCE_PREFIX, _PRETRAINED_PREFIX))}
        self._levels = signature.levels
        self._readout = Readout(select_by_key_prefix(arrays, _REFERENCE_PREFIX), self._levels, header[_QUESTIONS_KEY])
        self._cache = RowCache()
        self.network = None
        self.blocks = self._readout.blocks
        if header[_PRETRAINED_KEY]:
            output_count = header[_PRETRAINED_KEY]["output_count"]
            self.network = PretrainedNetwork.restored(arrays, _PRETRAINED_PREFIX, signature.spec.width, output_count)
            self.blocks = append_blocks(self.blocks, {"state": self.network.state_width, "outputs": output_count})

    @classmethod
    def create(
        cls,
        signature: Signature,
        reference: Mapping[str, Array],
        questions: Sequence[str],
        pretrained: Pretrained | None,
    ) -> FeatureExtractor:
        """Create the extractor of a new model from `Prior.reference` and the questions that get their own block."""
        header: dict[str, Any] = {_QUESTIONS_KEY: list(questions), _PRETRAINED_KEY: None}
        arrays = add_key_prefix(reference, _REFERENCE_PREFIX)
        if pretrained:
            output_count = len(pretrained.output_names)
            header[_PRETRAINED_KEY] = {
                "name": pretrained.name,
                "sha256": pretrained.sha256,
                "output_count": output_count,
            }
            arrays |= add_key_prefix(pretrained.arrays, _PRETRAINED_PREFIX)
        return cls(signature, header, arrays)

    @property
    def pretrained_identity(self) -> dict[str, Any] | None:
        """The `name`, `sha256` and `output_count` of the pretrained weights, or None if there are none."""
        return self.header[_PRETRAINED_KEY]

    def forward(self, batch: Batch, graph: dgl.DGLGraph, vectors: Mapping[str, Tensor]) -> Tensor:
        """Return the features [cases, features], which are differentiable in each level's `vectors`."""
        readout_features = self._readout.compute_features(batch, graph, vectors)
        if self.network is None:
            return readout_features
        state = self.network.compute_state(graph, vectors)
        return torch.cat([readout_features, state, self.network.output(state)], dim=1)

    def compute_features(self, batch: Batch) -> Array:
        """Return the features [cases, features], and compute only those that are not cached."""
        return self._cache.get_or_compute(_get_case_keys(batch), lambda rows: self._extract_rows(batch, rows))

    @torch.no_grad()
    def _extract_rows(self, batch: Batch, rows: Array) -> Array:
        selected = batch if len(rows) == len(batch) else batch.take(rows)
        assert selected.encoded is not None
        graph = build_heterograph(selected.encoded, self._levels)
        return self.forward(selected, graph, get_node_vectors(graph)).numpy()


def _get_case_keys(batch: Batch) -> list[bytes]:
    """Return a digest of each case's text, questions and document vectors, which together determine its graph."""
    boundaries = np.cumsum(batch.sizes)[:-1]
    case_vectors = np.split(batch.documents.vectors, boundaries)
    case_questions = np.split(batch.questions, boundaries)
    return [
        hashlib.sha256(vectors.tobytes() + ascii([text, *questions]).encode()).digest()
        for text, vectors, questions in zip(batch.texts, case_vectors, case_questions, strict=True)
    ]

"""Compute the shipped measures, each a linear function of the network's outputs and the unit document vector."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

import numpy as np
import torch
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from torch import Tensor
from torch.nn import functional

from hyperpersona_dgl.core.encoder_spec import NAMED_ENCODERS, EncoderSpec
from hyperpersona_dgl.encoded import Encoded
from hyperpersona_dgl.graph.backend import dgl
from hyperpersona_dgl.model.domain_check import DomainDetector
from hyperpersona_dgl.model.interface import Batch
from hyperpersona_dgl.model.pretrained.texts import PRETRAINED_DIRECTORY
from hyperpersona_dgl.model.pretrained.weights import Pretrained, read_weights
from hyperpersona_dgl.utils.arrays import Array

_NAMES_KEY = "names"


@dataclass(frozen=True)
class Calibration:
    """The part of the measures that is derived from one encoder's network.

    Attributes
    ----------
    names : list of str
        The measures.
    weights : Array of shape [measures, outputs + width]
        The weights of the network's outputs, followed by those of the unit document vector.
    offsets : Array of shape [measures]
        The constants that make the mean of each reference sample zero.
    mean_vector, feature_std : Array of shape [width]
        The mean and standard deviation of the pretraining texts' vectors.
    reference_distance : Array of shape [1]
        As in `DomainDetector`.
    """

    names: list[str]
    weights: Array
    offsets: Array
    mean_vector: Array
    feature_std: Array
    reference_distance: Array

    def write(self, directory: Path, encoder_name: str) -> None:
        """Write the file of this encoder to `directory`."""
        arrays = {key: np.ascontiguousarray(value, np.float32) for key, value in vars(self).items() if key != "names"}
        path = directory / f"{encoder_name}-measures.safetensors"
        save_file(arrays, path, metadata={_NAMES_KEY: json.dumps(self.names)})

    @classmethod
    def read(cls, directory: Path, encoder_name: str) -> Calibration:
        """Read the file that `write` wrote."""
        path = directory / f"{encoder_name}-measures.safetensors"
        with safe_open(path, "numpy") as calibration_file:
            names = json.loads(calibration_file.metadata()[_NAMES_KEY])
        return cls(names, **load_file(path))


@dataclass(frozen=True)
class MeasureLibrary:
    """The network of one encoder, and the calibration of its measures."""

    pretrained: Pretrained
    calibration: Calibration

    @cached_property
    def version(self) -> str:
        """A digest of everything that determines a score."""
        parts = [self.calibration.weights.tobytes(), self.calibration.offsets.tobytes()]
        return hashlib.sha256(b"".join([self.pretrained.sha256.encode(), *parts])).hexdigest()[:16]

    def get_spec(self, language: str) -> EncoderSpec:
        """Return the spec of the vectors that the network takes, for texts in `language`."""
        return replace(NAMED_ENCODERS[self.pretrained.name], language=language)

    def get_columns(self, names: Sequence[str]) -> list[int]:
        """Return the index of each of these measures among the scores."""
        return [self.calibration.names.index(name) for name in names]

    def create_domain_detector(self, languages: Sequence[str]) -> DomainDetector:
        """Return a detector that accepts `languages`, and measures distances from the pretraining texts."""
        calibration = self.calibration
        reference_distance = calibration.reference_distance.item()
        return DomainDetector(list(languages), reference_distance, calibration.mean_vector, calibration.feature_std)

    def compute_scores(self, encoded: Encoded) -> Array:
        """Return the scores [documents, measures] of any number of documents."""
        outputs = torch.from_numpy(self.pretrained.network.compute_outputs(encoded))
        return self._blend_outputs(outputs, torch.from_numpy(encoded.docs.vectors)).numpy()

    def forward(self, batch: Batch, graph: dgl.DGLGraph, vectors: Mapping[str, Tensor]) -> Tensor:
        """Return the scores [documents, measures] as a `LogitFunction`, which is differentiable in `vectors`."""
        return self._blend_outputs(self.pretrained.network(graph, vectors=vectors), vectors["doc"])

    def _blend_outputs(self, outputs: Tensor, document_vectors: Tensor) -> Tensor:
        features = torch.cat([outputs, functional.normalize(document_vectors)], dim=1)
        weights = torch.tensor(self.calibration.weights)
        return functional.linear(features, weights, torch.tensor(self.calibration.offsets))


@cache
def load_library(encoder_name: str) -> MeasureLibrary:
    """Load the shipped measures of a named encoder."""
    pretrained = read_weights(PRETRAINED_DIRECTORY / f"{encoder_name}.safetensors")
    return MeasureLibrary(pretrained, Calibration.read(PRETRAINED_DIRECTORY, encoder_name))

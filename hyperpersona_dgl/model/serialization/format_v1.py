"""Reader for model files of format 1, which version 0.1.0 wrote.

That version had a different linear path and domain check. Both are kept here, so that its models give the same scores.
Every string key in this module is part of the released file format, and must not change.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from hyperpersona_dgl.core.encoder_spec import EncoderSpec
from hyperpersona_dgl.core.levels import resolve_levels
from hyperpersona_dgl.core.outcomes import DEFAULT_THRESHOLD, Outcomes
from hyperpersona_dgl.encoded import Documents
from hyperpersona_dgl.graph.backend import dgl
from hyperpersona_dgl.model.array_keys import add_key_prefix, select_by_key_prefix
from hyperpersona_dgl.model.cross_fitted import CrossFittedModel, FoldMember, TrainingStatistics
from hyperpersona_dgl.model.domain_check import compute_mean_squared_z_scores
from hyperpersona_dgl.model.interface import Batch, Signature
from hyperpersona_dgl.model.kinds.hyperpersona.network import PooledNetworkMember
from hyperpersona_dgl.model.kinds.paper import PaperModel
from hyperpersona_dgl.utils.arrays import Array, sum_segments

# The stored weights were fitted with these values.
_HALF_RELIABILITY_WORD_COUNT = 250
_GATE_PRIOR_WORD_COUNT = 3


class HyperPersonaModelV1(PooledNetworkMember):
    """The default model of format 1.

    For a text of n words::

        logit = base + length_shrinkage(n) * (gain * network + weights . [readout, log n] + intercept)

    The readout is the document's vector, the maximum of its sentence vectors, and the mean of its first-person words.
    """

    name = "hyperpersona"
    description = "a two-layer graph transformer, blended with ridge regression on pooled vectors and calibrated"

    def forward(self, batch: Batch, graph: dgl.DGLGraph, vectors: Mapping[str, Tensor]) -> Tensor:
        """Return the logits [cases, columns]."""
        readout = [self._pool_level(graph, level, vectors[level]) for level in self.signature.levels]
        word_counts = torch.tensor(batch.pooled.n_words).float()[:, None]
        min_words, max_words = self.get_tensor("lengths")
        features = torch.cat([*readout, word_counts.clamp(min_words, max_words).log()], dim=1)
        network_outputs = self.get_tensor("gain") * self.network(graph, None, vectors)
        evidence = network_outputs + self.get_tensor("intercept") + features @ self.get_tensor("weights")

        capped_counts = word_counts.clamp_max(max_words)
        reliability = capped_counts / (capped_counts + _HALF_RELIABILITY_WORD_COUNT)
        length_shrinkage = reliability * (max_words + _HALF_RELIABILITY_WORD_COUNT) / max_words
        return self.get_tensor("base") + length_shrinkage * evidence

    def _pool_level(self, graph: dgl.DGLGraph, level: str, vectors: Tensor) -> Tensor:
        """Reduce one level's `vectors` [nodes, width] to its part of the readout [cases, width]."""
        if level == "doc":
            return vectors
        node_counts = graph.batch_num_nodes(level)
        if level == "sent":
            return dgl.ops.segment_reduce(node_counts, vectors, "max")
        gate_weights = self.get_tensor("readout.gate")
        gates = torch.sigmoid(graph.nodes[level].data["vector"] @ gate_weights[:-1] + gate_weights[-1])[:, None]
        gate_sums = dgl.ops.segment_reduce(node_counts, gates)
        vector_sums = dgl.ops.segment_reduce(node_counts, gates * vectors)
        return (vector_sums - gate_sums * self.get_tensor("readout.word_mean")) / (gate_sums + _GATE_PRIOR_WORD_COUNT)


@dataclass(frozen=True)
class DomainDetectorV1:
    """Detects texts that lie far from the training vectors and also split into unusually short tokens."""

    mean_vector: Array
    feature_std: Array
    reference_tokens_per_character: float
    reference_distance: float
    threshold: float

    def detect_out_of_domain(self, batch: Batch) -> Array:
        """Return a mask [cases] of the cases that must not be scored."""
        assert batch.encoded is not None
        cases = batch.pooled
        character_counts = sum_segments(np.diff(batch.encoded.sents.spans)[:, 0] + 1, cases.n_sentences)
        tokens_per_character = cases.n_tokens / np.maximum(character_counts, 1)
        fragmentation = np.maximum(tokens_per_character / self.reference_tokens_per_character, 1)
        length_allowance = 2 + 8 / np.sqrt(np.maximum(cases.n_tokens, 1))
        unscaled_distances = self.compute_distances(cases) * self.reference_distance
        return unscaled_distances * fragmentation / length_allowance > self.threshold

    def compute_distances(self, cases: Documents) -> Array:
        """Return each case's distance from `mean_vector`, relative to `reference_distance`."""
        distances = compute_mean_squared_z_scores(cases.vectors, self.mean_vector, self.feature_std)
        return distances / max(self.reference_distance, 1e-9)


def build_v1_model(header: Mapping[str, Any], member_arrays: list[dict[str, Array]]) -> CrossFittedModel:
    """Build a model from the header of a format 1 file, and the arrays of each of its members."""
    outcomes = Outcomes.from_binary_flags(header["traits"], header["binary"])
    spec = EncoderSpec.from_dict(header["encoder"])
    signature = Signature(spec, header["precision"], resolve_levels(header["levels"]), outcomes)
    zeros = np.zeros(outcomes.width)
    infinite_bounds = np.array([zeros - np.inf, zeros + np.inf])  # the file does not record the range of the labels
    if header["recipe"] == "paper":
        members = [_merge_paper_members(signature, member_arrays, infinite_bounds)]
    else:
        members = [
            FoldMember(
                fold=metadata["fold"],
                member=HyperPersonaModelV1(signature, {}, arrays),
                label_mean=zeros,
                label_std=zeros + 1,
                bounds=infinite_bounds,
                thresholds=zeros + DEFAULT_THRESHOLD,
            )
            for metadata, arrays in zip(header["members"], member_arrays, strict=True)
        ]

    def average_arrays(key: str) -> Array:
        return np.mean([arrays[key] for arrays in member_arrays], axis=0)

    domain = DomainDetectorV1(
        average_arrays("domain.typical"), average_arrays("domain.spread"), *average_arrays("domain.usual").tolist()
    )
    base_logits = members[0].rescale_outputs(members[0].member.arrays.get("base", zeros))
    statistics = TrainingStatistics(
        label_means=outcomes.to_scores(base_logits[None])[0].tolist(),
        label_stds=zeros.tolist(),
        short_word_count=0,
        has_long_texts=True,
        excluded_questions=[],
    )
    return CrossFittedModel(signature, members, domain, statistics)


def _merge_paper_members(signature: Signature, member_arrays: list[dict[str, Array]], bounds: Array) -> FoldMember:
    """Merge the members of the paper's recipe, which format 1 stored one for each trait."""
    network_arrays: dict[str, Array] = {}
    for column, arrays in enumerate(member_arrays):
        network_arrays |= add_key_prefix(select_by_key_prefix(arrays, "network."), f"{column}.")
    return FoldMember(
        fold=0,
        member=PaperModel(signature, {}, network_arrays),
        label_mean=np.concatenate([arrays["base"] for arrays in member_arrays]),
        label_std=np.concatenate([arrays["gain"] for arrays in member_arrays]),
        bounds=bounds,
        thresholds=np.full(signature.outcomes.width, DEFAULT_THRESHOLD),
    )

"""The default model of format 2, which version 0.2.0 wrote.

That version shrank short texts by a fixed rule, and added a term for texts that resemble a statement of the trait. Both
are kept here, so that its models give the same scores. Every string key in this module is part of the released file
format, and must not change.
"""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from hyperpersona_dgl.graph.backend import dgl
from hyperpersona_dgl.model.array_keys import select_by_key_prefix
from hyperpersona_dgl.model.interface import Batch
from hyperpersona_dgl.model.kinds.hyperpersona.features import Readout
from hyperpersona_dgl.model.kinds.hyperpersona.network import PooledNetworkMember
from hyperpersona_dgl.utils.arrays import Array

# The stored weights were fitted with these values.
_HALF_RELIABILITY_WORD_COUNT = 250
_HALF_STATEMENT_WORD_COUNT = 25


class HyperPersonaModelV2(PooledNetworkMember):
    """The default model of format 2.

    For a text of n words, with s = shrinkage(n)::

        linear = clip(s * (features - centre), +-reach) @ weights + offset
        logit  = base + slope * ((1 - share) * linear + share * s * network) + (1 - s) * statement
    """

    name = "hyperpersona"
    description = (
        "a two-layer graph transformer, blended with ridge regression on pooled vectors and on their agreement with "
        "statements of psychological constructs, and calibrated within the training data"
    )

    @cached_property
    def readout(self) -> Readout:
        """The readout, with the reference statistics that the member was fitted with."""
        reference = select_by_key_prefix(self.arrays, "reference.")
        return Readout(reference, self.signature.levels, self.header["questions"])

    def forward(self, batch: Batch, graph: dgl.DGLGraph, vectors: Mapping[str, Tensor]) -> Tensor:
        """Return the logits [cases, columns]."""
        word_counts = batch.pooled.n_words
        reliability = _estimate_reliability(word_counts) / _estimate_reliability(self.arrays["path.short_words"])
        shrinkage = torch.tensor(np.minimum(reliability, 1), dtype=torch.float32)[:, None]

        features = self.readout.compute_features(batch, graph, vectors)
        centered = (features - self.get_tensor("path.centre")).nan_to_num()
        max_deviation = self.get_tensor("path.reach")
        deviations = (shrinkage * centered).clamp(-max_deviation, max_deviation)
        linear_estimates = deviations @ self.get_tensor("path.weights") + self.get_tensor("path.offset")
        network_estimates = self.get_tensor("unit") * (self.network(graph, None, vectors) - self.get_tensor("middle"))
        share = self.header["share"]
        blend = (1 - share) * linear_estimates + share * shrinkage * network_estimates

        statement_term = self._compute_statement_term(features[:, self.readout.blocks["vector"]], word_counts)
        return self.get_tensor("base") + self.get_tensor("slope") * blend + (1 - shrinkage) * statement_term

    def _compute_statement_term(self, mean_vectors: Tensor, word_counts: Array) -> Tensor:
        """Return the logits [cases, columns] that result from reading each text as a statement about its author."""
        brevity = _HALF_STATEMENT_WORD_COUNT / (_HALF_STATEMENT_WORD_COUNT + word_counts)
        case_weights = torch.tensor(brevity, dtype=torch.float32)[:, None]
        discriminants = self.get_tensor("agreement")
        agreement = mean_vectors @ discriminants[:-1] + discriminants[-1]
        return case_weights * self.get_tensor("effect") * torch.tanh(agreement)


def _estimate_reliability(word_counts: Array) -> Array:
    return word_counts / (word_counts + _HALF_RELIABILITY_WORD_COUNT)

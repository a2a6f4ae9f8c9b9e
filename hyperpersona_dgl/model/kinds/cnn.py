"""Convolutions over the words of each sentence, pooled to the document, after Majumder and colleagues (2017)."""

from collections.abc import Mapping, Sequence
from functools import cached_property, partial

import numpy as np
import torch
from torch import Tensor, nn

from hyperpersona_dgl.encoded import Encoded
from hyperpersona_dgl.exceptions import OptionError
from hyperpersona_dgl.graph.backend import dgl
from hyperpersona_dgl.model.interface import Batch, Fit, Problem, Task
from hyperpersona_dgl.model.nn.base import GraphMember, Network, Standardizer, StoredParts, get_node_vectors
from hyperpersona_dgl.model.nn.trainer import Trainer, TrainingConfig
from hyperpersona_dgl.model.nn.training import train_networks
from hyperpersona_dgl.utils.messages import format_option

TRAINING_CONFIG = TrainingConfig(epochs=8, batch_size=32, learning_rate=1e-3, weight_decay=1e-2, keep="best")
_KERNEL_SIZES = (1, 2, 3)  # in words, as in their paper
_FILTER_COUNT = 32  # for each kernel size; contextual vectors need fewer than their 200
_HIDDEN_WIDTH = 200
_DROPOUT_RATE = 0.5
_SCALING_SAMPLE_SIZE = 64  # the cases whose words set the standardization
_ELEMENTS_PER_SECOND = 1.4e8  # of word vectors, estimated from runs on Essays
_NETWORK_PREFIX = ""  # of keys in model files, which must not change


class CnnNetwork(Network):
    """Takes each filter's maximum over the n-grams of all sentences, and applies one hidden layer."""

    levels = ("sent", "word")

    def __init__(self, width: int, output_width: int) -> None:
        super().__init__()
        pooled_width = _FILTER_COUNT * len(_KERNEL_SIZES)
        self.standardizer = Standardizer(width)
        self.filter_taps = nn.Linear(width, _FILTER_COUNT * sum(_KERNEL_SIZES))  # one for each filter and position
        self.norm = nn.BatchNorm1d(pooled_width, momentum=None, affine=False)
        self.hidden = nn.Linear(pooled_width, _HIDDEN_WIDTH)
        self.output = nn.Linear(_HIDDEN_WIDTH, output_width)

    @property
    def stored_parts(self) -> StoredParts:
        """The submodules, by their keys in model files."""
        return {
            "standardise": self.standardizer,
            "taps": self.filter_taps,
            "norm": self.norm,
            "hidden": self.hidden,
            "output": self.output,
        }

    def begin_pass(self, cases: Sequence[Encoded], epoch: int, rng: np.random.Generator) -> None:
        """Reset the batch statistics, and fit the standardizer before the first pass."""
        self.norm.reset_running_stats()
        self.standardizer.fit_once(lambda: get_node_vectors(self.collate(cases[:_SCALING_SAMPLE_SIZE]))["word"])

    def forward(
        self, graph: dgl.DGLGraph, generator: torch.Generator | None = None, vectors: Mapping[str, Tensor] | None = None
    ) -> Tensor:
        """Return the logits [cases, columns]. `vectors`, if not None, replace the node vectors of `graph`."""
        word_vectors = (vectors or get_node_vectors(graph))["word"]
        _, sentence_indices = graph.edges(etype="word_to_sent")
        feature_maps = self._apply_filters(self.standardizer(word_vectors), sentence_indices)
        # The maximum over sentences of the maximum over their n-grams is the maximum over the whole document.
        pooled = dgl.ops.segment_reduce(graph.batch_num_nodes("word"), feature_maps.relu(), "max")
        hidden = torch.sigmoid(self.hidden(self.norm(pooled)))
        return self.output(self.dropout(hidden, _DROPOUT_RATE, generator))

    def _apply_filters(self, word_vectors: Tensor, sentence_indices: Tensor) -> Tensor:
        """Return the responses [words, filters] to the n-gram at each word, zero-padded past the sentence's end."""
        word_count = len(word_vectors)
        tap_outputs = iter(self.filter_taps(word_vectors).split(_FILTER_COUNT, dim=1))
        feature_maps = []
        for kernel_size in _KERNEL_SIZES:
            shifted_outputs = []
            for offset in range(kernel_size):
                is_in_sentence = sentence_indices.roll(-offset) == sentence_indices
                is_in_sentence &= torch.arange(word_count) + offset < word_count
                shifted_outputs.append(next(tap_outputs).roll(-offset, 0) * is_in_sentence[:, None])
            feature_maps.append(torch.stack(shifted_outputs).sum(0))
        return torch.cat(feature_maps, dim=1)


class CnnModel(GraphMember):
    """One `CnnNetwork` for all columns, at its best epoch."""

    name = "cnn"
    description = "a convolutional network over each sentence's word vectors, pooled to the document"

    @classmethod
    def expected_seconds(cls, problem: Problem) -> float:
        """Estimate the training time from the number of words."""
        element_count = float(problem.cases.pooled.n_words.sum()) * problem.signature.spec.width
        return TRAINING_CONFIG.with_epochs(problem.settings.epochs).epochs * element_count / _ELEMENTS_PER_SECOND

    @classmethod
    def prepare(cls, problem: Problem) -> None:
        """Check that the graphs have sentences and words."""
        levels = problem.signature.levels
        if not set(CnnNetwork.levels) <= set(levels):
            raise OptionError(
                f"The cnn model reads sentences and words, but the levels are {','.join(levels)}. The store and "
                f"{format_option('levels')} must include both sent and word."
            )

    @classmethod
    def fit_together(cls, problem: Problem, tasks: Sequence[Task]) -> list[Fit]:
        """Train the networks of all folds together."""
        signature = problem.signature
        config = TRAINING_CONFIG.with_epochs(problem.settings.epochs)
        build_network = partial(CnnNetwork, signature.spec.width, signature.outcomes.width)
        trainers = [Trainer(build_network, config, task, signature.outcomes.binary) for task in tasks]
        train_networks(trainers, problem.loader.iter_chunks)
        fits = []
        for trainer in trainers:
            member = cls(signature, {}, trainer.final_network.saved(_NETWORK_PREFIX))
            fits.append(Fit(member, trainer.validation_outputs, trainer.history))
        return fits

    @cached_property
    def network(self) -> CnnNetwork:
        """The network, with the stored weights."""
        signature = self.signature
        return CnnNetwork.restored(self.arrays, _NETWORK_PREFIX, signature.spec.width, signature.outcomes.width)

    def forward(self, batch: Batch, graph: dgl.DGLGraph, vectors: Mapping[str, Tensor]) -> Tensor:
        """Return the logits [cases, columns]."""
        return self.network(graph, None, vectors)

"""The default model's readout: features of a graph that have no trained parameters."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from hyperpersona_dgl.graph.backend import dgl
from hyperpersona_dgl.model.interface import Batch
from hyperpersona_dgl.model.kinds.hyperpersona.prior import (
    DIRECTIONS_KEY,
    SENTENCE_MEAN_KEY,
    SENTENCE_STD_KEY,
    WORD_MEAN_KEY,
    WORD_STD_KEY,
)
from hyperpersona_dgl.utils.arrays import Array, get_segment_ids

# The z-score along a construct's direction that a node must exceed to count. Most words are unrelated to a given
# construct, so only the few extreme ones are counted, much as a dictionary would count them.
_Z_SCORE_THRESHOLDS = {"sent": 0.5, "word": 1.5}
_SQRT_EPSILON = 1e-3  # keeps the gradient of the square root finite where no node exceeds the threshold
_NORM_EPSILON = 1e-6  # a word vector that equals the mean has no direction


class Readout:
    """Computes blocks of features for each case.

    With D [width, constructs] the prior's directions::

        vector      v                                          the mean of the top level's nodes
        constructs  v D
        sent, word  sqrt(mean_i max(0, +-z_i D - threshold))   z_i is node i, standardized on reference text
        length      log(words)
        questions   v_q D for each question q                  NaN where the case has no answer to q

    The "sent" and "word" blocks capture what a mean vector cannot: a few very fearful words among many calm ones.

    Attributes
    ----------
    blocks : dict of str to slice
        The position of each block within the features.
    """

    def __init__(self, reference: Mapping[str, Array], levels: Sequence[str], questions: Sequence[str]) -> None:
        self.questions = list(questions)
        self._directions = torch.tensor(reference[DIRECTIONS_KEY])
        self._sentence_mean = torch.tensor(reference[SENTENCE_MEAN_KEY])
        self._sentence_std = torch.tensor(reference[SENTENCE_STD_KEY])
        self._word_mean = torch.tensor(reference[WORD_MEAN_KEY])
        self._word_std = torch.tensor(reference[WORD_STD_KEY])
        self._top_level = levels[0]
        self._thresholded_levels = [level for level in levels if level in _Z_SCORE_THRESHOLDS]

        width, construct_count = self._directions.shape
        block_widths = {"vector": width, "constructs": construct_count}
        block_widths |= dict.fromkeys(self._thresholded_levels, 2 * construct_count)
        block_widths["length"] = 1
        if questions:
            block_widths["questions"] = len(questions) * construct_count
        self.blocks = append_blocks({}, block_widths)

    def compute_features(self, batch: Batch, graph: dgl.DGLGraph, vectors: Mapping[str, Tensor]) -> Tensor:
        """Return the features [cases, features], in the order of `blocks`."""
        mean_vectors = _average_nodes(graph, self._top_level, vectors[self._top_level])
        construct_scores = mean_vectors @ self._directions
        blocks = [mean_vectors, construct_scores]
        for level in self._thresholded_levels:
            z_scores = self._project_nodes(level, vectors[level])
            excess = torch.relu(torch.cat([z_scores, -z_scores], dim=1) - _Z_SCORE_THRESHOLDS[level])
            blocks.append(torch.sqrt(_average_nodes(graph, level, excess) + _SQRT_EPSILON))
        word_counts = torch.tensor(batch.pooled.n_words, dtype=torch.float32)
        blocks.append(word_counts.clamp_min(1).log()[:, None])
        if self.questions:
            blocks.append(self._compute_question_block(batch, construct_scores))
        return torch.cat(blocks, dim=1)

    def _project_nodes(self, level: str, nodes: Tensor) -> Tensor:
        """Return the z-scores [nodes, constructs] of sentence or word `nodes` along the directions."""
        if level == "sent":
            return (nodes - self._sentence_mean) @ self._directions / self._sentence_std
        # Each word is also scaled to a mean square of 1. Scaling after the product is cheaper, as it has few columns.
        standardized = (nodes - self._word_mean).div_(self._word_std)
        mean_squares = torch.linalg.vector_norm(standardized, dim=1, keepdim=True) ** 2 / nodes.shape[1]
        return standardized @ self._directions * torch.rsqrt(mean_squares + _NORM_EPSILON)

    def _compute_question_block(self, batch: Batch, construct_scores: Tensor) -> Tensor:
        """Return the mean construct scores of each case's answers to each question [cases, questions * constructs]."""
        if len(batch.questions) == len(batch):
            answer_scores = construct_scores  # each case is one answer, and gradients can then reach its vector
        else:
            answer_scores = torch.tensor(batch.documents.vectors) @ self._directions
        is_answer = np.array([batch.questions == question for question in self.questions]).T  # [documents, questions]
        is_answer &= batch.documents.n_words[:, None] > 0
        document_indices, question_indices = is_answer.nonzero()
        case_indices = get_segment_ids(batch.sizes)[document_indices]

        cell_count = len(batch) * len(self.questions)
        cell_indices = torch.tensor(case_indices * len(self.questions) + question_indices)
        sums = torch.zeros(cell_count, answer_scores.shape[1]).index_add(
            0, cell_indices, answer_scores[document_indices]
        )
        counts = torch.bincount(cell_indices, minlength=cell_count)[:, None]
        means = (sums / counts.clamp_min(1)).masked_fill(counts == 0, torch.nan)
        return means.view(len(batch), -1)


def append_blocks(blocks: Mapping[str, slice], widths: Mapping[str, int]) -> dict[str, slice]:
    """Return `blocks`, followed by a block of each of the `widths`."""
    extended_blocks = dict(blocks)
    start = max((block.stop for block in blocks.values()), default=0)
    for name, width in widths.items():
        extended_blocks[name] = slice(start, start + width)
        start += width
    return extended_blocks


def _average_nodes(graph: dgl.DGLGraph, level: str, values: Tensor) -> Tensor:
    """Average `values` [nodes, width] over each case's nodes of `level`."""
    return dgl.ops.segment_reduce(graph.batch_num_nodes(level), values, "mean")

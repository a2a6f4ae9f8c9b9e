"""Integrated gradients (Sundararajan, Taly and Yan, 2017) through a whole model.

For a node i with vector x_i, the model's logit f, and the mean training vector b::

    direct_i = (x_i - b) . g_i,        g_i = the mean of df/dx_i along the straight path from all-b to x

and the direct attributions sum to f(x) - f(b). Users read sentences and words, so the attributions are distributed
down the hierarchy:

- A document's vector is the token-weighted mean of its sentences' vectors. With t_s the fraction of the tokens in
  sentence s, the document's attribution splits exactly into t_s (x_s - b) . g_doc.
- A sentence's vector is nearly the mean of its n word vectors. Each word gets 1/n of the sentence's attribution, plus
  (x_w - mean word) . G_s / n, where G_s = g_s + t_s g_doc. Those terms sum to zero, and mark the influential words.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from hyperpersona_dgl.encoded import Encoded
from hyperpersona_dgl.graph.backend import dgl
from hyperpersona_dgl.graph.heterograph import build_heterograph
from hyperpersona_dgl.model.cross_fitted import CrossFittedModel, FoldMember
from hyperpersona_dgl.model.interface import Batch, LogitFunction
from hyperpersona_dgl.model.nn.base import get_node_vectors
from hyperpersona_dgl.utils.arrays import Array, get_segment_ids, sum_segments

_MAX_NODES_PER_PASS = 12_000  # a short text evaluates several points of the path in one pass, on copies of its graph


@dataclass(frozen=True)
class Attribution:
    """The contributions of sentences and words. A document's sentences sum to its `logits - baselines`.

    Attributes
    ----------
    sentences : Array of shape [sentences, columns]
        Each sentence's contribution, which includes those of its words.
    words : Array of shape [words, columns]
        Each word's contribution.
    logits, baselines : Array of shape [documents, columns]
        The model's output for the document, and its output when every node has the mean training vector.
    """

    sentences: Array
    words: Array
    logits: Array
    baselines: Array


@dataclass
class _PathIntegrals:
    """The integrals along the path, for each explained column.

    Attributes
    ----------
    logits, baselines : Array of shape [columns, documents]
        The outputs at the end and at the start of the path.
    word_attributions : Array of shape [columns, words]
        The words' direct attributions. Their gradients would take too much memory to keep.
    mean_gradients : dict of str to Array of shape [columns, nodes, width]
        The mean gradients of the "doc" and "sent" levels.
    """

    logits: Array
    baselines: Array
    word_attributions: Array
    mean_gradients: dict[str, Array]


def compute_attributions(
    model: CrossFittedModel, fold: int, batch: Batch, columns: Sequence[int], step_count: int
) -> Attribution:
    """Attribute a model's logits to sentences and words.

    Parameters
    ----------
    model : CrossFittedModel
        A model whose members are differentiable.
    fold : int
        Selects the members to average, as in `CrossFittedModel.select_members`.
    batch : Batch
        The cases, with `encoded` set. Each case must be one document.
    columns : sequence of int
        The output columns to explain.
    step_count : int
        The number of quadrature points along the path.

    Returns
    -------
    Attribution
        The mean of the members' attributions.
    """
    levels = model.signature.levels if model.kind.needs == "graphs" else ("doc",)
    baseline = model.domain.mean_vector.astype(np.float32)
    attributions = [
        _compute_member_attribution(member, batch, levels, baseline, list(columns), step_count)
        for member in model.select_members(fold)
    ]
    return Attribution(
        sentences=np.mean([attribution.sentences for attribution in attributions], axis=0),
        words=np.mean([attribution.words for attribution in attributions], axis=0),
        logits=np.mean([attribution.logits for attribution in attributions], axis=0),
        baselines=np.mean([attribution.baselines for attribution in attributions], axis=0),
    )


def _compute_member_attribution(
    fold_member: FoldMember, batch: Batch, levels: Sequence[str], baseline: Array, columns: list[int], step_count: int
) -> Attribution:
    """Return one member's attribution, in the units of the labels."""
    logit_function = fold_member.member.differentiable()
    assert logit_function is not None
    attribution = attribute_function(logit_function, batch, levels, baseline, columns, step_count)
    text_term = fold_member.member.attribute_text_term(batch, columns)
    if text_term is not None:
        sentences, words = text_term
        # The term is constant along the path, so the baselines include it.
        baselines = attribution.baselines - sum_segments(sentences, batch.pooled.n_sentences)
        all_words = attribution.words + words if len(words) else attribution.words
        attribution = Attribution(attribution.sentences + sentences, all_words, attribution.logits, baselines)
    label_mean = fold_member.label_mean[columns]
    label_std = fold_member.label_std[columns]
    return Attribution(
        sentences=label_std * attribution.sentences,
        words=label_std * attribution.words,
        logits=label_mean + label_std * attribution.logits,
        baselines=label_mean + label_std * attribution.baselines,
    )


def attribute_function(
    logit_function: LogitFunction,
    batch: Batch,
    levels: Sequence[str],
    baseline: Array,
    columns: Sequence[int],
    step_count: int,
) -> Attribution:
    """Attribute the `columns` of any differentiable function of a graph of `levels`, from `baseline` [width]."""
    assert batch.encoded is not None
    integrals = _integrate_path(logit_function, batch, levels, torch.tensor(baseline), columns, step_count)
    sentence_columns = []
    word_columns = []
    for column_index in range(len(columns)):
        sentences, words = _distribute_attributions(integrals, column_index, batch.encoded, baseline)
        sentence_columns.append(sentences)
        word_columns.append(words)
    return Attribution(
        sentences=np.column_stack(sentence_columns),
        words=np.column_stack(word_columns),
        logits=integrals.logits.T,
        baselines=integrals.baselines.T,
    )


def _integrate_path(
    logit_function: LogitFunction,
    batch: Batch,
    levels: Sequence[str],
    baseline: Tensor,
    columns: Sequence[int],
    step_count: int,
) -> _PathIntegrals:
    """Integrate the gradients from `baseline` [width] to the inputs, by Gauss-Legendre quadrature."""
    assert batch.encoded is not None
    documents = batch.encoded.docs
    graph = build_heterograph(batch.encoded, levels)
    with torch.no_grad():
        logits = logit_function(batch, graph, get_node_vectors(graph)).numpy()[:, columns].T
        baseline_vectors = {level: baseline.repeat(graph.num_nodes(level), 1) for level in levels}
        baselines = logit_function(batch, graph, baseline_vectors).numpy()[:, columns].T
    # A long text's vectors take most of the memory, so each copy of them is released as early as possible.
    del baseline_vectors
    displacements = {level: graph.nodes[level].data.pop("vector") - baseline for level in levels}

    node_counts = {"doc": len(documents), "sent": documents.n_sentences.sum()}
    mean_gradients = {
        level: np.zeros((len(columns), node_count, len(baseline)), np.float32)
        for level, node_count in node_counts.items()
    }
    integrals = _PathIntegrals(logits, baselines, np.zeros((len(columns), documents.n_words.sum())), mean_gradients)

    def add_points(positions: Tensor, weights: Tensor) -> None:
        repeated_batch, repeated_graph = _copy_batch(batch, graph, levels, len(positions))
        inputs = {
            level: (positions[:, None, None] * displacement).add_(baseline).requires_grad_()
            for level, displacement in displacements.items()
        }
        flat_inputs = {level: vectors.flatten(0, 1) for level, vectors in inputs.items()}
        outputs = logit_function(repeated_batch, repeated_graph, flat_inputs)
        weighted_sums = weights @ outputs.view(len(positions), len(batch), -1).sum(1)
        for column_index, column in enumerate(columns):
            _accumulate_gradients(integrals, column_index, weighted_sums[column], inputs, displacements)

    # The quadrature is defined on [-1, 1], and the path on [0, 1].
    legendre_points, legendre_weights = np.polynomial.legendre.leggauss(step_count)
    all_positions = (torch.tensor(legendre_points, dtype=torch.float32) + 1) / 2
    all_weights = torch.tensor(legendre_weights, dtype=torch.float32) / 2
    points_per_pass = max(1, _MAX_NODES_PER_PASS // graph.num_nodes())
    for start in range(0, step_count, points_per_pass):
        stop = start + points_per_pass
        add_points(all_positions[start:stop], all_weights[start:stop])
    return integrals


def _copy_batch(
    batch: Batch, graph: dgl.DGLGraph, levels: Sequence[str], copy_count: int
) -> tuple[Batch, dgl.DGLGraph]:
    """Return `copy_count` consecutive copies of `batch`, and their graph."""
    if copy_count == 1:
        return batch, graph
    repeated_batch = batch.take(np.tile(np.arange(len(batch)), copy_count))
    assert repeated_batch.encoded is not None
    return repeated_batch, build_heterograph(repeated_batch.encoded, levels)


def _accumulate_gradients(
    integrals: _PathIntegrals,
    column_index: int,
    output: Tensor,
    inputs: Mapping[str, Tensor],
    displacements: Mapping[str, Tensor],
) -> None:
    """Add the gradients of the scalar `output` with respect to `inputs` [points, nodes, width] to `integrals`."""
    gradients = torch.autograd.grad(output, list(inputs.values()), retain_graph=True, materialize_grads=True)
    for level, gradient in zip(inputs, gradients, strict=True):
        if level == "word":
            attributions = np.vecdot(gradient.numpy(), displacements[level].numpy())
            integrals.word_attributions[column_index] += attributions.sum(0)
        else:
            integrals.mean_gradients[level][column_index] += gradient.sum(0).numpy()


def _distribute_attributions(
    integrals: _PathIntegrals, column_index: int, encoded: Encoded, baseline: Array
) -> tuple[Array, Array]:
    """Return one column's contributions of the sentences (including their words), and of the words."""
    documents = encoded.docs
    sentences = encoded.sents
    document_indices = get_segment_ids(documents.n_sentences)
    token_fractions = (sentences.n_tokens / documents.n_tokens[document_indices]).astype(np.float32)
    document_gradients = integrals.mean_gradients["doc"][column_index][document_indices]
    gradients = integrals.mean_gradients["sent"][column_index] + token_fractions[:, None] * document_gradients
    sentence_attributions = np.vecdot(gradients, sentences.vectors - baseline).astype(float)
    word_attributions = integrals.word_attributions[column_index]
    word_sums = sum_segments(word_attributions, sentences.n_words)

    # The small quadrature error is divided among the sentences by length, so that the sum is exact.
    logit_changes = integrals.logits[column_index] - integrals.baselines[column_index]
    errors = logit_changes - sum_segments(sentence_attributions + word_sums, documents.n_sentences)
    sentence_attributions += token_fractions * errors[document_indices]
    sentence_totals = sentence_attributions + word_sums
    if encoded.words is None:
        return sentence_totals, np.zeros(0)

    sentence_indices = get_segment_ids(sentences.n_words)
    word_counts = np.maximum(sentences.n_words, 1)
    projections = np.vecdot(encoded.words.codes, gradients[sentence_indices]) * encoded.words.scales
    mean_projections = sum_segments(projections, sentences.n_words) / word_counts
    inherited = sentence_attributions[sentence_indices] + projections - mean_projections[sentence_indices]
    return sentence_totals, word_attributions + inherited / word_counts[sentence_indices]

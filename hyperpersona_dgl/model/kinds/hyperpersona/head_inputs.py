"""The features that the default model's ridge head is fitted on: those that all folds share, and each fold's own."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from hyperpersona_dgl.core.levels import NODE_LEVELS
from hyperpersona_dgl.core.outcomes import Outcomes
from hyperpersona_dgl.core.traits import BIG_FIVE_NAMES
from hyperpersona_dgl.exceptions import EncoderError
from hyperpersona_dgl.model.interface import Batch, Problem, Task
from hyperpersona_dgl.model.kinds.hyperpersona.extractor import FeatureExtractor
from hyperpersona_dgl.model.kinds.hyperpersona.features import append_blocks
from hyperpersona_dgl.model.kinds.hyperpersona.prior import Prior, TraitPrior, compute_contrast, load_prior
from hyperpersona_dgl.model.kinds.hyperpersona.ridge_head import fit_ridge_head
from hyperpersona_dgl.model.kinds.hyperpersona.short_texts import sample_rows
from hyperpersona_dgl.model.kinds.hyperpersona.topic import TopicEncoder, get_topic_spec
from hyperpersona_dgl.model.pretrained.texts import contains_pretraining_texts
from hyperpersona_dgl.model.pretrained.weights import Pretrained, load_pretrained
from hyperpersona_dgl.utils.arrays import Array
from hyperpersona_dgl.utils.progress import track_progress

logger = logging.getLogger(__name__)

_MAX_QUESTIONS = 20  # that get their own weights; each adds one feature for every construct
_MAX_CODED_TEXT_WORDS = 200  # the median length of open answers; a sentence encoder is not trained on longer texts
_TOPIC_TRIAL_SIZE = 400  # cases; a study that gains nothing from topic vectors encodes no more than these
_MIN_TOPIC_GAIN = 1.0  # in the log-likelihood of the left-out estimates, summed over the columns of codes


@dataclass(frozen=True)
class SharedInputs:
    """The inputs that all folds share.

    Attributes
    ----------
    extractor : FeatureExtractor
        The frozen part of the model.
    features : Array of shape [cases, features]
        Its features of every case.
    column_priors : list of TraitPrior or None
        The prior of each column.
    """

    extractor: FeatureExtractor
    features: Array
    column_priors: list[TraitPrior | None]


class HeadInputs(NamedTuple):
    """The `features` [rows, features] of a member's training cases, their `blocks`, and any `topic_encoder` used."""

    features: Array
    blocks: dict[str, slice]
    topic_encoder: TopicEncoder | None = None


def compute_shared_inputs(problem: Problem) -> SharedInputs:
    """Compute the features of every case, with the pretrained network if the study may use it."""
    return extract_shared_inputs(problem, _select_pretrained(problem))


def extract_shared_inputs(problem: Problem, pretrained: Pretrained | None) -> SharedInputs:
    """Load the prior, and compute the features of every case with the given network or without one."""
    signature = problem.signature
    prior = load_prior(signature.spec, signature.precision, problem.settings.items, problem.settings.device)
    questions = sorted(pd.Series(problem.cases.questions).value_counts().index[:_MAX_QUESTIONS])
    extractor = FeatureExtractor.create(signature, prior.reference, questions if len(questions) > 1 else [], pretrained)
    case_count = len(problem.cases)
    features = np.empty((case_count, max(block.stop for block in extractor.blocks.values())), np.float32)
    with track_progress("Reading", case_count) as advance:
        for rows, batch in problem.graphs(np.arange(case_count)):
            features[rows] = extractor.compute_features(batch)
            advance(len(rows))
    return SharedInputs(extractor, features, _build_column_priors(problem, prior))


def select_head_inputs(problem: Problem, task: Task, shared: SharedInputs) -> HeadInputs:
    """Return the features of `task.known`, with topic vectors if these cases show that they predict the codes."""
    rows = task.known
    inputs = HeadInputs(shared.features[rows], shared.extractor.blocks)
    code_columns = _find_code_columns(problem.signature.outcomes)
    if not code_columns or np.median(problem.cases.pooled.n_words[rows]) > _MAX_CODED_TEXT_WORDS:
        return inputs
    topic_encoder = problem.shared(_load_topic_encoder)
    if topic_encoder is None:
        return inputs

    def add_topic_vectors(case_rows: Array) -> HeadInputs:
        topic_vectors = topic_encoder.compute_vectors([problem.cases.texts[row] for row in case_rows])
        blocks = append_blocks(inputs.blocks, {"topic": topic_encoder.spec.width})
        return HeadInputs(np.hstack([shared.features[case_rows], topic_vectors]), blocks, topic_encoder)

    coded_rows = rows[~np.isnan(task.labels[np.ix_(rows, code_columns)]).all(axis=1)]
    trial_rows = coded_rows[sample_rows(coded_rows, len(problem.cases), _TOPIC_TRIAL_SIZE)]
    trial_labels = task.labels[np.ix_(trial_rows, code_columns)]
    code_priors = [shared.column_priors[column] for column in code_columns]
    plain_likelihood, topic_likelihood = (
        _compute_log_likelihood(candidate, trial_labels, problem.groups[trial_rows], code_priors)
        for candidate in (HeadInputs(shared.features[trial_rows], inputs.blocks), add_topic_vectors(trial_rows))
    )
    return add_topic_vectors(rows) if topic_likelihood - plain_likelihood > _MIN_TOPIC_GAIN else inputs


def _compute_log_likelihood(
    inputs: HeadInputs, labels: Array, groups: Array, priors: Sequence[TraitPrior | None]
) -> float:
    """Return the Gaussian log-likelihood of a head's left-out errors, up to a constant. Constant columns add zero."""
    columns = [index for index, values in enumerate(labels.T) if len(np.unique(values[~np.isnan(values)])) > 1]
    if not columns:
        return 0.0
    labels = labels[:, columns]
    _, left_out = fit_ridge_head(inputs.features, inputs.blocks, labels, groups, [priors[index] for index in columns])
    mean_squared_errors = np.nanmean((labels - np.nanmean(labels, axis=0) - left_out) ** 2, axis=0)
    label_counts = (~np.isnan(labels)).sum(axis=0)
    return float(-label_counts @ np.log(mean_squared_errors + 1e-12) / 2)


def _find_code_columns(outcomes: Outcomes) -> list[int]:
    """Return the columns that may be codes: those of yes/no and categorical traits other than the Big Five."""
    column_indices = range(outcomes.width)
    return [
        column
        for outcome in outcomes
        if outcome.kind != "continuous" and outcome.name not in BIG_FIVE_NAMES
        for column in column_indices[outcomes.get_column_slice(outcome.name)]
    ]


def _load_topic_encoder(problem: Problem) -> TopicEncoder | None:
    """Return the sentence encoder for the store's encoder, or None if there is none or it cannot be downloaded."""
    spec = get_topic_spec(problem.signature.spec)
    if spec is None:
        return None
    topic_encoder = TopicEncoder(spec, problem.signature.precision, problem.settings.device)
    try:
        topic_encoder.compute_vectors(problem.cases.texts[:1])
    except EncoderError as error:
        logger.warning(f"Training without the topic vectors of {spec.name}, which help with topical codes. {error}")
        return None
    return topic_encoder


def _select_pretrained(problem: Problem) -> Pretrained | None:
    """Return the pretrained network, unless the graphs do not fit it or it has seen any of the study's texts."""
    signature = problem.signature
    pretrained = load_pretrained(signature.spec) if signature.levels == NODE_LEVELS else None
    if pretrained and contains_pretraining_texts(_list_documents(problem.cases)):
        logger.info(
            "This study has texts that the graph transformer was pretrained on, which would inflate its metrics. "
            "The network is therefore trained on the study alone."
        )
        return None
    return pretrained


def _list_documents(cases: Batch) -> list[str]:
    """Return the text of each case that is one document, and the paragraphs of each case that joins several."""
    texts = []
    for text, document_count in zip(cases.texts, cases.sizes, strict=True):
        texts += [text] if document_count == 1 else text.split("\n\n")
    return texts


def _build_column_priors(problem: Problem, prior: Prior) -> list[TraitPrior | None]:
    """Return the prior of each column. That of a code with items also gets its direction among topic vectors."""
    outcomes = problem.signature.outcomes
    column_names = [name for outcome in outcomes for name in outcome.column_names]
    column_priors = [prior.trait_priors.get(name) for name in column_names]
    for column in _find_code_columns(outcomes):
        name = column_names[column]
        items = problem.settings.items.get(name)
        if items and (topic_encoder := problem.shared(_load_topic_encoder)):
            topic_direction = compute_contrast(topic_encoder.compute_vectors(items.texts), items.signs)
            column_priors[column] = replace(prior.trait_priors[name], topic_direction=topic_direction)
    return column_priors

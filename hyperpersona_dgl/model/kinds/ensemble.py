"""Lexical, semantic and sequential models stacked on out-of-fold scores, after Ramezani and colleagues (2022)."""

from collections.abc import Sequence
from functools import cached_property, partial

import numpy as np
import torch
from scipy.optimize import nnls
from scipy.special import expit
from sklearn.decomposition import TruncatedSVD
from torch import Tensor, nn
from torch.nn.utils import rnn

from hyperpersona_dgl.encoded import Encoded
from hyperpersona_dgl.model.array_keys import add_key_prefix, select_by_key_prefix
from hyperpersona_dgl.model.calibration import calibrate_columns
from hyperpersona_dgl.model.interface import Batch, Fit, Member, Problem, Task
from hyperpersona_dgl.model.kinds.dictionary import DICTIONARY_KEY, DictionaryModel
from hyperpersona_dgl.model.linear.ridge import (
    CalibratedLinearModel,
    fit_calibrated_model,
    make_standardized_ridge_solver,
)
from hyperpersona_dgl.model.linear.tfidf import (
    MAX_TERMS,
    SparseMatrix,
    Vocabulary,
    count_terms,
    fit_vocabulary,
    make_sparse_ridge_solver,
)
from hyperpersona_dgl.model.nn.base import Network, Standardizer, StoredParts
from hyperpersona_dgl.model.nn.trainer import Trainer, TrainingConfig
from hyperpersona_dgl.model.nn.training import train_networks
from hyperpersona_dgl.utils.arrays import Array

# Weight averaging selects no epoch, so the validation outputs remain unbiased inputs for the stack.
TRAINING_CONFIG = TrainingConfig(epochs=4, batch_size=32, learning_rate=1e-3, weight_decay=1e-2, keep="average")
_INNER_FOLD_COUNT = 3  # each inner fold has its own BiLSTM, which gives it out-of-fold scores
_MAX_LSA_DIMENSIONS = 100  # of latent semantic analysis; the conventional number
_HIDDEN_WIDTH = 32
_DROPOUT_RATE = 0.5
_MAX_SEQUENCE_LENGTH = 200  # an LSTM is sequential, so a longer text's sentences are average-pooled to this length
_SCALING_SAMPLE_SIZE = 128  # the cases whose sentences set the standardization
_SENTENCES_PER_SECOND = 15_000  # through all the BiLSTMs, estimated from runs on Essays

# Keys in model files, which must not change.
_TERM_WEIGHTS_KEY = "terms"
_TERM_INTERCEPTS_KEY = "offsets"
_ESTIMATE_MEANS_KEY = "means"
_STACK_WEIGHTS_KEY = "shares"
_STACK_INTERCEPTS_KEY = "base"
_LSTM_PREFIX = "lstm{fold}."
_DICTIONARY_PREFIX = "dictionary."


class BiLstmNetwork(Network):
    """A linear head on the mean state of a bidirectional LSTM over a case's sentence vectors."""

    def __init__(self, width: int, output_width: int) -> None:
        super().__init__()
        self.standardizer = Standardizer(width)
        self.lstm = nn.LSTM(width, _HIDDEN_WIDTH, bidirectional=True)
        self.output = nn.Linear(2 * _HIDDEN_WIDTH, output_width)

    @property
    def stored_parts(self) -> StoredParts:
        """The submodules, by their keys in model files."""
        return {"standardise": self.standardizer, "lstm": self.lstm, "output": self.output}

    def collate(self, cases: Sequence[Encoded], rng: np.random.Generator | None = None) -> list[Tensor]:
        """Return each case's sentence vectors [sentences, width], pooled to at most `_MAX_SEQUENCE_LENGTH`."""
        sequences = []
        for case in cases:
            sequence = torch.from_numpy(case.sents.vectors)
            if len(sequence) > _MAX_SEQUENCE_LENGTH:
                sequence = nn.functional.adaptive_avg_pool1d(sequence.T, _MAX_SEQUENCE_LENGTH).T
            sequences.append(sequence)
        return sequences

    def begin_pass(self, cases: Sequence[Encoded], epoch: int, rng: np.random.Generator) -> None:
        """Fit the standardizer before the first pass."""
        self.standardizer.fit_once(lambda: torch.cat(self.collate(cases[:_SCALING_SAMPLE_SIZE])))

    def forward(self, sequences: list[Tensor], generator: torch.Generator | None = None) -> Tensor:
        """Return the logits [cases, columns]."""
        packed_inputs = rnn.pack_sequence([self.standardizer(sequence) for sequence in sequences], enforce_sorted=False)
        packed_states, _ = self.lstm(packed_inputs)
        states, lengths = rnn.pad_packed_sequence(packed_states)
        mean_states = states.sum(0) / lengths[:, None]
        return self.output(self.dropout(mean_states, _DROPOUT_RATE, generator))


class EnsembleModel(Member):
    """A calibrated stack of base models.

    With m running over the base models::

        logit = intercept + sum_m weight_m * (estimate_m - mean estimate_m)

    The base models are ridge on TF-IDF, ridge on its latent semantic dimensions, the BiLSTMs, and `DictionaryModel` if
    there is a dictionary. The weights are fitted by non-negative least squares on their out-of-fold estimates.
    """

    name = "ensemble"
    description = "a stack of TF-IDF, latent semantic analysis, a BiLSTM and any dictionary's categories"
    needs = "graphs"
    holds_words = True

    @classmethod
    def expected_seconds(cls, problem: Problem) -> float:
        """Estimate the training time of the BiLSTMs from the number of sentences."""
        sentence_count = float(problem.cases.pooled.n_sentences.clip(max=_MAX_SEQUENCE_LENGTH).sum())
        return TRAINING_CONFIG.with_epochs(problem.settings.epochs).epochs * sentence_count / _SENTENCES_PER_SECOND

    @classmethod
    def prepare(cls, problem: Problem) -> None:
        """Count the terms of every case."""
        problem.shared(count_terms)

    @classmethod
    def fit(cls, problem: Problem, task: Task) -> Fit:
        """Fit each base model, and stack them on their left-out logits."""
        vocabulary, tfidf = fit_vocabulary(problem, task.known, MAX_TERMS)
        header = vocabulary.to_header()
        arrays = vocabulary.to_arrays()

        term_models = _fit_term_models(problem, task, tfidf)
        arrays[_TERM_WEIGHTS_KEY] = np.array([model.weights for model in term_models]).astype(np.float32)
        arrays[_TERM_INTERCEPTS_KEY] = np.array([model.intercepts for model in term_models])
        base_logits = [model.left_out for model in term_models]

        trainers = _train_inner_fold_networks(problem, task)
        for fold, trainer in enumerate(trainers):
            arrays |= trainer.final_network.saved(_LSTM_PREFIX.format(fold=fold))
        # Each case is validated by one network, and `fmax` ignores the NaNs of the others.
        base_logits.append(np.fmax.reduce([trainer.validation_outputs for trainer in trainers]))

        if problem.settings.dictionary is not None:
            dictionary_fit = DictionaryModel.fit(problem, task)
            header |= dictionary_fit.member.header
            arrays |= add_key_prefix(dictionary_fit.member.arrays, _DICTIONARY_PREFIX)
            base_logits.append(dictionary_fit.left_out)

        stack_arrays, left_out = _fit_stack(base_logits, task.labels, problem.signature.outcomes.binary)
        return Fit(cls(problem.signature, header, arrays | stack_arrays), left_out)

    @cached_property
    def networks(self) -> list[BiLstmNetwork]:
        """The BiLSTM of each inner fold, with the stored weights."""
        width = self.signature.spec.width
        output_width = self.signature.outcomes.width
        prefixes = [_LSTM_PREFIX.format(fold=fold) for fold in range(_INNER_FOLD_COUNT)]
        return [BiLstmNetwork.restored(self.arrays, prefix, width, output_width) for prefix in prefixes]

    @cached_property
    def dictionary_model(self) -> DictionaryModel:
        """The base model on a dictionary's categories, if the header has a dictionary."""
        return DictionaryModel(self.signature, self.header, select_by_key_prefix(self.arrays, _DICTIONARY_PREFIX))

    def logits(self, batch: Batch) -> Array:
        """Return the logits [cases, columns]."""
        assert batch.encoded is not None
        tfidf = Vocabulary.from_member(self).transform_texts(batch.texts)
        term_models = zip(self.arrays[_TERM_WEIGHTS_KEY], self.arrays[_TERM_INTERCEPTS_KEY], strict=True)
        base_logits = [tfidf @ weights + intercepts for weights, intercepts in term_models]
        sequences = self.networks[0].collate(list(batch.encoded.split()))
        base_logits.append(np.mean([network(sequences).numpy() for network in self.networks], axis=0))
        if DICTIONARY_KEY in self.header:
            base_logits.append(self.dictionary_model.logits(batch))
        estimates = _convert_to_estimates(base_logits, self.signature.outcomes.binary)
        stacked = _combine_estimates(estimates, self.arrays[_ESTIMATE_MEANS_KEY], self.arrays[_STACK_WEIGHTS_KEY])
        return self.arrays[_STACK_INTERCEPTS_KEY] + stacked


def _fit_term_models(problem: Problem, task: Task, tfidf: SparseMatrix) -> list[CalibratedLinearModel]:
    """Fit ridge on `tfidf` and, if there are enough terms, on its latent dimensions. Both have weights on terms."""
    binary = problem.signature.outcomes.binary
    tfidf_solver = make_sparse_ridge_solver(tfidf, task.labels, problem.groups)
    models = [fit_calibrated_model(tfidf_solver, task.labels, binary)]
    dimension_count = min(_MAX_LSA_DIMENSIONS, len(task.known) // 2, tfidf.shape[1] - 1)
    if dimension_count > 0:
        basis = TruncatedSVD(dimension_count, random_state=0).fit(tfidf[task.known]).components_.T
        lsa_solver = make_standardized_ridge_solver(tfidf @ basis, task.labels, problem.groups)
        lsa_model = fit_calibrated_model(lsa_solver, task.labels, binary)
        models.append(lsa_model._replace(weights=basis @ lsa_model.weights))
    return models


def _train_inner_fold_networks(problem: Problem, task: Task) -> list[Trainer]:
    """Split the labeled groups into inner folds, and train one BiLSTM with each fold as its validation split."""
    signature = problem.signature
    rows = task.known
    _, group_indices = np.unique(problem.groups[rows], return_inverse=True)
    group_folds = np.random.default_rng(task.seed).permutation(group_indices.max() + 1) % _INNER_FOLD_COUNT
    folds = group_folds[group_indices]
    build_network = partial(BiLstmNetwork, signature.spec.width, signature.outcomes.width)
    config = TRAINING_CONFIG.with_epochs(problem.settings.epochs)
    trainers = []
    for fold in range(_INNER_FOLD_COUNT):
        inner_task = Task(task.labels, rows[folds != fold], rows[folds == fold], (*task.seed, fold))
        trainers.append(Trainer(build_network, config, inner_task, signature.outcomes.binary))
    train_networks(trainers, problem.loader.iter_chunks)
    return trainers


def _fit_stack(base_logits: Sequence[Array], labels: Array, binary: Array) -> tuple[dict[str, Array], Array]:
    """Weight and calibrate the base models. Return the arrays to store, and the left-out logits [cases, columns]."""
    estimates = _convert_to_estimates(base_logits, binary)
    means = np.nanmean(estimates, axis=1)
    weights = np.zeros(means.shape)
    for column, is_labeled in enumerate(~np.isnan(labels.T)):
        design = (estimates[:, is_labeled, column] - means[:, [column]]).T
        targets = labels[is_labeled, column] - labels[is_labeled, column].mean()
        weights[:, column], _ = nnls(design, targets)
    stacked = _combine_estimates(estimates, means, weights)
    intercepts, slopes = calibrate_columns(stacked, labels, binary)
    arrays = {_ESTIMATE_MEANS_KEY: means, _STACK_WEIGHTS_KEY: weights * slopes, _STACK_INTERCEPTS_KEY: intercepts}
    return arrays, intercepts + slopes * stacked


def _convert_to_estimates(base_logits: Sequence[Array], binary: Array) -> Array:
    """Return [models, cases, columns]: probabilities for binary columns, and standardized values for the others."""
    return np.array([np.where(binary, expit(logits), logits) for logits in base_logits])


def _combine_estimates(estimates: Array, means: Array, weights: Array) -> Array:
    """Sum the centered `estimates` over the models. `means` and `weights` are [models, columns]."""
    return ((estimates - means[:, None]) * weights[:, None]).sum(axis=0)

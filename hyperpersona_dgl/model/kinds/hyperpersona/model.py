"""The default model: a ridge head on frozen features, among them the state of a pretrained graph transformer."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from hyperpersona_dgl.core.encoder_spec import EncoderSpec
from hyperpersona_dgl.graph.backend import dgl
from hyperpersona_dgl.model.calibration import calibrate_columns
from hyperpersona_dgl.model.interface import Batch, Fit, Problem, Signature, Task
from hyperpersona_dgl.model.kinds.hyperpersona.blend import NetworkBlend, fit_network_blend, train_study_networks
from hyperpersona_dgl.model.kinds.hyperpersona.extractor import NETWORK_BLOCKS, FeatureExtractor
from hyperpersona_dgl.model.kinds.hyperpersona.head_inputs import (
    SharedInputs,
    compute_shared_inputs,
    select_head_inputs,
)
from hyperpersona_dgl.model.kinds.hyperpersona.ridge_head import RidgeHead, fit_ridge_head
from hyperpersona_dgl.model.kinds.hyperpersona.short_texts import LengthCalibration, fit_length_calibration
from hyperpersona_dgl.model.kinds.hyperpersona.topic import TopicEncoder
from hyperpersona_dgl.model.nn.base import GraphMember
from hyperpersona_dgl.model.nn.trainer import Trainer
from hyperpersona_dgl.utils.arrays import Array

_CASES_PER_SECOND = 1_000  # estimated from runs on Essays

# Keys in model files, which must not change.
_TOPIC_ENCODER_KEY = "topic_encoder"
_INTERCEPTS_KEY = "base"
_SLOPES_KEY = "slope"


class HyperPersonaModel(GraphMember):
    """A calibrated ridge head on the features of a `FeatureExtractor`, and on topic vectors where they help.

    Each column's output is::

        logit = length_calibration(intercept + slope * estimate)

    `estimate` is the head's estimate of `label - mean`. If the extractor has no pretrained network, a network is
    trained on the study instead, and `estimate` is a blend of both.

    Parameters
    ----------
    signature, header, arrays
        As for `Member`.
    extractor, topic_encoder : optional
        The objects that the members of one model share. By default, they are built from `header` and `arrays`.
    """

    name = "hyperpersona"
    description = (
        "ridge regression on pooled vectors, on their agreement with model-written statements of psychological "
        "constructs, and on the state of a two-layer graph transformer that was pretrained on open corpora (where no "
        "pretrained weights apply, the network is trained on the study and blended in), calibrated within the "
        "training data"
    )

    def __init__(
        self,
        signature: Signature,
        header: dict[str, Any],
        arrays: dict[str, Array],
        extractor: FeatureExtractor | None = None,
        topic_encoder: TopicEncoder | None = None,
    ) -> None:
        super().__init__(signature, header, arrays)
        self.extractor = extractor or FeatureExtractor(signature, header, arrays)
        self.ridge_head = RidgeHead.from_arrays(arrays)
        self.length_calibration = LengthCalibration.from_arrays(arrays)
        self.topic_encoder = None
        if header[_TOPIC_ENCODER_KEY]:
            topic_spec = EncoderSpec.from_dict(header[_TOPIC_ENCODER_KEY])
            self.topic_encoder = topic_encoder or TopicEncoder(topic_spec, signature.precision)

    @classmethod
    def restore_together(
        cls, signature: Signature, headers: Sequence[dict[str, Any]], member_arrays: Sequence[dict[str, Array]]
    ) -> list[Self]:
        """Restore members that share one extractor and one topic encoder."""
        members = []
        extractor = None
        topic_encoder = None
        for header, arrays in zip(headers, member_arrays, strict=True):
            member = cls(signature, header, arrays, extractor, topic_encoder)
            extractor = member.extractor
            topic_encoder = topic_encoder or member.topic_encoder
            members.append(member)
        return members

    @classmethod
    def expected_seconds(cls, problem: Problem) -> float:
        """Estimate the training time from the number of cases."""
        return (problem.settings.epochs or 1) * len(problem.cases) / _CASES_PER_SECOND

    @classmethod
    def prepare(cls, problem: Problem) -> None:
        """Compute the frozen features of every case."""
        problem.shared(compute_shared_inputs)

    @classmethod
    def fit_together(cls, problem: Problem, tasks: Sequence[Task]) -> list[Fit]:
        """Fit a head for each fold. Without a pretrained network, first train all folds' networks together."""
        shared = problem.shared(compute_shared_inputs)
        if shared.extractor.network is not None:
            return [cls.fit_head(problem, task, shared) for task in tasks]
        trainers = train_study_networks(problem, tasks)
        return [cls.fit_head(problem, task, shared, trainer) for task, trainer in zip(tasks, trainers, strict=True)]

    @classmethod
    def fit_head(cls, problem: Problem, task: Task, shared: SharedInputs, trainer: Trainer | None = None) -> Fit:
        """Fit the ridge head, blend it with the network of `trainer` if there is one, and calibrate the result."""
        signature = problem.signature
        rows = task.known
        labels = task.labels[rows]
        inputs = select_head_inputs(problem, task, shared)
        head, left_out_estimates = fit_ridge_head(
            inputs.features, inputs.blocks, labels, problem.groups[rows], shared.column_priors
        )
        intercepts, slopes = calibrate_columns(left_out_estimates, labels, signature.outcomes.binary)

        extractor = shared.extractor
        topic_spec = inputs.topic_encoder.spec.to_dict() if inputs.topic_encoder else None
        header = extractor.header | {_TOPIC_ENCODER_KEY: topic_spec}
        arrays = extractor.arrays | head.to_arrays() | {_INTERCEPTS_KEY: intercepts, _SLOPES_KEY: slopes}
        history: dict[str, Any] = {"pretrained": extractor.pretrained_identity, "topic_encoder": topic_spec}
        features = torch.tensor(inputs.features)
        if trainer is None:
            network_blocks = [inputs.blocks[name] for name in NETWORK_BLOCKS if name in inputs.blocks]
            history["graph_share"] = head.compute_variance_share(features, network_blocks)
        else:
            blend = fit_network_blend(trainer, rows, left_out_estimates, labels, signature.outcomes.binary)
            arrays |= blend.to_arrays()
            history |= trainer.history | {"graph_share": blend.share}

        arrays |= LengthCalibration.create_identity(signature.outcomes.width).to_arrays()
        uncalibrated_member = cls(signature, header, arrays, extractor, inputs.topic_encoder)
        training_logits = intercepts + slopes * head.predict(features).numpy()
        calibration = fit_length_calibration(problem, rows, training_logits, uncalibrated_member.logits)
        member = cls(signature, header, arrays | calibration.to_arrays(), extractor, inputs.topic_encoder)

        left_out = np.full(task.labels.shape, np.nan)
        left_out_logits = torch.tensor(intercepts + slopes * left_out_estimates)
        left_out[rows] = calibration.calibrate_logits(left_out_logits, problem.cases.pooled.n_words[rows]).numpy()
        return Fit(member, left_out, history)

    @cached_property
    def blend(self) -> NetworkBlend | None:
        """The network that was trained on the study, or None if the member has none."""
        return NetworkBlend.from_arrays(self.arrays, self.signature)

    def features_kept(self, column: int) -> int | None:
        """Count the dimensions that the feature mask keeps, which all columns share."""
        network = self.blend.network if self.blend else self.extractor.network
        return None if network is None else int(network.mask().sum())

    @torch.no_grad()
    def logits(self, batch: Batch) -> Array:
        """Return the logits [cases, columns], from cached features where the member has no network of its own."""
        if self.blend:
            return super().logits(batch)
        estimates = self._predict_linear(batch, torch.from_numpy(self.extractor.compute_features(batch)))
        return self._calibrate_estimates(batch, estimates).numpy()

    def forward(self, batch: Batch, graph: dgl.DGLGraph, vectors: Mapping[str, Tensor]) -> Tensor:
        """Return the logits [cases, columns]."""
        estimates = self._predict_linear(batch, self.extractor.forward(batch, graph, vectors))
        if self.blend:
            estimates = self.blend.mix_estimates(estimates, graph, vectors)
        return self._calibrate_estimates(batch, estimates)

    def attribute_text_term(self, batch: Batch, columns: Sequence[int]) -> tuple[Array, Array] | None:
        """Divide the part of the logits that the topic vectors determine among the sentences and words."""
        if self.topic_encoder is None:
            return None
        assert batch.encoded is not None
        topic_head = self.ridge_head.select_features(slice(-self.topic_encoder.spec.width, None))
        topic_vectors = torch.from_numpy(self.topic_encoder.compute_vectors(batch.texts))
        linear_share = 1 - self.blend.share if self.blend else 1
        length_slopes = self.length_calibration.get_slopes(batch.pooled.n_words).numpy()
        scales = linear_share * self.arrays[_SLOPES_KEY] * length_slopes  # [cases, columns]
        totals = scales * (topic_head.compute_deviations(topic_vectors).numpy() @ topic_head.weights)
        weights = scales[:, None, columns] * topic_head.weights[:, columns]
        return self.topic_encoder.distribute_totals(batch.texts, batch.encoded, weights, totals[:, columns])

    def _predict_linear(self, batch: Batch, features: Tensor) -> Tensor:
        """Return the head's estimates [cases, columns], given the extractor's `features` [cases, features]."""
        if self.topic_encoder:
            features = torch.cat([features, torch.from_numpy(self.topic_encoder.compute_vectors(batch.texts))], dim=1)
        return self.ridge_head.predict(features)

    def _calibrate_estimates(self, batch: Batch, estimates: Tensor) -> Tensor:
        logits = self.get_tensor(_INTERCEPTS_KEY) + self.get_tensor(_SLOPES_KEY) * estimates
        return self.length_calibration.calibrate_logits(logits, batch.pooled.n_words)

"""The baseline that ignores the text."""

import numpy as np
from scipy.special import logit

from hyperpersona_dgl.model.interface import Batch, Fit, Member, Problem, Task
from hyperpersona_dgl.utils.arrays import Array

_MIN_PROBABILITY = 1e-12  # keeps the logit of an absent class finite
_BASE_LOGITS_KEY = "base"  # a key in model files, which must not change


class MajorityModel(Member):
    """Predicts the base rate of each binary column, and the mean of each continuous one."""

    name = "majority"
    description = "the training cases' share of each class, or their mean"
    needs = "text"

    @classmethod
    def fit(cls, problem: Problem, task: Task) -> Fit:
        """Store the mean label of each column, as a logit if the column is binary."""
        means = np.nanmean(task.labels, axis=0)
        log_odds = logit(means.clip(_MIN_PROBABILITY, 1 - _MIN_PROBABILITY))
        base_logits = np.where(problem.signature.outcomes.binary, log_odds, means)
        left_out = np.where(np.isnan(task.labels), np.nan, base_logits)
        return Fit(cls(problem.signature, {}, {_BASE_LOGITS_KEY: base_logits}), left_out)

    def logits(self, batch: Batch) -> Array:
        """Return the same logits [cases, columns] for every case."""
        return np.tile(self.arrays[_BASE_LOGITS_KEY], (len(batch), 1))

"""Add a kind of model from outside the package: `python examples/new_kind.py hyperpersona.duckdb`.

With this one class it is cross-fitted, compared with the baselines, kept from scoring anyone whom it has seen,
and exported, like any other.
"""

import sys

import numpy as np

from hyperpersona_dgl import Study
from hyperpersona_dgl.encoded import Array
from hyperpersona_dgl.model.calibration import calibrate_columns
from hyperpersona_dgl.model.interface import Batch, Fit, Member, Problem, Task
from hyperpersona_dgl.model.kinds import register


@register
class Centroid(Member):
    """A linear model whose weights are the covariance of the document vector with the labels."""

    name = "centroid"
    description = "the projection of the document vector on its covariance with the labels"
    needs = "vectors"

    @classmethod
    def fit(cls, problem: Problem, task: Task) -> Fit:
        """Fit the direction on the training cases, and calibrate it on the validation cases."""
        vectors = problem.cases.pooled.vectors
        labels = task.labels[task.train]
        centre = vectors[task.train].mean(axis=0)
        centered_vectors = vectors[task.train] - centre
        direction = centered_vectors.T @ np.nan_to_num(labels - np.nanmean(labels, axis=0))  # [width, columns]
        direction *= np.nanstd(labels, axis=0) / (centered_vectors @ direction).std(axis=0)

        # The validation cases did not shape the direction, so they give an unbiased calibration.
        scores = np.full(task.labels.shape, np.nan)
        scores[task.validation] = (vectors[task.validation] - centre) @ direction
        intercepts, slopes = calibrate_columns(scores, task.labels, problem.signature.outcomes.binary)
        member = cls.of(problem, centre=centre, weights=direction * slopes, intercepts=intercepts)
        return Fit(member, left_out=intercepts + slopes * scores)

    def logits(self, batch: Batch) -> Array:
        """Return the logits of `batch`, of shape [cases, columns]."""
        return (batch.pooled.vectors - self.arrays["centre"]) @ self.arrays["weights"] + self.arrays["intercepts"]


if __name__ == "__main__":
    study = Study(sys.argv[1])
    metrics = study.train(model="centroid")
    print(metrics.query("metric in ('auc', 'r')").to_string(index=False))

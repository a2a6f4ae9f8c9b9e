"""Ridge regression on a case's mean vector, which is the standard method in psychology."""

from hyperpersona_dgl.model.interface import Batch, Fit, LogitFunction, Member, Problem, Task
from hyperpersona_dgl.model.linear.ridge import fit_calibrated_model, make_standardized_ridge_solver
from hyperpersona_dgl.utils.arrays import Array

# Keys in model files, which must not change.
_WEIGHTS_KEY = "weights"
_INTERCEPTS_KEY = "intercepts"


class LinearModel(Member):
    """Ridge regression on the standardized document vector."""

    name = "linear"
    description = "ridge regression on the standardised document vector"
    needs = "vectors"

    @classmethod
    def fit(cls, problem: Problem, task: Task) -> Fit:
        """Fit and calibrate ridge regression on all labeled cases."""
        solver = make_standardized_ridge_solver(problem.cases.pooled.vectors, task.labels, problem.groups)
        model = fit_calibrated_model(solver, task.labels, problem.signature.outcomes.binary)
        arrays = {_WEIGHTS_KEY: model.weights, _INTERCEPTS_KEY: model.intercepts}
        return Fit(cls(problem.signature, {}, arrays), model.left_out)

    def logits(self, batch: Batch) -> Array:
        """Return the logits [cases, columns]."""
        return batch.pooled.vectors @ self.arrays[_WEIGHTS_KEY] + self.arrays[_INTERCEPTS_KEY]

    def differentiable(self) -> LogitFunction:
        """Return `logits` as a torch function of the document vectors."""
        import torch

        weights = torch.tensor(self.arrays[_WEIGHTS_KEY])
        intercepts = torch.tensor(self.arrays[_INTERCEPTS_KEY])
        return lambda batch, graph, vectors: (vectors["doc"].double() @ weights + intercepts).float()

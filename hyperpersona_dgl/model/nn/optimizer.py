"""AdamW through torch's functional API. Its class imports torch's compiler, which outlasts a small study's epoch."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.optim.adamw import adamw


class _ParameterState(NamedTuple):
    """A parameter, the moving averages of its gradient and squared gradient, and its number of steps."""

    parameter: Tensor
    first_moment: Tensor
    second_moment: Tensor
    step_count: Tensor

    @classmethod
    def from_parameter(cls, parameter: Tensor) -> _ParameterState:
        return cls(parameter, torch.zeros_like(parameter), torch.zeros_like(parameter), parameter.new_zeros(()))


class AdamW:
    """AdamW with the default betas and epsilon of `torch.optim.AdamW`, and a parameter group for each learning rate."""

    def __init__(self, parameters_by_rate: Mapping[float, Sequence[Tensor]], weight_decay: float) -> None:
        self._weight_decay = weight_decay
        self._states_by_rate = {
            learning_rate: [_ParameterState.from_parameter(parameter) for parameter in parameters]
            for learning_rate, parameters in parameters_by_rate.items()
        }

    @torch.no_grad()
    def step(self) -> None:
        """Update the parameters that have a gradient, and clear it. A frozen parameter has none, and is unchanged."""
        for learning_rate, all_states in self._states_by_rate.items():
            states = [state for state in all_states if state.parameter.grad is not None]
            if not states:
                continue
            adamw(
                params=[state.parameter for state in states],
                grads=[state.parameter.grad for state in states if state.parameter.grad is not None],
                exp_avgs=[state.first_moment for state in states],
                exp_avg_sqs=[state.second_moment for state in states],
                max_exp_avg_sqs=[],
                state_steps=[state.step_count for state in states],
                fused=True,
                lr=learning_rate,
                weight_decay=self._weight_decay,
                beta1=0.9,
                beta2=0.999,
                eps=1e-8,
                amsgrad=False,
                maximize=False,
            )
            for state in states:
                state.parameter.grad = None

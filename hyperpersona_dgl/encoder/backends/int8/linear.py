"""A linear layer with 8-bit weights and inputs, which oneDNN multiplies."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from hyperpersona_dgl.utils.arrays import Array

# The share of the inputs' range that SmoothQuant moves into the weights. This one keeps document vectors closest.
_SMOOTHING_ALPHA = 0.62


def quantize_linear(weight: Tensor, bias: Tensor, input_maxima: Tensor) -> dict[str, Tensor]:
    """Smooth a linear layer (SmoothQuant) and round its weights to 8 bits.

    Parameters
    ----------
    weight : Tensor of shape (outputs, inputs)
    bias : Tensor of shape (outputs,)
    input_maxima : Tensor of shape (inputs,)
        The largest magnitude of each input channel on the calibration text.

    Returns
    -------
    dict of str to Tensor
        The weights' `codes`, each output's `scale`, weight `sums` and `bias`, and each input's `smoothing` factor.
    """
    weight_maxima = weight.abs().amax(0).clamp_min(1e-5)
    smoothing = input_maxima.clamp_min(1e-5) ** _SMOOTHING_ALPHA / weight_maxima ** (1 - _SMOOTHING_ALPHA)
    weight = weight * smoothing
    # CPUs without VNNI add each two adjacent products in 16 bits. With inputs up to 255, that cannot overflow
    # if two adjacent codes sum to at most 128, which holds after rounding if their sum is scaled to 127.
    pair_sums = weight.view(len(weight), -1, 2).sum(2)
    scale = torch.maximum(weight.abs().amax(1), pair_sums.abs().amax(1)).clamp_min(1e-12) / 127
    codes = (weight / scale[:, None]).round()
    return {
        "codes": codes.to(torch.int8),
        "scale": scale,
        "sums": codes.sum(1) * scale,
        "bias": bias,
        "smoothing": 1 / smoothing,
    }


class QuantizedLinear:
    """The matrix product of a linear layer, from the tensors of `quantize_linear` under the keys `prefix + name`.

    The preceding kernel applies its `smoothing`, and the following kernel adds its `bias`.
    """

    def __init__(self, tensors: Mapping[str, Tensor], prefix: str, zero_point: int) -> None:
        self.bias = tensors[f"{prefix}bias"].clone().numpy()
        self.smoothing = tensors[f"{prefix}smoothing"].clone().numpy()
        self.input_width = len(self.smoothing)
        self._packed_weight = torch.ops.onednn.qlinear_prepack(tensors[f"{prefix}codes"], None)
        self._weight_scale = tensors[f"{prefix}scale"]
        self._weight_zero_points = torch.zeros(len(self._weight_scale), dtype=torch.int64)
        self._zero_point_correction = -zero_point * tensors[f"{prefix}sums"]

    def __call__(self, codes: Array) -> Array:
        """Map uint8 codes of shape (tokens, inputs) to (tokens, outputs), in units of each token's step."""
        unit_scale_and_zero_point = (1.0, 0)
        no_activation: tuple[str, list[float], str] = ("none", [], "")
        return torch.ops.onednn.qlinear_pointwise.default(
            torch.from_numpy(codes),
            *unit_scale_and_zero_point,
            self._packed_weight,
            self._weight_scale,
            self._weight_zero_points,
            self._zero_point_correction,
            *unit_scale_and_zero_point,
            torch.float32,
            *no_activation,
        ).numpy()


def run_trial_product() -> None:
    """Run one tiny product, to raise if this machine lacks oneDNN's operators, which are not public API."""
    width = 32
    tensors = quantize_linear(torch.ones(width, width), torch.zeros(width), torch.ones(width))
    QuantizedLinear(tensors, "", 0)(np.zeros((width, width), np.uint8))

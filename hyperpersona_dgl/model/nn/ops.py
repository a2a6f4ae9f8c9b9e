"""The three wide products of a graph-transformer layer, each on the library that computes it fastest.

DGL's `u_dot_v` and `u_mul_e_sum` process one element at a time, and are five times as slow on vectors this wide.
"""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

# oneDNN generates code for each new shape, which costs more than it saves on a product of fewer multiplications.
_MIN_FLOAT32_MULTIPLICATIONS = 100_000_000
_MIN_BFLOAT16_MULTIPLICATIONS = 10_000_000
_SHAPES_PER_OCTAVE = 8  # row counts are padded to one of this many sizes between consecutive powers of two
_SUM_MODE = 0  # ATen's code for `embedding_bag(mode="sum")`


def apply_linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None, *, bfloat16: bool = False) -> Tensor:
    """Map `inputs` [nodes, input_width] to float32 [nodes, output_width], like `torch.nn.functional.linear`.

    With `bfloat16`, the factors of a large product are rounded to that type.
    """
    multiplication_count = len(inputs) * weight.numel()
    if bfloat16 and multiplication_count >= _MIN_BFLOAT16_MULTIPLICATIONS:
        return _apply_bfloat16_linear(inputs, weight, bias)
    if multiplication_count >= _MIN_FLOAT32_MULTIPLICATIONS and torch.backends.mkldnn.is_available():
        return _apply_linear_as_convolution(inputs, weight, bias)
    return functional.linear(inputs, weight, bias)


def _apply_bfloat16_linear(inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """Multiply in bfloat16, with the rows padded so that oneDNN sees few distinct shapes."""
    row_count, input_width = inputs.shape
    row_multiple = max(1, 2 ** (row_count.bit_length() - 1) // _SHAPES_PER_OCTAVE)
    padding = -row_count % row_multiple
    padded_inputs = inputs.new_empty((row_count + padding, input_width), dtype=torch.bfloat16)
    padded_inputs[:row_count] = inputs
    padded_inputs[row_count:] = 0
    product = functional.linear(padded_inputs, weight.bfloat16())[:row_count].float()
    return product if bias is None else product.add_(bias)


def _apply_linear_as_convolution(inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """Multiply through `conv2d`, which torch runs on oneDNN: 1.6 times as fast as its BLAS on an AMD EPYC."""
    image = inputs[None, None].permute(0, 3, 1, 2)  # a view of shape [1, input_width, 1, nodes]
    # On one thread, torch uses oneDNN only if there is a dilation, which has no effect on a 1x1 filter.
    outputs = functional.conv2d(image, weight[:, :, None, None], bias, dilation=2)
    return outputs.permute(0, 2, 3, 1).flatten(0, 2)


@dataclass(frozen=True)
class SegmentIndex:
    """The layout of children that are sorted by parent.

    Attributes
    ----------
    parent_indices : Tensor of shape [children]
        The index of each child's parent.
    offsets : Tensor of shape [parents]
        The index of each parent's first child.
    """

    parent_indices: Tensor
    offsets: Tensor

    def compute_dots(self, children: Tensor, parents: Tensor) -> Tensor:
        """Return the dot product [children, 1] of each child's vector with its parent's."""
        return _SegmentDot.apply(self, children.contiguous(), parents)

    def compute_weighted_sums(self, children: Tensor, weights: Tensor) -> Tensor:
        """Return the sum [parents, width] of each parent's children, weighted by `weights` [children, 1]."""
        return _SegmentWeightedSum.apply(self, children.contiguous(), weights)


class _SegmentDot(torch.autograd.Function):
    """`SegmentIndex.compute_dots`. It is the gradient of the weighted sum, so torch has it as a backward operator."""

    @staticmethod
    def forward(context: Any, segments: SegmentIndex, children: Tensor, parents: Tensor) -> Tensor:
        context.segments = segments
        context.save_for_backward(children, parents)
        child_indices = torch.arange(len(children))
        dots = torch.ops.aten._embedding_bag_per_sample_weights_backward(
            parents.contiguous(), children, child_indices, segments.offsets, segments.parent_indices, _SUM_MODE
        )
        return dots[:, None]

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[None, Tensor | None, Tensor]:
        segments = context.segments
        children, parents = context.saved_tensors
        children_gradient = None
        if context.needs_input_grad[1]:
            children_gradient = parents.index_select(0, segments.parent_indices).mul_(gradient)
        return None, children_gradient, segments.compute_weighted_sums(children, gradient)


class _SegmentWeightedSum(torch.autograd.Function):
    """`SegmentIndex.compute_weighted_sums`, as an embedding bag whose table is the children."""

    @staticmethod
    def forward(context: Any, segments: SegmentIndex, children: Tensor, weights: Tensor) -> Tensor:
        context.segments = segments
        context.save_for_backward(children, weights)
        child_indices = torch.arange(len(children))
        flat_weights = weights.detach().flatten().contiguous()
        return functional.embedding_bag(
            child_indices, children.detach(), segments.offsets, mode="sum", per_sample_weights=flat_weights
        )

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[None, Tensor | None, Tensor]:
        segments = context.segments
        children, weights = context.saved_tensors
        children_gradient = None
        if context.needs_input_grad[1]:
            children_gradient = gradient.index_select(0, segments.parent_indices).mul_(weights)
        return None, children_gradient, segments.compute_dots(children, gradient)

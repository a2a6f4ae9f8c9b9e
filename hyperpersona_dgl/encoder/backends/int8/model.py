"""An encoder with 8-bit matrix products: oneDNN multiplies, and `kernels.py` does everything in between.

Each token has its own scale and integer products are exact, so a vector never depends on the rest of the batch.
Windows are concatenated without padding, and only attention processes them separately.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from hyperpersona_dgl.core.encoder_spec import MAX_WINDOW_TOKENS
from hyperpersona_dgl.encoder.backends.int8.compiler import load_kernels, run_kernel
from hyperpersona_dgl.encoder.backends.int8.constants import GELU_ZERO_POINT, TILE_ROWS, ZERO_POINT
from hyperpersona_dgl.encoder.backends.int8.linear import QuantizedLinear
from hyperpersona_dgl.utils.arrays import Array, get_segment_positions

_ROW_MULTIPLE = 16  # oneDNN generates new code for each row count, which takes as long as a product


class _Block:
    """The parameters of one transformer block, named as in `Family`."""

    def __init__(self, tensors: Mapping[str, Tensor], index: int) -> None:
        self.qkv = QuantizedLinear(tensors, f"{index}.qkv.", ZERO_POINT)
        self.attention_output = QuantizedLinear(tensors, f"{index}.attention_output.", ZERO_POINT)
        self.feed_forward_input = QuantizedLinear(tensors, f"{index}.feed_forward_input.", ZERO_POINT)
        self.feed_forward_output = QuantizedLinear(tensors, f"{index}.feed_forward_output.", GELU_ZERO_POINT)
        self.attention_norm = tensors[f"{index}.attention_norm"].numpy()
        self.output_norm = tensors[f"{index}.output_norm"].numpy()


@dataclass(frozen=True)
class _Workspace:
    """The buffers of one forward pass. The arrays of codes have padding rows, which the kernels ignore."""

    window_offsets: Array  # (windows + 1,)
    states: Array  # (tokens, width)
    steps: Array  # (tokens,), the quantization steps of the codes that were written last
    state_codes: Array
    attention_codes: Array
    feed_forward_codes: Array
    attention_scratch: tuple[Array, Array, Array]


class QuantizedModel:
    """A `TokenModel` that averages `layers`, from the `tensors` and `config` that `quantization.py` produces."""

    precision = "int8"
    device = "cpu"
    batch_tokens = 1024  # more would gain little in the products, and evict their outputs from the CPU's cache

    def __init__(self, tensors: Mapping[str, Tensor], config: Mapping[str, Any], layers: range) -> None:
        self.layers = layers
        self.max_window_tokens = min(MAX_WINDOW_TOKENS, len(tensors["position_embeddings"]))
        self._blocks = [_Block(tensors, index) for index in range(layers[-1])]
        self._token_embeddings = tensors["token_embeddings"].numpy()
        self._position_embeddings = tensors["position_embeddings"].numpy()
        self._embedding_norm = tensors["embedding_norm"].numpy()
        self._distance_bias = tensors["distance_bias"].numpy()
        self._output_offset = tensors["output_offset"].numpy()
        self._head_count = config["head_count"]
        self._head_size = self._blocks[0].attention_output.input_width // self._head_count
        self._epsilon = float(config["epsilon"])
        load_kernels()

    @torch.inference_mode()
    def __call__(self, windows: Sequence[Array]) -> Tensor:
        """Return the token vectors, of shape (tokens, width)."""
        lengths = np.array([len(window) for window in windows], np.int64)
        if lengths.max() > self.max_window_tokens:  # the kernels would write past their buffers
            raise ValueError(f"A window of {lengths.max()} tokens exceeds the limit of {self.max_window_tokens}.")
        workspace = self._allocate_workspace(lengths)

        # The first layer norm takes the token embeddings where later ones take a product.
        workspace.states[:] = self._position_embeddings[get_segment_positions(lengths)]
        embeddings = self._token_embeddings[np.concatenate(windows)]
        zero_bias = np.zeros(embeddings.shape[1], np.float32)
        self._add_and_normalize(workspace, embeddings, zero_bias, self._embedding_norm, self._blocks[0].qkv)

        layer_mean = np.zeros_like(workspace.states)
        for index, block in enumerate(self._blocks):
            next_block = self._blocks[(index + 1) % len(self._blocks)]  # the last block's codes are unused
            self._apply_attention(workspace, block)
            self._apply_feed_forward(workspace, block, next_block)
            if index + 1 in self.layers:
                layer_mean += workspace.states
        layer_mean *= np.float32(1 / len(self.layers))
        layer_mean += self._output_offset
        return torch.from_numpy(layer_mean)

    def _allocate_workspace(self, window_lengths: Array) -> _Workspace:
        token_count = int(window_lengths.sum())
        row_count = token_count + -token_count % _ROW_MULTIPLE
        block = self._blocks[0]
        return _Workspace(
            window_offsets=np.append(0, np.cumsum(window_lengths)),
            states=_allocate_aligned((token_count, block.qkv.input_width), torch.float32),
            steps=np.ones(token_count, np.float32),
            state_codes=_allocate_aligned((row_count, block.qkv.input_width), torch.uint8),
            attention_codes=_allocate_aligned((row_count, block.attention_output.input_width), torch.uint8),
            feed_forward_codes=_allocate_aligned((row_count, block.feed_forward_output.input_width), torch.uint8),
            attention_scratch=allocate_attention_scratch(self._head_count, self._head_size),
        )

    def _apply_attention(self, workspace: _Workspace, block: _Block) -> None:
        """Update the states with a block's attention sublayer."""
        run_kernel(
            "apply_attention",
            len(workspace.window_offsets) - 1,
            self._head_count,
            self._head_size,
            workspace.window_offsets,
            block.qkv(workspace.state_codes),
            block.qkv.bias,
            self._distance_bias,
            block.attention_output.smoothing,
            workspace.attention_codes,
            workspace.steps,
            *workspace.attention_scratch,
        )
        raw = block.attention_output(workspace.attention_codes)
        self._add_and_normalize(
            workspace, raw, block.attention_output.bias, block.attention_norm, block.feed_forward_input
        )

    def _apply_feed_forward(self, workspace: _Workspace, block: _Block, next_block: _Block) -> None:
        """Update the states with a block's feed-forward sublayer."""
        run_kernel(
            "apply_gelu",
            len(workspace.states),
            block.feed_forward_output.input_width,
            block.feed_forward_input(workspace.state_codes),
            block.feed_forward_input.bias,
            block.feed_forward_output.smoothing,
            workspace.feed_forward_codes,
            workspace.steps,
        )
        raw = block.feed_forward_output(workspace.feed_forward_codes)
        self._add_and_normalize(workspace, raw, block.feed_forward_output.bias, block.output_norm, next_block.qkv)

    def _add_and_normalize(
        self, workspace: _Workspace, raw: Array, bias: Array, norm: Array, next_linear: QuantizedLinear
    ) -> None:
        """Add a linear layer's output to the states, apply `norm`, and quantize the result for `next_linear`."""
        run_kernel(
            "apply_layer_norm",
            *workspace.states.shape,
            self._epsilon,
            raw,
            bias,
            norm,
            next_linear.smoothing,
            workspace.states,
            workspace.state_codes,
            workspace.steps,
        )


def allocate_attention_scratch(head_count: int, head_size: int) -> tuple[Array, Array, Array]:
    """Allocate the attention kernel's buffers: one window in int16, one head's arrays, and three rows of floats."""
    qkv_width = 3 * head_count * head_size
    head_scratch_size = MAX_WINDOW_TOKENS * head_size + TILE_ROWS * (2 * MAX_WINDOW_TOKENS + head_size + 1)
    return (
        _allocate_aligned((MAX_WINDOW_TOKENS + TILE_ROWS, qkv_width), torch.int16),
        _allocate_aligned((head_scratch_size,), torch.int32),
        _allocate_aligned((3, max(qkv_width, MAX_WINDOW_TOKENS)), torch.float32),
    )


def _allocate_aligned(shape: tuple[int, ...], dtype: torch.dtype) -> Array:
    """Allocate with torch, which, unlike numpy, aligns an array to a cache line for vector instructions."""
    return torch.empty(shape, dtype=dtype).numpy()

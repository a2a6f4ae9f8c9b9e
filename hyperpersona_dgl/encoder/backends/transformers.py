"""Run any encoder with transformers: exactly, in fp32, or in half precision on a GPU."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from hyperpersona_dgl.encoder import hub
from hyperpersona_dgl.exceptions import EncoderError
from hyperpersona_dgl.utils.arrays import Array
from hyperpersona_dgl.utils.messages import format_option

_CPU_BATCH_TOKENS = 1024  # the activations stay in the CPU's cache
_GPU_BATCH_TOKENS = 32_768  # about 1 GB of activations in a large model; halved if that does not fit
# Windows whose lengths fall in one bucket share a pass. A GPU gains more from large passes than padding costs.
_CPU_BUCKET_WIDTH = 8
_GPU_BUCKET_WIDTH = 64
# Apple's GPU, cuBLAS and cuDNN, and the CPU's allocator report a failed allocation as a plain RuntimeError.
_OUT_OF_MEMORY_MESSAGES = ("out of memory", "_STATUS_ALLOC_FAILED", "can't allocate memory", "not enough memory")


def is_out_of_memory(error: RuntimeError) -> bool:
    """Return whether torch raised `error` because an allocation failed on any device."""
    return isinstance(error, torch.OutOfMemoryError) or any(text in str(error) for text in _OUT_OF_MEMORY_MESSAGES)


class TransformersModel:
    """A `TokenModel` that averages `layers` of a transformers `model`, which it moves to `device` in place."""

    def __init__(self, model: Any, layers: range, device: str = "cpu", precision: str = "fp32") -> None:
        self.model = model.to(device, torch.float16 if precision == "fp16" else torch.float32)
        self.layers = layers
        self.device = device
        self.precision = precision
        self.batch_tokens = _CPU_BATCH_TOKENS if device == "cpu" else _GPU_BATCH_TOKENS
        self.max_window_tokens = hub.get_max_tokens(model.config)

    @torch.inference_mode()
    def __call__(self, windows: Sequence[Array]) -> Tensor:
        """Return the token vectors, of shape (tokens, width), halving the batch if memory runs out."""
        try:
            return self._encode_by_length(windows)
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
        # Retry outside the handler, whose traceback references the failed pass's tensors.
        if len(windows) == 1:
            raise EncoderError(
                f"The {self.device} device has too little free memory for this encoder. "
                f"Close other programs that use it, or use {format_option('device', 'cpu')}."
            )
        self.batch_tokens = min(self.batch_tokens, sum(map(len, windows)) // 2)
        middle = len(windows) // 2
        return torch.cat([self(windows[:middle]), self(windows[middle:])])

    def _encode_by_length(self, windows: Sequence[Array]) -> Tensor:
        """Encode windows of similar length together, and return the vectors in the original order."""
        bucket_width = _CPU_BUCKET_WIDTH if self.device == "cpu" else _GPU_BUCKET_WIDTH
        buckets: dict[int, list[int]] = defaultdict(list)
        for index, window in enumerate(windows):
            buckets[(len(window) - 1) // bucket_width].append(index)

        vectors_by_index: dict[int, Tensor] = {}
        for indices in buckets.values():
            bucket_vectors = self._encode_padded([windows[index] for index in indices])
            vectors_by_index.update(zip(indices, bucket_vectors, strict=True))
        return torch.cat([vectors_by_index[index] for index in range(len(windows))])

    def _encode_padded(self, windows: Sequence[Array]) -> list[Tensor]:
        """Encode windows in one padded pass, and return each one's vectors, of shape (length, width)."""
        lengths = np.array([len(window) for window in windows])
        attention_mask = np.arange(lengths.max()) < lengths[:, None]
        token_ids = np.full(attention_mask.shape, getattr(self.model.config, "pad_token_id", None) or 0)
        token_ids[attention_mask] = np.concatenate(windows)
        hidden_states = self.model(
            input_ids=torch.as_tensor(token_ids, device=self.device),
            attention_mask=torch.as_tensor(attention_mask, dtype=torch.int64, device=self.device),
            output_hidden_states=True,
        ).hidden_states
        layer_mean = torch.stack([hidden_states[layer] for layer in self.layers]).mean(0, dtype=torch.float32)
        return [vectors[:length] for vectors, length in zip(layer_mean, lengths, strict=True)]

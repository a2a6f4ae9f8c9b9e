"""The outputs of an encoder's frozen lower layers, which are the inputs of the layers that are fine-tuned."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import Tensor

from hyperpersona_dgl.core.encoder_spec import EncoderSpec
from hyperpersona_dgl.encoded import quantize_int8
from hyperpersona_dgl.encoder import hub
from hyperpersona_dgl.encoder.pipeline import EncodingPipeline
from hyperpersona_dgl.encoder.segmentation import segment_texts
from hyperpersona_dgl.utils.arrays import Array, split_by_budget


@dataclass(frozen=True)
class Window:
    """One window's hidden states, special tokens included, as int8 `codes` [tokens, width] and `scales` [tokens]."""

    codes: Array
    scales: Array

    def __len__(self) -> int:
        return len(self.codes)

    @property
    def states(self) -> Tensor:
        """The dequantized hidden states [tokens, width]."""
        return torch.from_numpy(self.codes * self.scales[:, None])


@lru_cache(maxsize=1)
def load_pretrained_model(spec: EncoderSpec) -> Any:
    """Load the transformers model. All callers share it, so copy any part before modifying it."""
    return hub.load_model(spec)


def compute_activations(pipeline: EncodingPipeline, layer: int, texts: Sequence[str]) -> list[list[Window]]:
    """Return the windows of each text after `layer`, where layer 0 is the embeddings."""
    spec = pipeline.spec
    if layer > 0:
        pipeline = replace(pipeline, spec=replace(spec, layers=f"{layer}-{layer}"))
    encoder = pipeline.load_encoder()
    aligned = encoder.align(segment_texts(texts, spec.language))
    token_windows = encoder.frame_windows(aligned.tokens, aligned.window_lengths)
    lengths = np.array([len(tokens) for tokens in token_windows])

    windows: list[Window] = []
    for batch_slice in split_by_budget(lengths, encoder.model.batch_tokens):
        if layer > 0:
            window_states = encoder.model(token_windows[batch_slice]).cpu().split(lengths[batch_slice].tolist())
        else:
            embeddings = load_pretrained_model(spec).embeddings
            window_states = tuple(embeddings(torch.tensor(tokens)[None])[0] for tokens in token_windows[batch_slice])
        windows.extend(Window(*quantize_int8(states.numpy())) for states in window_states)
    window_iterator = iter(windows)
    return [list(islice(window_iterator, window_count)) for window_count in aligned.window_counts.tolist()]

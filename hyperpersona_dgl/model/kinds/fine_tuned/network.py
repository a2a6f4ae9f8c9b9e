"""An encoder's upper layers and a linear head, as a trainable network."""

import copy
import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from hyperpersona_dgl.core.encoder_spec import MAX_WINDOW_TOKENS, EncoderSpec
from hyperpersona_dgl.encoder.backends.int8.architectures import FAMILIES
from hyperpersona_dgl.encoder.backends.selection import supports_bfloat16
from hyperpersona_dgl.model.kinds.fine_tuned.activations import Window, load_pretrained_model
from hyperpersona_dgl.model.nn.base import Network, Standardizer, StoredParts
from hyperpersona_dgl.utils.arrays import get_segment_ids

# Tokens x width x layers in one training step. Each keeps about 60 bytes for the backward pass, which totals 1 GB.
MAX_STEP_ELEMENTS = 16_000_000
_TOKENS_PER_PASS = 2048  # whose activations roughly fit the CPU cache
_PADDING_MULTIPLE = 32  # of window lengths, since oneDNN generates code for each new shape
_UNFREEZING_EPOCHS = 2  # half of the layers train in the first epoch, and all of them from the second
_SPECIAL_TOKEN_COUNT = 2  # the first and last token of each window

type Case = Sequence[Window]


class FineTuningNetwork(Network):
    """The encoder's layers above the frozen ones, up to the last that the store uses. `blocks[0]` is the topmost.

    A token's vector is its mean over those of the store's layers that this network sees, and a case's vector is the
    mean of its tokens. The blocks run without dropout, which cannot be given its own random generator.
    """

    def __init__(
        self, spec: EncoderSpec, frozen_layer_count: int, output_width: int, max_step_elements: int = MAX_STEP_ELEMENTS
    ) -> None:
        super().__init__()
        model = load_pretrained_model(spec)
        family = FAMILIES[model.config.model_type]
        trainable_blocks = model.get_submodule(family.blocks)[frozen_layer_count : spec.layer_range[-1]]
        self.blocks = copy.deepcopy(trainable_blocks[::-1])
        self.averaged_layer_count = min(len(spec.layer_range), len(self.blocks) + 1)
        self.max_step_tokens = max_step_elements // (spec.width * len(self.blocks))
        self.distance_bias = family.distance_bias(model) if family.distance_bias else None
        self.standardizer = Standardizer(spec.width)
        self.output = nn.Linear(spec.width, output_width)

    @property
    def stored_parts(self) -> StoredParts:
        """The submodules, by their keys in model files."""
        return {"blocks": self.blocks, "standardise": self.standardizer, "output": self.output}

    def begin_pass(self, cases: Sequence[Case], epoch: int, rng: np.random.Generator) -> None:
        """Unfreeze the blocks gradually, from the top down."""
        unfrozen_count = math.ceil(len(self.blocks) * (epoch + 1) / _UNFREEZING_EPOCHS)
        self.blocks[:unfrozen_count].requires_grad_()

    def collate(self, cases: Sequence[Case], rng: np.random.Generator | None = None) -> Sequence[Case]:
        """Return whole cases, except that a training step above `max_step_tokens` subsamples the longest ones."""
        if rng is None:
            return cases
        max_windows = max(len(case) for case in cases)
        while max_windows > 1 and _count_tokens(cases, max_windows) > self.max_step_tokens:
            max_windows = max_windows * 3 // 4
        return [_subsample_windows(case, max_windows, rng) for case in cases]

    def forward(self, cases: Sequence[Case], generator: torch.Generator | None = None) -> Tensor:
        """Return the logits [cases, columns], on the CPU."""
        return self.output(self.standardizer(self.compute_vectors(cases))).cpu()

    def compute_vectors(self, cases: Sequence[Case]) -> Tensor:
        """Return each case's vector [cases, width]. Training uses bfloat16 where supported; scoring uses float32."""
        device = self.output.weight.device
        width = self.output.in_features
        use_bfloat16 = self.training and supports_bfloat16(device.type)
        windows = [window for case in cases for window in case]
        case_indices = torch.tensor(get_segment_ids(np.array([len(case) for case in cases])), device=device)
        lengths = torch.tensor([len(window) for window in windows])
        padded_lengths = lengths + -lengths % _PADDING_MULTIPLE

        case_sums = torch.zeros(len(cases), width, device=device)
        for padded_length in padded_lengths.unique().tolist():
            bucket_indices = (padded_lengths == padded_length).nonzero()[:, 0]
            for window_indices in bucket_indices.split(_TOKENS_PER_PASS // padded_length):
                states = _pad_windows([windows[index] for index in window_indices.tolist()], padded_length, width)
                with torch.autocast(device.type, torch.bfloat16, enabled=use_bfloat16):
                    window_sums = self._sum_token_vectors(states.to(device), lengths[window_indices, None].to(device))
                case_sums = case_sums.index_add(0, case_indices[window_indices], window_sums)
        text_lengths = (lengths - _SPECIAL_TOKEN_COUNT).to(device, torch.float32)
        token_counts = case_sums.new_zeros(len(cases)).index_add(0, case_indices, text_lengths)
        return case_sums / token_counts.clamp_min(1)[:, None]

    def _sum_token_vectors(self, states: Tensor, lengths: Tensor) -> Tensor:
        """Run the blocks on padded `states` [windows, length, width], and sum the text tokens to [windows, width]."""
        positions = torch.arange(states.shape[1], device=states.device)
        attention_bias = torch.where(positions < lengths, 0, -torch.inf)[:, None, None]
        if self.distance_bias is not None:
            distance_indices = MAX_WINDOW_TOKENS + positions - positions[:, None]
            attention_bias = attention_bias + self.distance_bias.to(states.device)[:, distance_indices]
        is_text_token = ((positions > 0) & (positions < lengths - 1))[:, :, None]
        layer_sums = [(states * is_text_token).sum(1)]
        for block in self.blocks.eval()[::-1]:
            outputs = block(states, attention_mask=attention_bias)
            states = outputs[0] if isinstance(outputs, tuple) else outputs
            layer_sums.append((states * is_text_token).sum(1))
        return torch.stack(layer_sums[-self.averaged_layer_count :]).mean(0)


def _count_tokens(cases: Sequence[Case], max_windows: int) -> int:
    """Count the tokens in the first `max_windows` windows of every case."""
    return sum(len(window) for case in cases for window in case[:max_windows])


def _subsample_windows(case: Case, max_windows: int, rng: np.random.Generator) -> Case:
    if len(case) <= max_windows:
        return case
    return [case[index] for index in rng.permutation(len(case))[:max_windows]]


def _pad_windows(windows: Sequence[Window], length: int, width: int) -> Tensor:
    """Return the states of `windows` as one zero-padded tensor [windows, length, width]."""
    states = torch.zeros(len(windows), length, width)
    for index, window in enumerate(windows):
        states[index, : len(window)] = window.states
    return states

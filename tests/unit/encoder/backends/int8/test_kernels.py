import numpy as np
import pytest
import torch

from hyperpersona_dgl.encoder.backends.int8.compiler import load_kernels, run_kernel
from hyperpersona_dgl.encoder.backends.int8.model import allocate_attention_scratch

HEAD_COUNT = 2
WINDOW_LENGTHS = [1, 2, 3, 31, 32, 33, 255, 256]


def compute_torch_attention(qkv, distance_bias, head_size):
    outputs = []
    for window in torch.tensor(qkv).split(WINDOW_LENGTHS):
        query, key, value = window.view(-1, 3, HEAD_COUNT, head_size).permute(1, 2, 0, 3)
        positions = np.arange(len(window))
        scores = query @ key.mT + torch.tensor(distance_bias[:, 256 + positions - positions[:, None]])
        outputs.append(((scores * np.log(2)).softmax(-1) @ value).transpose(0, 1).flatten(1))
    return torch.cat(outputs).numpy()


@pytest.mark.slow  # the kernels are compiled on first use
@pytest.mark.parametrize("head_size", [32, 64])
def test_apply_attention_matches_torch(head_size):
    rng = np.random.default_rng(0)
    width = HEAD_COUNT * head_size
    offsets = np.append(0, np.cumsum(WINDOW_LENGTHS))
    qkv = rng.standard_normal((offsets[-1], 3 * width), np.float32)
    qkv[offsets[-2] :] = 1  # gives the largest sums that 32 bits must hold
    distance_bias = rng.standard_normal((HEAD_COUNT, 512), np.float32)
    distance_bias[1] = 0
    expected = compute_torch_attention(qkv, distance_bias, head_size)

    codes = np.empty((offsets[-1], width), np.uint8)
    steps = np.ones(offsets[-1], np.float32)
    sizes = (len(WINDOW_LENGTHS), HEAD_COUNT, head_size)
    parameters = (np.zeros(3 * width, np.float32), distance_bias, np.ones(width, np.float32))
    scratch = allocate_attention_scratch(HEAD_COUNT, head_size)
    load_kernels()
    run_kernel("apply_attention", *sizes, offsets, qkv, *parameters, codes, steps, *scratch)
    errors = np.abs((codes - 128.0) * steps[:, None] - expected)
    assert (errors < steps[:, None] / 2 + 0.02).all()

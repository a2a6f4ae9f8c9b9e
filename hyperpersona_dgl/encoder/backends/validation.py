"""The text and the criterion by which a faster backend is checked against fp32 on a CPU."""

from importlib.resources import files

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import Tensor

from hyperpersona_dgl.utils.arrays import Array

MIN_COSINE = 0.99  # a backend is used only if its token vectors have this mean cosine with fp32


def load_calibration_windows(tokenizer: Tokenizer, max_tokens: int) -> list[Array]:
    """Return the token ids of each bundled calibration paragraph, truncated to `max_tokens`."""
    paragraphs = (files("hyperpersona_dgl") / "data/calibration.txt").read_text("utf-8").splitlines()
    return [np.array(tokenizer.encode(paragraph).ids[:max_tokens]) for paragraph in paragraphs]


def compute_mean_cosine(vectors: Tensor, expected_vectors: Tensor) -> float:
    """Return the mean cosine between corresponding rows of two tensors of shape (tokens, width)."""
    return float(torch.cosine_similarity(vectors.cpu(), expected_vectors.cpu()).mean())

"""The interface that every encoder backend implements."""

from collections.abc import Sequence
from typing import Protocol

from torch import Tensor

from hyperpersona_dgl.utils.arrays import Array


class TokenModel(Protocol):
    """A model that maps windows of token ids to vectors. A window's vectors never depend on other windows.

    Attributes
    ----------
    precision : {"int8", "fp16", "fp32"}
        The precision of its matrix products.
    device : str
        The torch device that it runs on.
    batch_tokens : int
        The number of tokens per call at which it is fastest.
    max_window_tokens : int
        The number of tokens that it has positions for.
    """

    precision: str
    device: str
    batch_tokens: int
    max_window_tokens: int

    def __call__(self, windows: Sequence[Array]) -> Tensor:
        """Return the layer average of each token of the concatenated windows, of shape (tokens, width)."""

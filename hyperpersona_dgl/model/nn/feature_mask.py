"""The learned feature mask."""

import torch
from torch import Tensor, nn

from hyperpersona_dgl.model.nn.base import StoredParts

TEMPERATURE = 0.5  # tau in the paper's Eq. 4 and 6; it scales the gradient, and not the hard mask


class FeatureMask(nn.Module):
    """The paper's Eq. 4 and 6: m = 1[sigmoid((s + g) / tau) > 1/2], with g drawn from Gumbel(0, 1).

    The mask is hard, and has the gradient of the soft mask (a straight-through estimator). In evaluation mode, it
    keeps the features with s >= 0.
    """

    def __init__(self, width: int, initial_logit: float = 0.0) -> None:
        super().__init__()
        self.logits = nn.Parameter(torch.full((width,), initial_logit))

    @property
    def stored_parts(self) -> StoredParts:
        """The tensors, by their keys in model files."""
        return {"logits": self.logits}

    def forward(self, generator: torch.Generator | None = None) -> Tensor:
        """Return the mask [width] of zeros and ones (the paper's Eq. 4 and 6)."""
        if not self.training:
            return (self.logits >= 0).float()
        gumbel_noise = -torch.empty_like(self.logits).exponential_(generator=generator).log()
        soft_mask = torch.sigmoid((self.logits + gumbel_noise) / TEMPERATURE)
        return (soft_mask > 0.5).float() + (soft_mask - soft_mask.detach())

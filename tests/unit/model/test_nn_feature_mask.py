import numpy as np
import pytest
import torch

from hyperpersona_dgl.model.nn.feature_mask import FeatureMask


def test_feature_mask_samples_binary_values():
    sample = FeatureMask(20_000)(torch.Generator().manual_seed(0))
    assert set(sample.tolist()) == {0, 1}
    assert sample.mean().item() == pytest.approx(1 - np.exp(-1), abs=0.01)  # P(Gumbel > 0)


def test_feature_mask_passes_gradients():
    mask = FeatureMask(20_000)
    mask(torch.Generator().manual_seed(0)).sum().backward()
    assert (mask.logits.grad > 0).float().mean() > 0.99

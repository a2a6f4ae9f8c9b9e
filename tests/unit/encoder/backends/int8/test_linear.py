import torch

from hyperpersona_dgl.encoder.backends.int8.linear import quantize_linear


def test_quantize_linear_adjacent_products_fit_int16():
    torch.manual_seed(0)
    codes = quantize_linear(torch.rand(64, 32), torch.zeros(64), torch.ones(32))["codes"].int()
    assert codes.view(64, 16, 2).sum(2).abs().max() * 255 <= 32_767

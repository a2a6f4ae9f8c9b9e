"""Compare vectors and gradients."""

import torch


def compute_cosines(vectors, other_vectors):
    """Return the cosine between corresponding rows of two arrays."""
    return torch.cosine_similarity(torch.tensor(vectors), torch.tensor(other_vectors)).numpy()


def assert_close_with_gradients(actual, expected, leaves):
    """Assert that two tensors, and their gradients with respect to `leaves`, are close."""
    torch.testing.assert_close(actual, expected, atol=1e-4, rtol=1e-4)
    upstream = torch.randn_like(actual)
    actual_gradients = torch.autograd.grad(actual, leaves, upstream, materialize_grads=True)
    expected_gradients = torch.autograd.grad(expected, leaves, upstream, materialize_grads=True)
    torch.testing.assert_close(actual_gradients, expected_gradients, atol=1e-3, rtol=1e-3)

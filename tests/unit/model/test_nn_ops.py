from functools import partial

import pytest
import torch

from hyperpersona_dgl.graph.backend import dgl
from hyperpersona_dgl.model.nn.ops import SegmentIndex, apply_linear
from tests.support.vectors import assert_close_with_gradients


@pytest.mark.parametrize(
    ("row_count", "bfloat16", "tolerance"), [(7, True, 1e-5), (1001, True, 1e-2), (2100, False, 1e-5)]
)
@pytest.mark.parametrize("thread_count", [1, 2])
def test_apply_linear_matches_torch(row_count, bfloat16, tolerance, thread_count, request):
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    torch.set_num_threads(thread_count)
    torch.manual_seed(0)
    leaves = [torch.randn(shape, requires_grad=True) for shape in ((row_count, 384), (128, 384), (128,))]
    upstream = torch.randn(row_count, 128)
    output = apply_linear(*leaves, bfloat16=bfloat16)
    expected_output = torch.nn.functional.linear(*leaves)
    actual_tensors = (output, *torch.autograd.grad(output, leaves, upstream))
    expected_tensors = (expected_output, *torch.autograd.grad(expected_output, leaves, upstream))
    for actual, expected in zip(actual_tensors, expected_tensors, strict=True):
        assert (actual - expected).norm() <= tolerance * expected.norm()


@pytest.mark.parametrize("seed", range(10))
def test_segment_index_matches_dgl(seed):
    torch.manual_seed(seed)
    child_counts = torch.randint(3 if seed else 1, (6,))  # some parents have no child, and with seed 0 none has
    parent_ids = torch.repeat_interleave(child_counts)
    edges = {("word", "in", "sent"): (torch.arange(len(parent_ids)), parent_ids)}
    graph = dgl.heterograph(edges, {"word": len(parent_ids), "sent": 6})
    children = torch.randn(len(parent_ids), 5, requires_grad=True)
    parents = torch.randn(6, 5, requires_grad=True)
    index = SegmentIndex(parent_ids, child_counts.cumsum(0) - child_counts)
    actual = index.compute_weighted_sums(children, index.compute_dots(children, parents))
    expected = dgl.ops.u_mul_e_sum(graph, children, dgl.ops.u_dot_v(graph, children, parents))
    assert_close_with_gradients(actual, expected, [children, parents])

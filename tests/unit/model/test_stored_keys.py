"""The keys that networks store their weights under."""

from functools import partial

import numpy as np
import pytest
import torch

from hyperpersona_dgl.model.kinds.cnn import CnnNetwork
from hyperpersona_dgl.model.kinds.ensemble import BiLstmNetwork
from hyperpersona_dgl.model.kinds.gcn import GcnNetwork
from hyperpersona_dgl.model.kinds.hyperpersona.network import PooledNetwork
from hyperpersona_dgl.model.kinds.paper import PaperNetwork
from hyperpersona_dgl.model.nn.base import get_stored_key

LEVELS = ("doc", "sent", "word")
each_network = pytest.mark.parametrize(
    "build_network",
    [
        partial(PooledNetwork, 8, LEVELS, 2),
        partial(PaperNetwork, 8, LEVELS),
        partial(CnnNetwork, 8, 2),
        partial(BiLstmNetwork, 8, 2),
        partial(GcnNetwork, np.zeros((3, 1), np.int32), np.ones((3, 1), np.float32), 2),
    ],
    ids=lambda build_network: build_network.func.__name__,
)


@each_network
def test_stored_parts_lists_every_part(build_network):
    for module in build_network().modules():
        if type(module).__module__.startswith("hyperpersona_dgl"):
            parts = [*module.children(), *module.parameters(recurse=False), *module.buffers(recurse=False)]
            assert {id(part) for part in module.stored_parts.values()} == {id(part) for part in parts}


@each_network
def test_restored_inverts_saved(build_network):
    network = build_network()
    restored = build_network.func.restored(network.saved("network."), "network.", *build_network.args)
    torch.testing.assert_close(restored.state_dict(), network.state_dict(), atol=1e-3, rtol=1e-3)


def test_get_stored_key_translates_nested_names():
    assert get_stored_key(PooledNetwork(8, LEVELS, 2), "layers.0.skip.weight") == "layers.0.own.weight"


def test_get_stored_key_keeps_unlisted_names():
    network = PooledNetwork(8, LEVELS, 2)
    network.gate = torch.nn.Linear(1, 1)
    assert get_stored_key(network, "gate.bias") == "gate.bias"

"""`FineTuningNetwork.collate`, which limits the size of a training step."""

import numpy as np
import pytest

from hyperpersona_dgl.encoder.resolution import resolve_encoder_spec
from hyperpersona_dgl.model.kinds.fine_tuned.activations import Window
from hyperpersona_dgl.model.kinds.fine_tuned.network import FineTuningNetwork
from tests.support.factories import TINY_ENCODER

pytestmark = pytest.mark.slow  # the fixture loads the pretrained encoder

WINDOW = Window(np.zeros((100, 128), np.int8), np.ones(100, np.float32))


@pytest.fixture(scope="module")
def network():
    """Create a network whose steps have at most 1,000 tokens, which is ten windows."""
    spec = resolve_encoder_spec(None, encoder=TINY_ENCODER, layers="1-2")
    return FineTuningNetwork(spec, 0, 1, max_step_elements=128 * 2 * 1000)


def test_collate_keeps_cases_within_step_limit(network):
    cases = network.collate([[WINDOW] * 2, [WINDOW] * 8], np.random.default_rng(0))
    assert [len(case) for case in cases] == [2, 8]


def test_collate_subsamples_only_long_case(network):
    short_case, long_case = network.collate([[WINDOW] * 2, [WINDOW] * 500], np.random.default_rng(0))
    assert len(short_case) == 2
    assert 4 <= len(long_case) <= 8


def test_collate_keeps_all_windows_for_scoring(network):
    assert [len(case) for case in network.collate([[WINDOW] * 500])] == [500]

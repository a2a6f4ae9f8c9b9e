"""The `draw` command."""

from pathlib import Path

import pytest

pytestmark = pytest.mark.parametrize("kind", ["hypergraph", "hierarchy"])


def test_draw_selects_sentence_range(hp, ingested, kind):
    hp("draw", "sample-001", "-o", "a.svg", "--kind", kind, "--sentences", "1-1")
    svg = Path("a.svg").read_text()
    assert "delights" in svg
    assert "architecture" not in svg


def test_draw_writes_png(hp, ingested, kind):
    hp("draw", "sample-001", "-o", "a.png", "--kind", kind)
    assert Path("a.png").read_bytes().startswith(b"\x89PNG")

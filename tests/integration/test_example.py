"""`hp example` writes the bundled files."""

from pathlib import Path

from tests.support.paths import SAMPLE_PATH


def test_example_writes_sample_by_default(hp):
    hp("example")
    assert [path.name for path in Path().iterdir()] == ["sample.csv"]
    assert Path("sample.csv").read_bytes() == SAMPLE_PATH.read_bytes()


def test_example_keeps_existing_file(hp):
    Path("study.csv").write_text("mine")
    assert "--force" in hp.capture_error("example", "-o", "study.csv")
    assert Path("study.csv").read_text() == "mine"


def test_example_rejects_unknown_name(hp):
    assert "sample" in hp.capture_error("example", "../calibration")

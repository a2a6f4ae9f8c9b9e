"""Atomic writes and their temporary files."""

import stat
from pathlib import Path

import pytest

from hyperpersona_dgl.utils.atomic_write import create_scratch_directory, write_atomically


def test_write_atomically_creates_owner_only_file_and_no_other():
    path = Path("scores.csv")
    with write_atomically(path, registry_directory=Path("registry")) as temp_path:
        temp_path.write_text("new")
        (create_scratch_directory(temp_path) / "sheet.xml").touch()
    assert path.read_text() == "new"
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert list(Path().iterdir()) == [path]


def test_write_atomically_keeps_original_after_error():
    path = Path("scores.csv")
    path.write_text("original")
    with pytest.raises(RuntimeError), write_atomically(path) as temp_path:
        temp_path.write_text("partial")
        raise RuntimeError
    assert path.read_text() == "original"
    assert list(Path().iterdir()) == [path]

"""The build backend rejects an altered DGL. scripts/check_wheels.sh checks a complete build."""

import runpy
import sys
import zipfile
from pathlib import Path

import pytest

BACKEND_PATH = Path(__file__).parents[3] / "build_backend" / "bundle_dgl.py"


@pytest.mark.slow
def test_build_editable_rejects_dgl_wheel_with_wrong_hash(tmp_path, monkeypatch, capfd):
    version = "1.1.2" if sys.platform == "win32" else "1.1.3"
    with zipfile.ZipFile(f"dgl-{version}-py3-none-any.whl", "w") as archive:
        archive.writestr(f"dgl-{version}.dist-info/METADATA", f"Metadata-Version: 2.1\nName: dgl\nVersion: {version}\n")
        archive.writestr(f"dgl-{version}.dist-info/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any\n")
    monkeypatch.delenv("UV", raising=False)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    backend = runpy.run_path(str(BACKEND_PATH))

    with pytest.raises(SystemExit, match="Could not add DGL"):
        backend["build_editable"]("dist")
    assert "DO NOT MATCH THE HASHES" in capfd.readouterr().err
    assert not Path("dist").exists()

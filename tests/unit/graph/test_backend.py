import os
import subprocess
import sys

import pytest


@pytest.mark.slow
def test_import_dgl_is_silent_and_leaves_no_trace(tmp_path):
    script = (
        "import os, hyperpersona_dgl\n"
        "os.environ.pop('DGLBACKEND', None)\n"
        "from hyperpersona_dgl.graph.backend import dgl\n"
        "print(dgl.backend.backend_name, 'DGLBACKEND' in os.environ)\n"
    )
    environment = os.environ | {"HOME": str(tmp_path)}
    result = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True, check=True)
    assert (result.stdout, result.stderr) == ("pytorch False\n", "")
    assert list(tmp_path.iterdir()) == []

import subprocess
import sys

import pytest


@pytest.mark.slow
@pytest.mark.parametrize("has_gpu", [False, True])
def test_configure_process_exits_without_leak_report(has_gpu):
    script = (
        "from hyperpersona_dgl.cli import process\n"
        f"process._has_gpu_driver = lambda: {has_gpu}\n"
        "process.configure_process()\n"
        "try:\n"
        "    import triton\n"
        "except ImportError:\n"
        "    pass\n"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert result.stderr == ""

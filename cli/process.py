"""Process-wide settings that the `hp` command applies and that the library must leave to its caller."""

import atexit
import gc
import io
import os
import sys
from pathlib import Path

# Importing torch creates a million long-lived objects, which the default threshold would scan repeatedly.
_GC_THRESHOLD = 200_000
_ENVIRONMENT_DEFAULTS = {
    "DGLBACKEND": "pytorch",  # otherwise DGL prints a notice and writes to the home directory
    "GOMP_SPINCOUNT": "1000",  # otherwise idle OpenMP threads spin, which halves the speed on a busy machine
    "HF_HUB_DISABLE_TELEMETRY": "1",
}
# Device files of NVIDIA's driver, AMD's driver and WSL's GPU bridge. torch installs triton on Linux only.
_GPU_DEVICE_FILES = ("/dev/nvidiactl", "/dev/kfd", "/dev/dxg")


def configure_process() -> None:
    """Set up standard output, the environment and the garbage collector. Call this before importing torch."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    for name, value in _ENVIRONMENT_DEFAULTS.items():
        os.environ.setdefault(name, value)
    if not _has_gpu_driver():
        # transformers imports triton if it can, although only a GPU uses it. A None entry makes that import fail.
        sys.modules.setdefault("triton", None)  # type: ignore[arg-type]
    gc.set_threshold(_GC_THRESHOLD)
    atexit.register(_skip_final_collection)


def _has_gpu_driver() -> bool:
    """Return whether a GPU driver is present, without the cost of importing torch."""
    return any(Path(device_file).exists() for device_file in _GPU_DEVICE_FILES)


def _skip_final_collection() -> None:
    """Freeze all objects, which saves over a second at exit, unless triton would then report them as leaked."""
    if sys.modules.get("triton") is None:
        gc.freeze()

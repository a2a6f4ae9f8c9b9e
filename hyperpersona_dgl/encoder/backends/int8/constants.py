"""The constants and the target CPU that the kernels, their compiler and their caller must agree on."""

import os
from functools import cache
from typing import NamedTuple

from llvmlite import binding as llvm

ZERO_POINT = 128  # the 8-bit code that represents zero
GELU_ZERO_POINT = 64  # the same after GELU, whose outputs are rarely negative
TILE_ROWS = 4  # the queries that attention processes at a time
BLOCK_SIZE = 32  # keys, and a head's columns, are padded to a multiple of this: two AVX-512 registers


class TargetCpu(NamedTuple):
    """A CPU's name and comma-separated features, in LLVM's notation."""

    name: str
    features: str


@cache
def get_target_cpu() -> TargetCpu:
    """Return the CPU to compile for: the host, unless Numba's environment variables name an older one."""
    return TargetCpu(
        name=os.environ.get("NUMBA_CPU_NAME", llvm.get_host_cpu_name()),
        features=os.environ.get("NUMBA_CPU_FEATURES", llvm.get_host_cpu_features().flatten()),
    )

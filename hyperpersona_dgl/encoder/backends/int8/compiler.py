"""Compile `kernels.py` once for this CPU, cache the machine code, and call it.

Importing Numba and reading its own cache would add half a second to every command. Its LLVM binding alone loads
machine code in a tenth of that, and neither needs a C compiler.
"""

import ctypes
import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numpy as np
from llvmlite import binding as llvm
from safetensors.numpy import load_file, save_file

from hyperpersona_dgl.encoder.backends.int8.constants import get_target_cpu
from hyperpersona_dgl.utils.cache import load_or_create_cached

_SOURCE_FILES = ("compiler.py", "constants.py", "kernels.py", "intrinsics.py")  # a change to any recompiles
_SCALAR_C_TYPES: dict[type, Any] = {int: ctypes.c_int64, float: ctypes.c_double}
_ENGINES: list[Any] = []  # never emptied, because machine code is freed with its engine


def load_kernels() -> None:
    """Load the kernels' machine code, compiling it if it is not cached. Call this before `run_kernel`."""
    if _ENGINES:
        return
    source = b"".join(Path(__file__).with_name(filename).read_bytes() for filename in _SOURCE_FILES)
    cache_key = (hashlib.sha256(source).hexdigest(), llvmlite.__version__, llvm.get_process_triple(), get_target_cpu())
    object_code = load_or_create_cached("kernels", cache_key, _write_object_code, _read_object_code)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _create_target_machine())
    engine.add_object_file(llvm.ObjectFileRef.from_data(object_code))
    engine.finalize_object()
    _ENGINES.append(engine)


def run_kernel(name: str, *arguments: Any) -> None:
    """Call a kernel with Python numbers and contiguous arrays. Sizes are not checked, and the GIL is released."""
    c_types = tuple(_SCALAR_C_TYPES.get(type(argument), ctypes.c_void_p) for argument in arguments)
    values = [argument.ctypes.data if isinstance(argument, np.ndarray) else argument for argument in arguments]
    _bind_kernel(name, c_types)(*values)


@cache
def _bind_kernel(name: str, c_types: tuple[Any, ...]) -> Callable[..., None]:
    return ctypes.CFUNCTYPE(None, *c_types)(_ENGINES[0].get_function_address(name))


def _read_object_code(path: Path) -> bytes:
    """Read cached machine code. It is stored under its hash, because running damaged code would crash the process."""
    ((digest, byte_array),) = load_file(path).items()
    object_code = byte_array.tobytes()
    if hashlib.sha256(object_code).hexdigest() != digest:
        raise ValueError(f"{path} is damaged")
    return object_code


def _write_object_code(path: Path) -> None:
    """Compile the kernels to machine code that does not depend on Numba's runtime, and save it."""
    module = _build_module()
    machine = _create_target_machine()
    # No kernel can fail, so these passes remove the code in which Numba reports a failure to Python.
    pass_manager = llvm.create_new_module_pass_manager()
    pass_manager.add_ipsccp_pass()
    pass_manager.add_simplify_cfg_pass()
    pass_manager.add_global_dead_code_eliminate_pass()
    pass_manager.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
    for function in module.functions:
        if function.is_declaration and not function.name.startswith("llvm."):
            raise RuntimeError(f"the kernels call {function.name}, which needs Numba's runtime")
    object_code = machine.emit_object(module)
    save_file({hashlib.sha256(object_code).hexdigest(): np.frombuffer(object_code, np.uint8)}, path)


def _build_module() -> Any:
    """Return one LLVM module that holds each kernel under its Python name, with C types from its annotations."""
    from numba import cfunc, types

    from hyperpersona_dgl.encoder.backends.int8.kernels import COMPILE_OPTIONS, KERNELS

    scalar_types = {int: types.int64, float: types.float64}
    linked_module = llvm.parse_assembly("")
    for kernel in KERNELS:
        annotations = [annotation for name, annotation in kernel.__annotations__.items() if name != "return"]
        parameter_types = [scalar_types.get(annotation, types.voidptr) for annotation in annotations]
        compiled_kernel = cfunc(types.void(*parameter_types), **COMPILE_OPTIONS)(kernel)
        module = llvm.parse_assembly(compiled_kernel.inspect_llvm())
        module.get_function(compiled_kernel.native_name).name = kernel.__name__
        linked_module.link_in(module)
    return linked_module


def _create_target_machine() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    cpu = get_target_cpu()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(cpu.name, cpu.features, opt=3, jit=True)

"""Run FAISS in this process or, on macOS, in a subprocess.

The macOS wheels of FAISS and torch each bundle an OpenMP runtime, and a process that starts both aborts. Modules that
import FAISS are therefore loaded by name, through a `FaissHost`, and import neither torch nor scikit-learn.
"""

import sys
from functools import cached_property
from pkgutil import resolve_name
from typing import Any

USES_SUBPROCESS = sys.platform == "darwin"
_subprocess_instances: dict[str, Any] = {}  # in a host's subprocess, holds its single instance


class FaissHost:
    """A callable proxy for a lazily created instance of the class at `class_path` ("module:Class")."""

    def __init__(self, class_path: str, *init_arguments: Any) -> None:
        self._class_path = class_path
        self._init_arguments = init_arguments

    def __call__(self, *arguments: Any) -> Any:
        """Call the instance with `arguments`, and return its result."""
        if USES_SUBPROCESS:
            return self._executor.submit(_call_instance, self._class_path, self._init_arguments, arguments).result()
        return self._local_instance(*arguments)

    @cached_property
    def _local_instance(self) -> Any:
        return resolve_name(self._class_path)(*self._init_arguments)

    @cached_property
    def _executor(self) -> Any:
        """The subprocess, which ends with the host. multiprocessing would import the user's script, and so torch."""
        from loky import ProcessPoolExecutor

        return ProcessPoolExecutor(max_workers=1)


def _call_instance(class_path: str, init_arguments: tuple[Any, ...], arguments: tuple[Any, ...]) -> Any:
    """Call the subprocess's instance, creating it on first use."""
    if class_path not in _subprocess_instances:
        _subprocess_instances[class_path] = resolve_name(class_path)(*init_arguments)
    return _subprocess_instances[class_path](*arguments)

"""A PEP 517 build backend: setuptools, with the `dgl` package added to each wheel.

DGL publishes no wheel for a current Python, so it cannot be an ordinary dependency. But its core is a C library that
does not link to Python, and DGL calls it through ctypes when its optional Cython module is absent. This backend
therefore copies DGL out of its own wheel for Python 3.11. `dgl.txt` pins that wheel's version and SHA-256.
"""

import email
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from setuptools import build_meta
from setuptools.build_meta import (  # noqa: F401 (the hooks that are used unchanged)
    build_sdist,
    get_requires_for_build_editable,
    get_requires_for_build_sdist,
    get_requires_for_build_wheel,
    prepare_metadata_for_build_editable,
    prepare_metadata_for_build_wheel,
)

type ConfigSettings = dict[str, Any] | None

DGL_REQUIREMENTS = Path(__file__).with_name("dgl.txt")
DGL_PYTHON_VERSION = "3.11"  # the newest Python that has wheels of DGL 1.1
# Optional binaries that load only under Python 3.11 or torch 1.12 to 2.1, and their source.
EXCLUDED_FILES = shutil.ignore_patterns("tensoradapter", "dgl_sparse", "*.cpython-*", "*.cpp", "__pycache__")


def build_wheel(
    wheel_directory: str, config_settings: ConfigSettings = None, metadata_directory: str | None = None
) -> str:
    """Build a wheel that contains DGL, and return its file name."""
    shutil.rmtree("build/lib", ignore_errors=True)  # setuptools would ship the deleted modules of an earlier build
    return _build_with_dgl(build_meta.build_wheel, wheel_directory, config_settings, metadata_directory)


def build_editable(
    wheel_directory: str, config_settings: ConfigSettings = None, metadata_directory: str | None = None
) -> str:
    """Build an editable wheel that contains DGL, and return its file name."""
    return _build_with_dgl(build_meta.build_editable, wheel_directory, config_settings, metadata_directory)


def _build_with_dgl(
    build_hook: Callable[..., str],
    wheel_directory: str,
    config_settings: ConfigSettings,
    metadata_directory: str | None,
) -> str:
    """Run the setuptools `build_hook`, and repack its wheel with DGL into `wheel_directory`."""
    with tempfile.TemporaryDirectory() as temp_name:
        temp_directory = Path(temp_name)
        dgl_root = _download_dgl(temp_directory / "dgl")
        pure_wheel = temp_directory / build_hook(temp_name, config_settings, metadata_directory)
        wheel_root = _unpack_wheel(pure_wheel, temp_directory / "unpacked")

        shutil.copytree(dgl_root / "dgl", wheel_root / "dgl", ignore=EXCLUDED_FILES)
        _fix_invalid_escapes(wheel_root / "dgl")
        _copy_platform_tag(dgl_root, wheel_root)

        pure_wheel.unlink()
        _run_module("wheel", "pack", wheel_root, "--dest-dir", temp_directory)
        (platform_wheel,) = temp_directory.glob("*.whl")
        Path(wheel_directory).mkdir(parents=True, exist_ok=True)
        shutil.copy(platform_wheel, wheel_directory)
        return platform_wheel.name


def _download_dgl(directory: Path) -> Path:
    """Download and verify DGL's wheel, and return the directory that it was unpacked into.

    The installer that started the build does the download, so the index, proxy and certificates in its configuration
    files and environment variables apply.
    """
    options: list[str | Path] = ["--quiet", "--no-deps", "--only-binary", ":all:"]
    options += ["--python-version", DGL_PYTHON_VERSION, "--require-hashes", "-r", DGL_REQUIREMENTS]
    uv_path = os.environ.get("UV")  # uv sets this for its subprocesses
    if uv_path:
        _run_command(uv_path, "pip", "install", *options, "--python", sys.executable, "--target", directory)
        return directory
    _run_module("pip", "download", *options, "--dest", directory)
    (dgl_wheel,) = directory.glob("*.whl")
    return _unpack_wheel(dgl_wheel, directory / "unpacked")


def _unpack_wheel(wheel_path: Path, directory: Path) -> Path:
    """Unpack a wheel below `directory`, and return the root of its contents."""
    _run_module("wheel", "unpack", wheel_path, "--dest", directory)
    (root,) = directory.iterdir()
    return root


def _fix_invalid_escapes(package_directory: Path) -> None:
    """Make raw the one docstring of DGL whose LaTeX causes a SyntaxWarning on import."""
    path = package_directory / "backend" / "backend.py"
    source = re.sub(rb'(def segment_reduce\(.*\):\s+)"""', rb'\1r"""', path.read_bytes())
    # The Apache License requires a modified file to say so.
    path.write_bytes(source + b"\n# Modified for hyperpersona-dgl: the docstring of segment_reduce is a raw string.\n")


def _copy_platform_tag(source_root: Path, target_root: Path) -> None:
    """Tag the unpacked wheel at `target_root` for any Python 3 on the platform of the one at `source_root`."""
    (source_path,) = source_root.glob("*.dist-info/WHEEL")
    (target_path,) = target_root.glob("*.dist-info/WHEEL")
    platform = email.message_from_bytes(source_path.read_bytes())["Tag"].rpartition("-")[2]
    metadata = email.message_from_bytes(target_path.read_bytes())
    metadata.replace_header("Tag", f"py3-none-{platform}")
    metadata.replace_header("Root-Is-Purelib", "false")
    target_path.write_bytes(metadata.as_bytes())


def _run_module(module: str, *arguments: str | Path) -> None:
    _run_command(sys.executable, "-m", module, *arguments)


def _run_command(*command: str | Path) -> None:
    """Run `command`. If it fails, end the build with a message below the command's own error output."""
    if subprocess.call(command) != 0:
        raise SystemExit(
            f"Could not add DGL to the wheel; this command failed: {' '.join(map(str, command))}\n"
            "DGL has wheels for Linux (x86-64, Arm), macOS (Arm) and Windows (x86-64). To download it from another "
            "index, set PIP_INDEX_URL or UV_DEFAULT_INDEX, or use a configuration file; command-line options do not "
            "reach this step."
        )

"""Write a file atomically and with owner-only permissions, and remove the temporary files of killed processes."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

# A temporary file is named .STEM.PID.draft.SUFFIX. Released versions use this name too, so their files are removed.
_TEMP_FILE_GLOB = ".*.draft*"
_TEMP_FILE_PATTERN = re.compile(r"\..*\.(?P<pid>\d{1,9})\.draft(\.\w+)?")


@contextmanager
def write_atomically(path: Path, suffix: str | None = None, registry_directory: Path | None = None) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` if the block succeeds, and is removed otherwise.

    A killed process cannot remove its temporary file, which may contain participants' text. The next call for the
    same directory removes it, and so does `remove_registered_temp_files`.

    Parameters
    ----------
    path : Path
        The destination.
    suffix : str, optional
        The suffix of the temporary path. The default is that of `path`.
    registry_directory : Path, optional
        A directory in which the temporary path is registered while the block runs.
    """
    temp_path = path.with_name(f".{path.stem}.{os.getpid()}.draft{suffix or path.suffix}")
    for orphaned_path in _find_orphaned_files(path.parent):
        with suppress(OSError):  # in a shared directory it may belong to another user
            _remove_temp_file(orphaned_path)
    with _register_temp_file(temp_path, registry_directory):
        try:
            temp_path.touch(mode=0o600)
            yield temp_path
            temp_path.replace(path)
        finally:
            _remove_temp_file(temp_path)


def create_scratch_directory(temp_path: Path) -> Path:
    """Create and return a directory for intermediate files, which is removed together with `temp_path`."""
    scratch_directory = _get_scratch_directory(temp_path)
    scratch_directory.mkdir(mode=0o700, exist_ok=True)
    return scratch_directory


def remove_registered_temp_files(registry_directory: Path) -> None:
    """Remove the temporary files that terminated processes registered, and then the registry if it is empty."""
    for entry_path in _find_orphaned_files(registry_directory):
        with suppress(OSError):  # a file on an unmounted drive is retried by a later command
            temp_path = Path(os.fsdecode(entry_path.read_bytes()))
            if temp_path.name == entry_path.name:
                _remove_temp_file(temp_path)
            entry_path.unlink()
    with suppress(OSError):
        registry_directory.rmdir()


def _get_scratch_directory(temp_path: Path) -> Path:
    return temp_path.with_name(f"{temp_path.name}-parts")


def _remove_temp_file(temp_path: Path) -> None:
    shutil.rmtree(_get_scratch_directory(temp_path), ignore_errors=True)
    temp_path.unlink(missing_ok=True)


@contextmanager
def _register_temp_file(temp_path: Path, registry_directory: Path | None) -> Iterator[None]:
    """Keep `temp_path` in a registry file of the same name while the block runs, if the registry is writable."""
    if registry_directory is None:
        yield
        return
    entry_path = registry_directory / temp_path.name
    with suppress(OSError):
        registry_directory.mkdir(mode=0o700, exist_ok=True)
        entry_path.touch(mode=0o600)
        entry_path.write_bytes(os.fsencode(temp_path))
    try:
        yield
    finally:
        with suppress(OSError):
            entry_path.unlink()
        remove_registered_temp_files(registry_directory)


def _find_orphaned_files(directory: Path) -> list[Path]:
    """Return the paths in `directory` that are named like a temporary file of a process that no longer runs."""
    orphaned_paths = []
    for path in directory.glob(_TEMP_FILE_GLOB):
        match = _TEMP_FILE_PATTERN.fullmatch(path.name)
        if match is None:
            continue
        import psutil

        if not psutil.pid_exists(int(match["pid"])):
            orphaned_paths.append(path)
    return orphaned_paths

"""Validate the path of an output file, and write to it without endangering any other file."""

import logging
import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path

from hyperpersona_dgl.exceptions import OutputError
from hyperpersona_dgl.storage.store import Store
from hyperpersona_dgl.utils.atomic_write import create_scratch_directory, write_atomically
from hyperpersona_dgl.utils.messages import format_option

logger = logging.getLogger(__name__)

_DUCKDB_MAGIC = b"DUCK"
_DUCKDB_MAGIC_OFFSET = 8  # the magic bytes follow the header's checksum


@contextmanager
def open_output_path(store: Store, path: Path, suffixes: Sequence[str], force: bool) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` if the block succeeds.

    Parameters
    ----------
    store : Store
        The store that is read. It registers the temporary path, so that `delete` can remove it after a crash.
    path : Path
        The destination that the user named.
    suffixes : sequence of str
        The valid suffixes, in lower case.
    force : bool
        Whether to overwrite an existing file. A store is never overwritten.

    Raises
    ------
    OutputError
        If `path` belongs to a store, has another suffix, exists without `force`, or is in a missing directory.
    """
    resolved_path = path.expanduser().resolve()
    suffix = path.suffix.lower()
    if _is_store_path(store, resolved_path):
        raise OutputError(f"{path} is a store, or part of one, and is never overwritten. Choose another file name.")
    if suffix not in suffixes:
        raise OutputError(f"The output path {path} must end in {' or '.join(suffixes)}.")
    if resolved_path.exists() and not force:
        raise OutputError(
            f"{path} already exists. Choose another file name, or pass {format_option('force', True)} to overwrite it."
        )
    if not resolved_path.parent.is_dir():
        raise OutputError(f"Cannot write {path.name}: the directory {resolved_path.parent} does not exist.")
    with (
        write_atomically(resolved_path, suffix, registry_directory=store.temp_registry_directory) as temp_path,
        _redirect_openpyxl_files(temp_path) if suffix == ".xlsx" else nullcontext(),
    ):
        yield temp_path
    logger.info(f"Wrote {path}.")


def _is_store_path(store: Store, resolved_path: Path) -> bool:
    """Return whether the path is this store, is in its index directory, or is any other DuckDB file."""
    if resolved_path == store.path or store.index_directory in resolved_path.parents:
        return True
    if not resolved_path.is_file():
        return False
    with resolved_path.open("rb") as file:
        file.seek(_DUCKDB_MAGIC_OFFSET)
        return file.read(len(_DUCKDB_MAGIC)) == _DUCKDB_MAGIC


@contextmanager
def _redirect_openpyxl_files(temp_path: Path) -> Iterator[None]:
    """Make openpyxl create its intermediate files where they are removed together with `temp_path`.

    openpyxl first writes each sheet to the system's temporary directory, where a killed export would leave
    participants' text. It has no setting for this, so its file factory is replaced for the duration of the block.
    """
    from openpyxl.worksheet import _writer

    scratch_directory = create_scratch_directory(temp_path)

    def create_scratch_file(suffix: str = "") -> str:
        descriptor, file_name = tempfile.mkstemp(suffix, dir=scratch_directory)
        os.close(descriptor)
        _writer.ALL_TEMP_FILES.append(file_name)  # openpyxl removes the name from this list when it has finished
        return file_name

    original_factory = _writer.create_temporary_file
    _writer.create_temporary_file = create_scratch_file
    try:
        yield
    finally:
        _writer.create_temporary_file = original_factory

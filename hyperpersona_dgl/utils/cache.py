"""Cache files that are slow to compute and can always be recomputed, in the user's cache directory."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

from hyperpersona_dgl.exceptions import OutputError

_KEY_LENGTH = 16  # hexadecimal digits: 64 bits make a collision among one user's files negligible


def load_or_create_cached[T](
    prefix: str, dependencies: object, write_file: Callable[[Path], None], read_file: Callable[[Path], T]
) -> T:
    """Return the contents of a cache file, creating it first if it is missing or damaged.

    Parameters
    ----------
    prefix : str
        The start of the file's name.
    dependencies : object
        Everything that determines the contents. Its `repr` is hashed into the file's name.
    write_file : callable
        Writes the contents to the path that it is passed.
    read_file : callable
        Reads the contents from the path that it is passed. Any exception counts as a cache miss, since each library
        raises its own for a damaged file.

    Raises
    ------
    OutputError
        If the cache directory is not writable.
    """
    key = hashlib.sha256(repr(dependencies).encode()).hexdigest()[:_KEY_LENGTH]
    directory = Path(os.environ.get("HP_CACHE") or user_cache_path("hyperpersona"))
    path = directory / f"{prefix}-{key}.safetensors"
    with suppress(Exception):
        return read_file(path)

    from filelock import FileLock

    try:
        directory.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            # Another process may have created the file while this one waited for the lock.
            with suppress(Exception):
                return read_file(path)
            temp_path = path.with_suffix(".tmp")
            write_file(temp_path)
            temp_path.replace(path)
    except OSError as error:
        raise OutputError(
            f"The cache directory {directory} cannot be written ({error.strerror}). "
            "Set HP_CACHE to a writable directory."
        ) from error
    return read_file(path)

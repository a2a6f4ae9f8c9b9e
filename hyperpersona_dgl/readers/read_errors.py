"""Translate the exceptions of the operating system and of parsing libraries into errors that name the file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hyperpersona_dgl.exceptions import HyperPersonaError, InputError, LimitError


@contextmanager
def translate_read_errors(path: Path) -> Iterator[None]:
    """Re-raise any failure within this context as an `InputError` that names `path`."""
    try:
        yield
    except HyperPersonaError:
        raise
    except MemoryError:
        raise LimitError(f"{path} does not fit in memory. Split it into smaller parts.") from None
    except Exception as error:  # each library has its own exception classes for a damaged file
        if isinstance(error, OSError) and error.filename:
            raise InputError(f"Cannot read {str(error.filename)[:300]}: {error.strerror}.") from None
        raise InputError(
            f"Cannot read {path} as a {path.suffix or 'text'} file ({str(error)[:200]}). It may be damaged, "
            "protected by a password or of another format; save it again."
        ) from error

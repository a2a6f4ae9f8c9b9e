"""Limit a change of `os.environ` to a block, for third-party libraries that offer no other setting."""

import os
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def override_environment(**variables: str) -> Iterator[None]:
    """Set `variables`, and on exit undo every change to the environment, including those made within the block."""
    original_environment = dict(os.environ)
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in os.environ.keys() - original_environment.keys():
            del os.environ[name]
        for name, value in original_environment.items():
            if os.environ.get(name) != value:
                os.environ[name] = value

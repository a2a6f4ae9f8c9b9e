"""Psychological scores from text. `Study` has the commands; `TextModel` and `TextVectors` need no store."""

from importlib import import_module
from typing import TYPE_CHECKING

from hyperpersona_dgl.core.version import __version__
from hyperpersona_dgl.exceptions import HyperPersonaError
from hyperpersona_dgl.utils.logs import configure_package_logger

if TYPE_CHECKING:
    from hyperpersona_dgl.estimators import TextModel, TextVectors
    from hyperpersona_dgl.study import Study

__all__ = ["HyperPersonaError", "Study", "TextModel", "TextVectors", "__version__"]

_MODULE_BY_CLASS = {"Study": "study", "TextModel": "estimators", "TextVectors": "estimators"}

configure_package_logger()


def __getattr__(name: str) -> object:
    """Import a public class on first use, since importing some of them takes seconds."""
    if name not in _MODULE_BY_CLASS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULE_BY_CLASS[name]}"), name)

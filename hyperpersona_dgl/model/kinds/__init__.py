"""The registry of model kinds. A kind is imported only when it is used, so that a simple one starts quickly."""

from functools import cache
from importlib.metadata import entry_points
from pkgutil import resolve_name

from hyperpersona_dgl.exceptions import OptionError
from hyperpersona_dgl.model.interface import Member

DEFAULT_KIND = "hyperpersona"
BASELINE_KIND = "majority"
DEFAULT_EVALUATED_KINDS = (DEFAULT_KIND, BASELINE_KIND, "tfidf", "linear")
_ENTRY_POINT_GROUP = "hyperpersona.models"
# Each built-in kind's name, which model files record, and its "module:class" within this package.
_BUILT_IN = {
    "hyperpersona": "hyperpersona.model:HyperPersonaModel",
    "paper": "paper:PaperModel",
    "tfidf": "tfidf:TfidfModel",
    "linear": "linear:LinearModel",
    "bagged-svm": "bagged_svm:BaggedSvmModel",
    "dictionary": "dictionary:DictionaryModel",
    "cnn": "cnn:CnnModel",
    "gcn": "gcn:GcnModel",
    "ensemble": "ensemble:EnsembleModel",
    "fine-tuned": "fine_tuned.model:FineTunedModel",
    "majority": "majority:MajorityModel",
}
_REGISTERED: dict[str, type[Member]] = {}


def register(kind: type[Member]) -> type[Member]:
    """Register a custom kind under its `name`, so that this process can train, evaluate and load it.

    For the `hp` command to find a kind, declare an entry point in the group `hyperpersona.models` instead.

    Parameters
    ----------
    kind : subclass of Member
        The class to register. It replaces any registered class of the same name.

    Returns
    -------
    subclass of Member
        `kind` itself, so that this function works as a decorator.

    Raises
    ------
    OptionError
        If a built-in kind has the same name.

    Examples
    --------
    >>> @register
    ... class CustomModel(Member):
    ...     name = "custom"
    >>> get_model_class("custom") is CustomModel
    True
    """
    if kind.name in _BUILT_IN:
        raise OptionError(f'"{kind.name}" is the name of a built-in model. Set another `name` on {kind.__name__}.')
    _REGISTERED[kind.name] = kind
    return kind


def get_model_class(name: str, recipe: str = "default") -> type[Member]:
    """Return the built-in, registered or installed kind called `name`.

    With `recipe="paper"`, the paper's network replaces the default kind.

    Raises
    ------
    OptionError
        If no kind has that name.
    """
    if name == DEFAULT_KIND and recipe == "paper":
        name = "paper"
    if name in _BUILT_IN:
        return resolve_name(f"{__name__}.{_BUILT_IN[name]}")
    if name in _REGISTERED:
        return _REGISTERED[name]
    installed_kinds = _find_installed_kinds()
    if name in installed_kinds:
        return resolve_name(installed_kinds[name])
    available_names = ", ".join([*_BUILT_IN, *_REGISTERED, *installed_kinds])
    raise OptionError(f'Unknown model "{name}". The available models are {available_names}.')


@cache
def _find_installed_kinds() -> dict[str, str]:
    """Return the "module:class" of each kind that an installed package declares, by name."""
    return {entry_point.name: entry_point.value for entry_point in entry_points(group=_ENTRY_POINT_GROUP)}

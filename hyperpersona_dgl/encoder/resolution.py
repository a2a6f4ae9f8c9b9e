"""Resolve the encoder options of a command to an `EncoderSpec`."""

import logging
import math
import re
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path

from hyperpersona_dgl.core.encoder_spec import CONTEXTS, MAX_WINDOW_TOKENS, NAMED_ENCODERS, EncoderSpec
from hyperpersona_dgl.encoder import hub
from hyperpersona_dgl.exceptions import OptionError
from hyperpersona_dgl.utils.messages import format_option

logger = logging.getLogger(__name__)

_LAYER_RANGE_PATTERN = re.compile(r"(?P<first>\d+)(?:\.0|-(?P<last>\d+))?")  # R passes 11 as 11.0


@dataclass(frozen=True)
class _Overrides:
    """Validated options, in the form that a spec holds. None means that the option was omitted."""

    layers: str | None
    context: str | None
    language: str | None


def resolve_encoder_spec(
    stored_spec: EncoderSpec | None,
    *,
    encoder: str | Path | None = None,
    layers: str | int | None = None,
    context: str | None = None,
    language: str | None = None,
) -> EncoderSpec:
    """Return the spec for a new store, or `stored_spec` if no option conflicts with it.

    An omitted option takes its default in a new store, and never conflicts with an existing store.

    Parameters
    ----------
    stored_spec : EncoderSpec or None
        The spec of the existing store, or None for a new store.
    encoder : str or Path, optional
        A key of `NAMED_ENCODERS`, a model's name on the hub, or a directory.
    layers, context, language : optional
        Values for the spec's attributes of these names.

    Raises
    ------
    OptionError
        If an option is invalid or conflicts with `stored_spec`.
    EncoderError
        If the encoder cannot be downloaded or loaded.
    """
    overrides = _parse_overrides(layers, context, language)
    if stored_spec is not None:
        _check_conflicts(stored_spec, str(encoder) if encoder else None, overrides)
        return stored_spec
    spec = _find_spec(str(encoder)) if encoder else _choose_default_spec(overrides.language)
    return _apply_overrides(spec, overrides)


def derive_encoder_spec(
    stored_spec: EncoderSpec,
    *,
    encoder: str | Path | None = None,
    layers: str | int | None = None,
    context: str | None = None,
    language: str | None = None,
) -> EncoderSpec:
    """Return the spec for a re-encoded copy of a store.

    An omitted `language` keeps its stored value. So do the other options, unless `encoder` is given.
    """
    overrides = _parse_overrides(layers, context, language)
    spec = stored_spec
    if encoder:
        spec = replace(_find_spec(str(encoder)), language=stored_spec.language)
    elif stored_spec.name == NAMED_ENCODERS["default"].name and overrides.language not in (None, "en"):
        spec = replace(_choose_default_spec(overrides.language), context=stored_spec.context)
    return _apply_overrides(spec, overrides)


def _parse_overrides(layers: str | int | None, context: str | None, language: str | None) -> _Overrides:
    if context not in (None, *CONTEXTS):
        raise OptionError(f'Unknown context "{context}". Use window, sentence or isolated.')
    return _Overrides(
        layers=None if layers is None else _parse_layers(layers),
        context=context,
        language=parse_language(language) if language else None,
    )


def _parse_layers(layers: str | int) -> str:
    """Return a layer number or range in the form "first-last"."""
    match = _LAYER_RANGE_PATTERN.fullmatch(str(layers).strip())
    if match:
        first_layer = int(match["first"])
        last_layer = int(match["last"] or first_layer)
        if 1 <= first_layer <= last_layer:
            return f"{first_layer}-{last_layer}"
    raise OptionError(f"{format_option('layers', layers)} is invalid. Use a range such as 6-8; the first layer is 1.")


def parse_language(language: str) -> str:
    """Return spaCy's code for a language tag: "de" for "de", "DE" or "de-AT"."""
    # spaCy has a package for each language. Listing those avoids importing it.
    spacy_module = find_spec("spacy")
    assert spacy_module and spacy_module.origin
    spacy_directory = Path(spacy_module.origin).parent
    supported_codes = sorted(path.parent.name for path in spacy_directory.glob("lang/*/__init__.py"))
    code = re.split("[-_]", language.strip().lower())[0]
    if code not in supported_codes:
        raise OptionError(
            f'Unknown language "{language}". Use its code, or xx for rules that suit most languages: '
            f"{', '.join(supported_codes)}."
        )
    return code


def _choose_default_spec(language: str | None) -> EncoderSpec:
    if language in (None, "en"):
        return NAMED_ENCODERS["default"]
    logger.info(
        f"The default encoder reads only English, so {format_option('language', language)} "
        f"uses {format_option('encoder', 'multilingual')}."
    )
    return NAMED_ENCODERS["multilingual"]


def _apply_overrides(spec: EncoderSpec, overrides: _Overrides) -> EncoderSpec:
    if overrides.layers and overrides.layers != spec.layers:
        spec = replace(spec, layers=overrides.layers)
        layer_count = hub.load_config(spec.name, spec.revision).num_hidden_layers
        if spec.layer_range[-1] > layer_count:
            raise OptionError(
                f"{format_option('layers', spec.layers)} goes past the {layer_count} layers of {spec.name}."
            )
    return replace(spec, context=overrides.context or spec.context, language=overrides.language or spec.language)


def _check_conflicts(stored_spec: EncoderSpec, encoder: str | None, overrides: _Overrides) -> None:
    """Raise `OptionError` if any option would give other vectors than `stored_spec` does."""
    conflicts = []
    if encoder and not _is_stored_encoder(encoder, stored_spec, overrides.layers):
        conflicts.append(format_option("encoder", encoder))
    for name, value, stored_value in (
        ("layers", overrides.layers, stored_spec.layers),
        ("context", overrides.context, stored_spec.context),
        ("language", overrides.language, stored_spec.language),
    ):
        if value not in (None, stored_value):
            conflicts.append(format_option(name, value))
    if conflicts:
        raise OptionError(
            f"This store's vectors come from the encoder {stored_spec}, and cannot be mixed with those of "
            f"{' '.join(conflicts)}. Omit that option, use another store, or copy this one with `hp reencode`."
        )


def _is_stored_encoder(encoder: str, stored_spec: EncoderSpec, layers: str | None) -> bool:
    """Return whether `encoder` names the stored one. A short name implies its layers; a model's name does not."""
    if _is_directory(encoder):
        return _resolve_directory(encoder) == stored_spec.name
    named_spec = NAMED_ENCODERS.get(encoder.lower())
    if named_spec is None:
        return _is_same_model(encoder, stored_spec.name)
    return _is_same_model(named_spec.name, stored_spec.name) and (layers or named_spec.layers) == stored_spec.layers


def _is_same_model(name: str, other_name: str) -> bool:
    """Compare two hub names. The hub also serves its oldest models without an owner, as in "bert-base-uncased"."""
    alias_pairs = [{spec.name, spec.name.split("/")[1]} for spec in NAMED_ENCODERS.values()]
    return name == other_name or {name, other_name} in alias_pairs


def _is_directory(encoder: str) -> bool:
    """Return whether `encoder` means a directory. One that could also be a short or hub name must hold a model."""
    directory = Path(encoder).expanduser()
    if directory.is_absolute() or encoder.startswith("."):
        return directory.is_dir()
    return (directory / "config.json").is_file()


def _resolve_directory(encoder: str) -> str:
    return str(Path(encoder).expanduser().resolve())


def _find_spec(encoder: str) -> EncoderSpec:
    """Return the spec, with default layers, of a directory, a short name or a name on the hub."""
    if _is_directory(encoder):
        return _infer_spec(_resolve_directory(encoder))
    for short_name, named_spec in NAMED_ENCODERS.items():
        if encoder.lower() == short_name or _is_same_model(encoder, named_spec.name):
            return named_spec
    return _infer_spec(encoder)


def _infer_spec(name: str) -> EncoderSpec:
    """Build a spec from a model's config and tokenizer."""
    revision = hub.resolve_revision(name)
    config = hub.load_config(name, revision)
    tokenizer = hub.load_pretrained_tokenizer(name, revision)
    is_uncased = tokenizer.encode("The Dog").ids == tokenizer.encode("the dog").ids
    return EncoderSpec(
        name=name,
        revision=revision,
        layers=_choose_default_layers(config.num_hidden_layers),
        context="window",
        width=config.hidden_size,
        lowercase=is_uncased,
        window=min(MAX_WINDOW_TOKENS, hub.get_max_tokens(config)),
    )


def _choose_default_layers(layer_count: int) -> str:
    """Return three layers that end at three quarters of the depth. Later ones specialize in the pretraining task."""
    last_layer = math.ceil(layer_count * 3 / 4)
    return f"{max(1, last_layer - 2)}-{last_layer}"

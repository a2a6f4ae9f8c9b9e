"""Resolve the names of measures: the store's own come first, and then those that the package ships."""

import difflib
from dataclasses import dataclass

from hyperpersona_dgl.exceptions import OptionError
from hyperpersona_dgl.features import persistence
from hyperpersona_dgl.features.constructs import Measure
from hyperpersona_dgl.model.pretrained import cards
from hyperpersona_dgl.options.common import Names
from hyperpersona_dgl.storage import features
from hyperpersona_dgl.storage.features import FeatureDefinition
from hyperpersona_dgl.storage.store import Store
from hyperpersona_dgl.utils.formatting import quote_value
from hyperpersona_dgl.utils.messages import format_option
from hyperpersona_dgl.utils.sequences import split_option_values

ALL_MEASURES = "all"


@dataclass(frozen=True)
class SelectedMeasure:
    """A measure to compute.

    Attributes
    ----------
    name : str
        The name, in its stored or shipped spelling.
    statements : Measure or None
        The user's statements, or None for a shipped measure.
    language : str
        The language of the texts, which selects the network of a shipped measure.
    """

    name: str
    statements: Measure | None = None
    language: str = cards.ENGLISH

    @property
    def is_shipped(self) -> bool:
        """Whether the measure is one of the package's library."""
        return self.statements is None

    @classmethod
    def from_definition(cls, definition: FeatureDefinition) -> SelectedMeasure:
        """Return the measure that a store holds."""
        if persistence.is_shipped_measure(definition):
            return cls(definition.name, language=definition.settings[persistence.SHIPPED_LANGUAGE_KEY])
        return cls(definition.name, persistence.deserialize_measure(definition))


def read_stored_measures(store: Store) -> list[SelectedMeasure]:
    """Return the measures that have been run on the store, or none if it does not exist."""
    definitions = features.read_definitions(store, "measure") if store.exists() else []
    return [SelectedMeasure.from_definition(definition) for definition in definitions]


def parse_optional_language(language: str | None) -> str | None:
    """Return the code of a language tag, or None if none is given."""
    if not language:
        return None
    from hyperpersona_dgl.encoder.resolution import parse_language

    return parse_language(language)


def resolve_measures(store: Store, names: Names, language: str | None = None) -> list[SelectedMeasure]:
    """Return the measures with these names, in any letter case. "all" is the store's own and then every shipped one.

    Without `language`, a stored measure keeps its language, and any other has the store's, or English.

    Raises
    ------
    OptionError
        If a name is unknown, or its measure is not validated in the language.
    """
    stored_measures = [measure for measure in read_stored_measures(store) if not (language and measure.is_shipped)]
    language = parse_optional_language(language) or (
        store.read_settings().encoder.language if store.exists() else cards.ENGLISH
    )
    measures_by_key = {measure.name.lower(): measure for measure in stored_measures if not measure.is_shipped}
    own_keys = set(measures_by_key)
    for name in cards.list_shipped_measures(language):
        measures_by_key.setdefault(name, SelectedMeasure(name, language=language))
    measures_by_key |= {measure.name: measure for measure in stored_measures if measure.name.lower() not in own_keys}

    selected: dict[str, SelectedMeasure] = {}
    for name in split_option_values(names):
        key = name.lower()
        if key in measures_by_key:
            selected[key] = measures_by_key[key]
        elif key == ALL_MEASURES and measures_by_key:
            selected |= measures_by_key
        else:
            raise OptionError(_describe_unavailable(name, language, [*measures_by_key], sorted(own_keys)))
    if not selected:
        raise OptionError("Give the name of a measure, several with commas, or all. `hp measure --list` lists them.")
    return list(selected.values())


def _describe_unavailable(name: str, language: str, available_names: list[str], own_names: list[str]) -> str:
    own_advice = f"Define your own with `hp measure NAME {format_option('items')} FILE`."
    key = name.lower()
    if key == ALL_MEASURES:
        return f'No shipped measure is validated in the language "{language}". {own_advice}'
    if key in cards.read_measure_definitions():
        results = cards.build_result_cards([key])
        languages = ", ".join(results["language"][results["passes"]].unique())
        if languages:
            return f'{key} is not validated in the language "{language}", only in {languages}. {own_advice}'
        validity = "; ".join(cards.format_validity(card) for card in results.to_dict("records"))
        return f"{key} is not shipped, since it failed validation ({validity}). {own_advice}"
    message = f"There is no measure {quote_value(name)}."
    for match in difflib.get_close_matches(key, available_names, n=1):
        message += f' Did you mean "{match}"?'
    if own_names:
        message += f" The store has {', '.join(own_names)}."
    return f"{message} `hp measure --list` lists the shipped ones. {own_advice}"

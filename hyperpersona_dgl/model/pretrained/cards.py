"""What each shipped measure is, and the evidence that lets it ship. This module imports no torch."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import pandas as pd

from hyperpersona_dgl.model.pretrained.texts import PRETRAINED_DIRECTORY

# One row for each result of benchmarks/measures.py, with each measure's primary result first.
VALIDATION_PATH = PRETRAINED_DIRECTORY / "validation.csv"
MIN_VALIDITY = {"r": 0.3, "auc": 0.7}  # on data that the measure did not learn from
ENGLISH = "en"
ANY_LANGUAGE = "xx"
CARD_COLUMNS = [
    *("measure", "description", "language", "validity", "validated_on", "trained_on"),
    *("metric", "n", "other_corpus", "encoder", "reference", "limitations"),
]


@dataclass(frozen=True)
class MeasureDefinition:
    """A table of measures.toml.

    Attributes
    ----------
    description : str
        What a high score means.
    outputs, statements : mapping of str to float
        The weights of the network's outputs, and of the constructs of the bundled statements.
    statement_share : float
        The weight of the statements in the blend of the two.
    reference : str
        The corpus in whose standard deviations a score is given.
    limitations : str
        Where the measure fails, or was not tested.
    """

    description: str
    outputs: Mapping[str, float]
    reference: str
    limitations: str
    statements: Mapping[str, float] = field(default_factory=dict)
    statement_share: float = 0.5


@cache
def read_measure_definitions() -> dict[str, MeasureDefinition]:
    """Return every defined measure, including those that failed validation."""
    return {name: MeasureDefinition(**table) for name, table in _read_toml("measures.toml").items()}


def choose_encoder_name(language: str) -> str:
    """Return the named encoder whose network scores texts in `language`."""
    return "default" if language == ENGLISH else "multilingual"


@cache
def read_validation() -> pd.DataFrame:
    """Return all validation results, with a column `passes`."""
    results = pd.read_csv(VALIDATION_PATH)
    return results.assign(passes=results["validity"] >= results["metric"].map(MIN_VALIDITY))


def get_validated_languages(encoder_name: str) -> dict[str, list[str]]:
    """Return each measure that ships for this encoder, with the languages in which it reached `MIN_VALIDITY`."""
    results = read_validation()
    results = results[results["passes"] & (results["encoder"] == encoder_name)]
    languages = results.groupby("measure")["language"].unique()
    return {name: list(languages[name]) for name in read_measure_definitions() if name in languages}


def list_shipped_measures(language: str) -> list[str]:
    """Return the names of the measures that are validated in `language`, or in any language for `ANY_LANGUAGE`."""
    languages_by_name = get_validated_languages(choose_encoder_name(language))
    return [name for name, languages in languages_by_name.items() if language in (*languages, ANY_LANGUAGE)]


def build_result_cards(names: list[str]) -> pd.DataFrame:
    """Return `CARD_COLUMNS` for every validation result of these measures, including the results that failed."""
    results = read_validation()
    definitions = read_measure_definitions()
    corpora = _read_toml("corpora.toml")
    titles_by_task = {corpus["task"]: corpus["title"] for corpus in corpora.values()}
    rows = []
    for name in names:
        definition = definitions[name]
        sources = list(dict.fromkeys(titles_by_task[output.partition(".")[0]] for output in definition.outputs))
        if definition.statements:
            sources.append("model-written statements")
        row = {
            "measure": name,
            "description": definition.description,
            "trained_on": ", ".join(sources),
            "reference": corpora[definition.reference]["sample"],
            "limitations": definition.limitations,
        }
        rows.append(row)
    return pd.DataFrame(rows).merge(results, on="measure")[[*CARD_COLUMNS, "passes"]]


def build_measure_cards(language: str | None = None) -> pd.DataFrame:
    """Return `CARD_COLUMNS` for each shipped measure, with its primary result in `language`.

    If `language` is None, the result is the English one, and the column `language` lists all validated languages.
    """
    cards = build_result_cards(list(read_measure_definitions())).query("passes")
    all_languages = cards.groupby("measure")["language"].unique().map(", ".join)
    cards = cards[cards["encoder"] == choose_encoder_name(language or ENGLISH)]
    if language != ANY_LANGUAGE:
        cards = cards[cards["language"] == (language or ENGLISH)]
    cards = cards.drop_duplicates(["measure", "language"])
    if language is None:
        cards = cards.assign(language=cards["measure"].map(all_languages))
    return cards[CARD_COLUMNS].reset_index(drop=True)


def get_card(name: str, language: str) -> dict[Any, Any]:
    """Return the card of a measure that is validated in `language`, with its primary result."""
    measure_cards = build_measure_cards(language)
    return measure_cards[measure_cards["measure"] == name].to_dict("records")[0]


def format_validity(card: Mapping[Any, Any]) -> str:
    """Return a card's result as a phrase, such as "r = 0.73 on EmoBank (another corpus)"."""
    metric = "AUC" if card["metric"] == "auc" else card["metric"]
    return f"{metric} = {card['validity']:.2f} on {card['validated_on']}"


@cache
def _read_toml(file_name: str) -> dict[str, Any]:
    return tomllib.loads((PRETRAINED_DIRECTORY / file_name).read_text(encoding="utf-8"))

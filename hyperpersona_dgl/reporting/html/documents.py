"""Build the report's sections that contain participants' text: the document table and the highlighted texts."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, TypedDict

import pandas as pd

from hyperpersona_dgl.analysis.explanation import HighlightedSpan, is_explainable, split_highlighted_spans
from hyperpersona_dgl.analysis.text_explanation import explain_document
from hyperpersona_dgl.exceptions import ModelError
from hyperpersona_dgl.inference.model_selector import SelectedModel
from hyperpersona_dgl.storage.store import Store
from hyperpersona_dgl.utils.messages import format_option
from hyperpersona_dgl.utils.serialization import to_json_value

_MAX_TABLE_ROWS = 10_000  # keeps the page to a few MB
_PREVIEW_LENGTH = 200  # characters of each text in the table
_MAX_EXAMPLE_WORDS = 3_000  # nobody reads a longer highlighted text


class DocumentTable(TypedDict):
    """The JSON that report.js displays."""

    columns: list[str]
    rows: list[list[Any]]


@dataclass(frozen=True)
class HighlightedText:
    """A document's explanation for one trait. Only a categorical trait has a `label`."""

    doc_id: str
    trait: str
    score: float
    label: str | None
    note: str | None
    spans: list[HighlightedSpan]


def build_document_table(catalog: pd.DataFrame, scores: pd.DataFrame, measure_scores: pd.DataFrame) -> DocumentTable:
    """Return each document's ids, length, scores and preview. Both score tables are indexed by doc_id."""
    catalog = catalog[:_MAX_TABLE_ROWS].set_index("doc_id", drop=False)
    has_author_ids = catalog["author_id"].ne(catalog["doc_id"]).any()
    id_columns = ["doc_id", "author_id"] if has_author_ids else ["doc_id"]
    column_groups = [
        catalog[[*id_columns, "n_words"]],
        scores.reindex(catalog.index).round(3),
        measure_scores.add_suffix(" (measure)").reindex(catalog.index).round(3),
        catalog["text"].map(_truncate_text).rename("text begins"),
    ]
    table = pd.concat(column_groups, axis=1)
    return DocumentTable(columns=list(table.columns), rows=to_json_value(table.to_numpy().tolist()))


def _truncate_text(text: str) -> str:
    return text if len(text) <= _PREVIEW_LENGTH else text[:_PREVIEW_LENGTH] + "…"


def build_highlighted_texts(
    store: Store, models: list[SelectedModel], doc_ids: list[str], catalog: pd.DataFrame, scores: pd.DataFrame
) -> list[HighlightedText]:
    """Explain the documents `doc_ids` for every trait, or else each trait's extreme documents."""
    models = [selected for selected in models if _can_highlight(selected)]
    if doc_ids and not models:
        raise ModelError(
            f"{format_option('doc')} requires a trained model that can be explained, and the store has none."
        )
    requests = [(doc_id, models) for doc_id in doc_ids] or _iter_default_examples(models, catalog, scores)
    highlighted_texts = []
    for doc_id, example_models in requests:
        explanation = explain_document(store, example_models, doc_id)
        for result in explanation.traits:
            label = result.label if result.kind == "categorical" else None
            spans = split_highlighted_spans(explanation.text, result.contributions)
            highlighted_texts.append(HighlightedText(doc_id, result.trait, result.score, label, result.note, spans))
    return highlighted_texts


def _can_highlight(selected: SelectedModel) -> bool:
    has_weights = not selected.run or selected.run.kind == "train"
    return has_weights and is_explainable(selected.load_model())


def _iter_default_examples(
    models: list[SelectedModel], catalog: pd.DataFrame, scores: pd.DataFrame
) -> Iterator[tuple[str, list[SelectedModel]]]:
    """Yield each trait's highest and lowest document, or documents of two classes, with that trait's model."""
    scores = scores.reindex(catalog["doc_id"][catalog["n_words"] <= _MAX_EXAMPLE_WORDS])
    for selected in models:
        for trait in selected.traits:
            trait_scores = scores[trait].dropna()
            if trait_scores.empty:
                continue
            if selected.outcomes[trait].kind == "categorical":
                doc_ids = trait_scores.drop_duplicates().index[:2]
            else:
                doc_ids = [trait_scores.idxmax(), trait_scores.idxmin()]
            for doc_id in dict.fromkeys(doc_ids):
                yield doc_id, [replace(selected, traits=[trait])]

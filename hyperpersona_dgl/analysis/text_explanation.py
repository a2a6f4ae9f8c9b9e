"""Attribute one text's scores to its sentences and words."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from hyperpersona_dgl.analysis.explanation import EXPLANATION_COLUMNS, build_node_table, get_max_words
from hyperpersona_dgl.datasets.cases import Cases
from hyperpersona_dgl.encoded import Encoded
from hyperpersona_dgl.exceptions import InputError, LimitError
from hyperpersona_dgl.inference.inputs import make_text_documents
from hyperpersona_dgl.inference.model_selector import SelectedModel
from hyperpersona_dgl.inference.prediction_table import build_prediction_tables
from hyperpersona_dgl.inference.scoring import get_case_folds, is_store_compatible
from hyperpersona_dgl.model.attribution import compute_attributions
from hyperpersona_dgl.model.cross_fitted import NOTE_OTHER_QUESTION, CrossFittedModel
from hyperpersona_dgl.storage import documents
from hyperpersona_dgl.storage.store import Store
from hyperpersona_dgl.utils.messages import format_option

# Steps on the path of integrated gradients. In a long text each word matters little, and the path is almost linear.
_STEP_COUNT_RANGE = (2, 12)
_WORD_STEP_BUDGET = 60_000  # words times steps


@dataclass(frozen=True)
class TraitExplanation:
    """One trait's score for a text, and its decomposition. A categorical trait is explained for its likeliest class.

    Attributes
    ----------
    trait, kind : str
        The outcome's name and kind.
    score, label, note
        The values that `predict` returns.
    logit, baseline : float
        The logit of this text, and that of an average text of its length.
    contributions : DataFrame
        A row for each sentence and word. The rows of one level sum to `logit` minus `baseline`.
    """

    trait: str
    kind: str
    score: float
    label: str | None
    note: str | None
    logit: float
    baseline: float
    contributions: pd.DataFrame


@dataclass(frozen=True)
class TextExplanation:
    """A text, and its explanation for each trait."""

    text: str
    traits: list[TraitExplanation]

    def to_frame(self) -> pd.DataFrame:
        """Return all contributions. `attrs` has the text, and by trait its score, label, note, logit and baseline."""
        table = pd.concat([explanation.contributions for explanation in self.traits], ignore_index=True)
        table.attrs = {
            "text": self.text,
            "score": {explanation.trait: explanation.score for explanation in self.traits},
            "label": {explanation.trait: explanation.label for explanation in self.traits},
            "note": {explanation.trait: explanation.note for explanation in self.traits},
            "logit": {explanation.trait: explanation.logit for explanation in self.traits},
            "baseline": {explanation.trait: explanation.baseline for explanation in self.traits},
        }
        return table


def explain_new_text(models: Sequence[SelectedModel], text: str, device: str = "auto") -> TextExplanation:
    """Explain the scores of a text that is not in the store."""
    catalog = make_text_documents(text)
    text = catalog["text"].item()
    first_model = models[0].load_model()
    _check_length(len(text.split()), first_model)
    encoded = _encode_text(text, first_model, device)
    return _explain_encoded(models, catalog, catalog["doc_id"].item(), encoded)


def explain_document(
    store: Store, models: Sequence[SelectedModel], doc_id: str, device: str = "auto"
) -> TextExplanation:
    """Explain the scores of a stored document."""
    # The leakage check needs all of the author's documents.
    author_id = documents.read_document_row(store, doc_id)["author_id"]
    catalog = documents.read_catalog(store)
    catalog = catalog[catalog["author_id"] == author_id]
    catalog = catalog.assign(text=documents.read_texts(store, catalog["doc_key"].to_numpy()))
    document = catalog[catalog["doc_id"] == str(doc_id)]
    first_model = models[0].load_model()
    _check_length(document["n_words"].item(), first_model)
    if all(is_store_compatible(store, selected.load_model()) for selected in models):
        has_words = store.read_settings().has_words
        encoded = Cases.from_groups(document, "doc_id").read_encoded(store, words=has_words)
    else:
        encoded = _encode_text(document["text"].item(), first_model, device)
    return _explain_encoded(models, catalog, str(doc_id), encoded)


def _encode_text(text: str, model: CrossFittedModel, device: str) -> Encoded:
    from hyperpersona_dgl.encoder.pipeline import EncodingPipeline

    encoded = EncodingPipeline(model.signature.spec, model.signature.precision, device).encode([text])
    _check_length(encoded.docs.n_words[0], model)  # some scripts put no spaces between words
    return encoded


def _check_length(word_count: int, model: CrossFittedModel) -> None:
    max_words = get_max_words(model)
    if word_count > max_words:
        raise LimitError(
            f"The text has {word_count:,} words, and an explanation takes at most {max_words:,} with this "
            f"encoder. Give a part of it with {format_option('text')}."
        )


def _explain_encoded(
    models: Sequence[SelectedModel], catalog: pd.DataFrame, doc_id: str, encoded: Encoded
) -> TextExplanation:
    """Explain the document `doc_id` of the catalog, whose vectors are `encoded`."""
    is_target = catalog["doc_id"] == doc_id
    text = catalog["text"][is_target].item()
    nodes = build_node_table(encoded, [text])
    explanations: list[TraitExplanation] = []
    for selected in models:
        document = selected.annotate_leakage(catalog)[is_target]
        explanations.extend(_iter_trait_explanations(selected, Cases.from_groups(document, "doc_id"), encoded, nodes))
    return TextExplanation(text, explanations)


def _iter_trait_explanations(
    selected: SelectedModel, case: Cases, encoded: Encoded, nodes: pd.DataFrame
) -> Iterator[TraitExplanation]:
    """Yield the explanation of a single case for each of one model's selected traits."""
    model = selected.load_model()
    batch = case.make_batch(encoded)
    folds = get_case_folds(case)
    predictions = model.score(batch, folds)
    _, is_other_question = case.drop_questions(model.training_statistics.excluded_questions)
    unscored_reason = NOTE_OTHER_QUESTION if is_other_question[0] else predictions.notes[0]
    if unscored_reason:
        raise InputError(f"This text has no score to explain: {unscored_reason}.")

    predicted_columns = []
    for trait in selected.traits:
        columns = selected.outcomes.get_column_slice(trait)
        outcome = selected.outcomes[trait]
        is_predicted = outcome.to_decisions(predictions.scores[:, columns], predictions.thresholds[:, columns])
        predicted_columns.append(columns.start + int(is_predicted.argmax()))
    step_count = int(np.clip(_WORD_STEP_BUDGET // max(encoded.docs.n_words[0], 1), *_STEP_COUNT_RANGE))
    attributions = compute_attributions(model, folds[0], batch, predicted_columns, step_count)
    prediction_tables = build_prediction_tables("doc_id", case, model, predictions, selected.traits)
    for index, (trait, prediction) in enumerate(zip(selected.traits, prediction_tables, strict=True)):
        contributions = np.append(attributions.sentences[:, index], attributions.words[:, index])
        table = nodes.assign(trait=trait, contribution=contributions)
        yield TraitExplanation(
            trait=trait,
            kind=selected.outcomes[trait].kind,
            score=prediction["score"].item(),
            label=prediction["label"].item(),
            note=prediction["note"].item(),
            logit=float(attributions.logits[0, index]),
            baseline=float(attributions.baselines[0, index]),
            contributions=table[[*EXPLANATION_COLUMNS, "start_char", "end_char"]],
        )

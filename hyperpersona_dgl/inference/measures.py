"""Score stored documents or new texts on own and shipped measures. Nothing here writes to the store."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from hyperpersona_dgl.core.encoder_spec import EncoderSpec
from hyperpersona_dgl.datasets.cases import Cases
from hyperpersona_dgl.encoded import Encoded
from hyperpersona_dgl.features import persistence
from hyperpersona_dgl.inference.measure_selection import SelectedMeasure, resolve_measures
from hyperpersona_dgl.model.interface import Batch
from hyperpersona_dgl.model.pretrained import cards
from hyperpersona_dgl.model.pretrained.texts import find_pretraining_texts
from hyperpersona_dgl.options.execution import ExecutionConfig
from hyperpersona_dgl.storage import documents
from hyperpersona_dgl.storage.store import Store
from hyperpersona_dgl.utils.arrays import Array
from hyperpersona_dgl.utils.progress import track_progress

if TYPE_CHECKING:
    from hyperpersona_dgl.encoder.pipeline import EncodingPipeline
    from hyperpersona_dgl.model.pretrained.library import MeasureLibrary

__all__ = ["MeasureScores", "SelectedMeasure", "resolve_measures", "score_new_texts", "score_stored_documents"]

# Users' programs match these notes, so their wording is fixed.
NOTE_NO_WORDS = "no words"
NOTE_OTHER_LANGUAGE = "the text is not in a language that this measure is validated in (or is numbers or code)"
NOTE_IN_SAMPLE = "in-sample: the pretrained network learned from this text"


@dataclass
class MeasureScores:
    """The scores of some texts, in their order.

    Attributes
    ----------
    scores : DataFrame of shape [texts, measures]
        NaN where a text has no score.
    notes : DataFrame of shape [texts, measures]
        None, `NOTE_IN_SAMPLE`, or the reason why a text has no score.
    n_words : Array of shape [texts]
        The number of words in each text.
    distances : Array of shape [texts]
        Each text's distance from the pretraining texts, as in `DomainDetector`, or 0 without a shipped measure.
    similarities : dict of str to Array of shape [texts, items]
        For each own measure, the cosines from which its scores are computed.
    """

    scores: pd.DataFrame
    notes: pd.DataFrame
    n_words: Array
    distances: Array
    similarities: dict[str, Array] = field(default_factory=dict)

    @classmethod
    def create_empty(cls, text_count: int, measures: Sequence[SelectedMeasure]) -> MeasureScores:
        """Create a result without scores or notes."""
        names = [measure.name for measure in measures]
        scores = pd.DataFrame(np.full((text_count, len(names)), np.nan), columns=names)
        notes = pd.DataFrame(np.full(scores.shape, None), columns=names, dtype=object)
        return cls(scores, notes, np.zeros(text_count, np.int64), np.zeros(text_count))

    @property
    def out_of_sample_scores(self) -> pd.DataFrame:
        """The scores, with NaN for the pretraining texts."""
        return self.scores.mask(self.notes == NOTE_IN_SAMPLE)

    def set_column(self, name: str, scores: Array, notes: Array) -> None:
        """Set one measure's `scores` and `notes` [texts]. A text without words gets no score. Set `n_words` first."""
        notes = np.where(self.n_words > 0, notes, NOTE_NO_WORDS)
        self.scores[name] = np.where(pd.isna(notes) | (notes == NOTE_IN_SAMPLE), scores, np.nan).astype(float)
        self.notes[name] = pd.Series(notes, dtype=object)

    def set_similarities(self, measure: SelectedMeasure, similarities: Array) -> None:
        """Set the scores of an own measure, from the texts' `similarities` [texts, items] to its statements."""
        assert measure.statements is not None
        self.similarities[measure.name] = np.where(self.n_words[:, None] > 0, similarities, np.nan)
        self.set_column(measure.name, measure.statements.compute_scores(similarities), np.full(len(similarities), None))


def score_stored_documents(
    store: Store, measures: Sequence[SelectedMeasure], catalog: pd.DataFrame, execution: ExecutionConfig | None = None
) -> MeasureScores:
    """Score the catalog's documents, from their stored vectors where the measures can use them."""
    result = MeasureScores.create_empty(len(catalog), measures)
    result.n_words = catalog["n_words"].to_numpy()
    for measure in measures:
        if measure.statements is not None:
            result.set_similarities(
                measure, persistence.compute_stored_similarities(store, measure.statements, catalog)
            )
    for language, names in _group_shipped_names(measures).items():
        texts = documents.read_texts(store, catalog["doc_key"].to_numpy()) if len(catalog) else []
        spec = load_language_library(language).get_spec(language)
        blocks = iter_stored_blocks(store, catalog, spec, execution or ExecutionConfig())
        _score_shipped(result, names, language, texts, blocks)
    return result


def score_new_texts(
    store: Store,
    measures: Sequence[SelectedMeasure],
    texts: Sequence[str],
    execution: ExecutionConfig,
    encoder: str | None = None,
) -> MeasureScores:
    """Encode and score `texts`. Own measures use the store's encoder, or `encoder` if there is no store."""
    result = MeasureScores.create_empty(len(texts), measures)
    if not all(measure.is_shipped for measure in measures):
        pipeline = create_statement_pipeline(store, encoder, execution)
        levels = [encoded.docs for _, encoded in iter_text_blocks(pipeline, texts, execution)]
        vectors = np.vstack([level.vectors for level in levels])
        result.n_words = np.concatenate([level.n_words for level in levels])
        for measure in measures:
            if measure.statements is not None:
                result.set_similarities(measure, measure.statements.compute_similarities(vectors))
    for language, names in _group_shipped_names(measures).items():
        pipeline = create_pipeline(load_language_library(language).get_spec(language), execution)
        _score_shipped(result, names, language, texts, iter_text_blocks(pipeline, texts, execution))
    return result


def load_language_library(language: str) -> MeasureLibrary:
    """Load the shipped measures for texts in `language`."""
    from hyperpersona_dgl.model.pretrained.library import load_library

    return load_library(cards.choose_encoder_name(language))


def create_statement_pipeline(store: Store, encoder: str | None, execution: ExecutionConfig) -> EncodingPipeline:
    """Return the pipeline of own measures: the store's encoder and precision, or `encoder` if there is no store."""
    from hyperpersona_dgl.encoder.pipeline import EncodingPipeline
    from hyperpersona_dgl.encoder.resolution import resolve_encoder_spec

    stored_spec = store.read_settings().encoder if store.exists() else None
    uses_stored_precision = store.exists() and execution.precision == "auto"
    precision = documents.read_precision(store) if uses_stored_precision else execution.precision
    spec = resolve_encoder_spec(stored_spec, encoder=encoder)
    return EncodingPipeline(spec, precision, execution.device, words=False)


def iter_stored_blocks(
    store: Store, catalog: pd.DataFrame, spec: EncoderSpec, execution: ExecutionConfig
) -> Iterator[tuple[slice, Encoded]]:
    """Yield ranges of the catalog with the vectors of all levels, which are encoded anew unless the store has them."""
    if catalog.empty:
        return
    settings = store.read_settings()
    if settings.encoder != spec or not settings.has_words:
        texts = documents.read_texts(store, catalog["doc_key"].to_numpy())
        yield from iter_text_blocks(create_pipeline(spec, execution), texts, execution)
        return
    cases = Cases(catalog, np.ones(len(catalog), np.int64))
    with track_progress("Scoring", len(cases)) as advance:
        for rows in cases.iter_blocks(spec.width, words=True):
            yield slice(rows[0], rows[-1] + 1), cases.take(rows).read_encoded(store, words=True)
            advance(len(rows))


def iter_text_blocks(
    pipeline: EncodingPipeline, texts: Sequence[str], execution: ExecutionConfig
) -> Iterator[tuple[slice, Encoded]]:
    """Yield ranges of `texts` with their vectors."""
    with pipeline.open_pool(execution) as pool:
        for rows, encoded, _ in pipeline.encode_batches(texts, pool, "Scoring"):
            yield rows, encoded


def build_document_batch(texts: Sequence[str], encoded: Encoded) -> Batch:
    """Return a batch in which each text is one case."""
    return Batch(list(texts), encoded.docs, np.full(len(texts), None), np.ones(len(texts), np.int64), encoded)


def create_pipeline(spec: EncoderSpec, execution: ExecutionConfig) -> EncodingPipeline:
    """Return a pipeline that encodes all levels with `spec`."""
    from hyperpersona_dgl.encoder.pipeline import EncodingPipeline

    return EncodingPipeline(spec, execution.precision, execution.device)


def _group_shipped_names(measures: Sequence[SelectedMeasure]) -> dict[str, list[str]]:
    names_by_language: dict[str, list[str]] = {}
    for measure in measures:
        if measure.is_shipped:
            names_by_language.setdefault(measure.language, []).append(measure.name)
    return names_by_language


def _score_shipped(
    result: MeasureScores,
    names: list[str],
    language: str,
    texts: Sequence[str],
    blocks: Iterator[tuple[slice, Encoded]],
) -> None:
    """Set the columns `names` of `result`, from one pass of the network over `blocks`."""
    library = load_language_library(language)
    validated_languages = cards.get_validated_languages(library.pretrained.name)
    language_sets = {name: frozenset(validated_languages[name]) for name in names}
    detectors = {languages: library.create_domain_detector(sorted(languages)) for languages in language_sets.values()}
    scores = np.zeros((len(texts), len(names)))
    is_out_of_domain = {languages: np.zeros(len(texts), bool) for languages in detectors}
    word_counts = np.zeros(len(texts), np.int64)
    for rows, encoded in blocks:
        scores[rows] = library.compute_scores(encoded)[:, library.get_columns(names)]
        word_counts[rows] = encoded.docs.n_words
        batch = build_document_batch(texts[rows], encoded)
        for languages, detector in detectors.items():
            is_out_of_domain[languages][rows] = detector.detect_out_of_domain(batch)
            result.distances[rows] = detector.compute_distances(encoded.docs)

    result.n_words = word_counts
    leakage_notes = np.where(find_pretraining_texts(texts), NOTE_IN_SAMPLE, np.array(None))
    for name, column in zip(names, scores.T, strict=True):
        notes = np.where(is_out_of_domain[language_sets[name]], NOTE_OTHER_LANGUAGE, leakage_notes)
        result.set_column(name, column, notes)

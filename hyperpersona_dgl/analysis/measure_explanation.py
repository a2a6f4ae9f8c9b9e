"""Attribute the scores of own and shipped measures to sentences and words."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from hyperpersona_dgl.analysis.corpus_explanation import rank_corpus_nodes, sample_within_budget
from hyperpersona_dgl.analysis.explanation import EXPLANATION_COLUMNS, MAX_INPUT_VALUES, build_node_table
from hyperpersona_dgl.analysis.text_explanation import TextExplanation, TraitExplanation
from hyperpersona_dgl.core.encoder_spec import EncoderSpec
from hyperpersona_dgl.core.levels import NODE_LEVELS
from hyperpersona_dgl.encoded import Encoded
from hyperpersona_dgl.exceptions import InputError, InsufficientDataError, LimitError
from hyperpersona_dgl.graph.loader import split_by_cache_size
from hyperpersona_dgl.inference import measures as scoring
from hyperpersona_dgl.inference.inputs import make_text_documents
from hyperpersona_dgl.inference.measure_selection import SelectedMeasure
from hyperpersona_dgl.model.attribution import Attribution, attribute_function
from hyperpersona_dgl.model.interface import Batch, LogitFunction
from hyperpersona_dgl.options.execution import ExecutionConfig
from hyperpersona_dgl.storage import documents
from hyperpersona_dgl.storage.store import Store
from hyperpersona_dgl.utils.arrays import Array
from hyperpersona_dgl.utils.messages import format_option

# Steps on the path of integrated gradients. The network normalizes its layers, so it changes fastest near the baseline.
_TEXT_STEP_COUNT = 12
_CORPUS_STEP_COUNT = 3
_CORPUS_COST = 12  # relative to one column of a trained model, which takes one step through a narrower network
_MAX_WORDS_DIVISOR = 2  # the pretrained network is twice as wide as a trained model's


@dataclass(frozen=True)
class _MeasureFunction:
    """A measure as the `column` of a differentiable `function` of the `levels` of vectors from `spec`."""

    spec: EncoderSpec
    levels: Sequence[str]
    function: LogitFunction
    column: int
    baseline: Array

    @classmethod
    def from_measure(cls, store: Store, measure: SelectedMeasure) -> _MeasureFunction:
        """Use the mean pretraining vector as the baseline, or for an own measure the mean of its statements."""
        if measure.statements is None:
            library = scoring.load_language_library(measure.language)
            (column,) = library.get_columns([measure.name])
            spec = library.get_spec(measure.language)
            return cls(spec, NODE_LEVELS, library.forward, column, library.calibration.mean_vector)
        direction = torch.tensor(measure.statements.compute_direction(), dtype=torch.float32)

        def compute_scores(_batch: Batch, _graph: object, vectors: Mapping[str, Tensor]) -> Tensor:
            return torch.nn.functional.normalize(vectors["doc"]) @ direction[:, None]

        baseline = measure.statements.vectors.mean(axis=0, dtype=np.float32)
        return cls(store.read_settings().encoder, ("doc",), compute_scores, 0, baseline)

    @property
    def max_words(self) -> int:
        """The length of the longest text that can be explained."""
        return MAX_INPUT_VALUES // self.spec.width // _MAX_WORDS_DIVISOR

    def attribute(self, texts: Sequence[str], encoded: Encoded, step_count: int) -> tuple[pd.DataFrame, Attribution]:
        """Return the node table of `texts` with a column `contribution`, and the attribution."""
        batch = scoring.build_document_batch(texts, encoded)
        attribution = attribute_function(self.function, batch, self.levels, self.baseline, [self.column], step_count)
        contributions = np.append(attribution.sentences[:, 0], attribution.words[:, 0])
        return build_node_table(encoded, texts).assign(contribution=contributions), attribution


def explain_measured_text(
    store: Store, measures: Sequence[SelectedMeasure], doc_id: str | None, text: str | None, execution: ExecutionConfig
) -> TextExplanation:
    """Explain the scores of the stored document `doc_id`, or if that is None, of a new `text`."""
    if doc_id is None:
        catalog = make_text_documents(text or "")
        scores = scoring.score_new_texts(store, measures, catalog["text"].tolist(), execution)
    else:
        catalog = pd.DataFrame([documents.read_document_row(store, doc_id)])
        scores = scoring.score_stored_documents(store, measures, catalog, execution)
    texts = catalog["text"].tolist()

    explanations = []
    encoded_by_spec: dict[EncoderSpec, Encoded] = {}
    for measure in measures:
        score = scores.scores[measure.name].item()
        note = scores.notes[measure.name].item()
        if np.isnan(score):
            raise InputError(f"This text has no score to explain: {note}.")
        function = _MeasureFunction.from_measure(store, measure)
        if scores.n_words[0] > function.max_words:
            raise LimitError(
                f"The text has {scores.n_words[0]:,} words, and an explanation takes at most {function.max_words:,}. "
                f"Give a part of it with {format_option('text')}."
            )
        if function.spec not in encoded_by_spec:
            ((_, encoded_by_spec[function.spec]),) = _iter_blocks(store, catalog, function.spec, execution)
        nodes, attribution = function.attribute(texts, encoded_by_spec[function.spec], _TEXT_STEP_COUNT)
        explanation = TraitExplanation(
            trait=measure.name,
            kind="continuous",
            score=score,
            label=None,
            note=note,
            logit=attribution.logits.item(),
            baseline=attribution.baselines.item(),
            contributions=nodes.assign(trait=measure.name)[[*EXPLANATION_COLUMNS, "start_char", "end_char"]],
        )
        explanations.append(explanation)
    return TextExplanation(texts[0], explanations)


def explain_measured_corpus(
    store: Store, measures: Sequence[SelectedMeasure], top_count: int, execution: ExecutionConfig
) -> pd.DataFrame:
    """Return, for each measure, the `top_count` stored words and sentences that raise it most, and lower it most."""
    functions = [_MeasureFunction.from_measure(store, measure) for measure in measures]
    catalog = documents.read_catalog(store, "text")
    catalog = catalog[catalog["n_words"].between(1, min(function.max_words for function in functions))]
    sample = sample_within_budget(catalog, _CORPUS_COST * len(measures))
    has_score = scoring.score_stored_documents(store, measures, sample, execution).scores.notna()
    node_tables = {}
    for measure, function in zip(measures, functions, strict=True):
        scored_sample = sample[has_score[measure.name].to_numpy()]
        if scored_sample.empty:
            raise InsufficientDataError(f"No stored text is in a language that {measure.name} is validated in.")
        node_tables[measure.name] = pd.concat(_iter_node_tables(store, function, scored_sample, execution))
    table = rank_corpus_nodes(store, node_tables.items(), top_count)
    table.attrs = {"features_kept": {}, "documents": len(sample)}
    return table


def _iter_blocks(
    store: Store, catalog: pd.DataFrame, spec: EncoderSpec, execution: ExecutionConfig
) -> Iterator[tuple[slice, Encoded]]:
    """Yield the vectors of stored documents, or of new ones, which have no doc_key."""
    if "doc_key" in catalog:
        return scoring.iter_stored_blocks(store, catalog, spec, execution)
    return scoring.iter_text_blocks(scoring.create_pipeline(spec, execution), catalog["text"].tolist(), execution)


def _iter_node_tables(
    store: Store, function: _MeasureFunction, catalog: pd.DataFrame, execution: ExecutionConfig
) -> Iterator[pd.DataFrame]:
    """Yield the contributions of the nodes of a few documents at a time, with their doc_id and author_id."""
    for rows, encoded in _iter_blocks(store, catalog, function.spec, execution):
        for chunk in split_by_cache_size(encoded.docs, words=True):
            chunk_catalog = catalog.iloc[rows].iloc[chunk]
            chunk_encoded = encoded.take(np.arange(chunk.start, chunk.stop))
            nodes, _ = function.attribute(chunk_catalog["text"].tolist(), chunk_encoded, _CORPUS_STEP_COUNT)
            for id_column in ("doc_id", "author_id"):
                nodes[id_column] = chunk_catalog[id_column].to_numpy()[nodes["document"]]
            yield nodes

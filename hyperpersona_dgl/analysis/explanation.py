"""Tabulate and highlight the contributions of sentences and words to a score."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from hyperpersona_dgl.encoded import Encoded
from hyperpersona_dgl.model.cross_fitted import CrossFittedModel
from hyperpersona_dgl.utils.arrays import Array, get_segment_ids, get_segment_positions

EXPLANATION_COLUMNS = ["level", "sentence_no", "word_no", "text", "contribution", "trait"]
MAX_INPUT_VALUES = 76_800_000  # words times width: 200,000 words with the default encoder, which take about 4 GB
_MAX_STRENGTH = 3  # the number of shades on each side of zero
_SATURATION_QUANTILE = 0.98  # so that one extreme word does not fade all the others


class HighlightedSpan(NamedTuple):
    """A part of a text, with a strength from -3 to 3. Unhighlighted text has 0."""

    text: str
    strength: int


def is_explainable(model: CrossFittedModel) -> bool:
    """Return whether the model's scores are differentiable with respect to the stored vectors."""
    return model.members[0].member.differentiable() is not None


def get_max_words(model: CrossFittedModel) -> int:
    """Return the length of the longest text that can be explained."""
    return MAX_INPUT_VALUES // model.signature.spec.width


def build_node_table(encoded: Encoded, texts: Sequence[str]) -> pd.DataFrame:
    """Return a row for each sentence, followed by a row for each word.

    The columns are level, document (an index into `texts`), sentence_no, word_no, text, start_char and end_char.
    """

    def build_level_table(
        level: str, document_indices: Array, sentence_numbers: Array, word_numbers: Array, spans: Array
    ) -> pd.DataFrame:
        locations = zip(document_indices.tolist(), spans.tolist(), strict=True)
        columns = {
            "level": level,
            "document": document_indices,
            "sentence_no": sentence_numbers,
            "word_no": pd.array(word_numbers, "Int64"),
            "text": [texts[document][start:end] for document, (start, end) in locations],
            "start_char": spans[:, 0],
            "end_char": spans[:, 1],
        }
        return pd.DataFrame(columns)

    sentences = encoded.sents
    sentence_numbers = get_segment_positions(encoded.docs.n_sentences)
    sentence_table = build_level_table(
        "sent",
        get_segment_ids(encoded.docs.n_sentences),
        sentence_numbers,
        np.full(len(sentences), np.nan),
        sentences.spans,
    )
    if encoded.words is None:
        return sentence_table
    word_table = build_level_table(
        "word",
        get_segment_ids(encoded.docs.n_words),
        np.repeat(sentence_numbers, sentences.n_words),
        get_segment_positions(sentences.n_words),
        encoded.words.spans,
    )
    return pd.concat([sentence_table, word_table], ignore_index=True)


def split_highlighted_spans(text: str, explanation: pd.DataFrame) -> list[HighlightedSpan]:
    """Split a text into spans by one trait's explanation: its words, or its sentences if it has no words."""
    level = "word" if (explanation["level"] == "word").any() else "sent"
    nodes = explanation[explanation["level"] == level]
    scale = nodes["contribution"].abs().quantile(_SATURATION_QUANTILE) or 1
    spans = []
    offset = 0
    for start, end, contribution in nodes[["start_char", "end_char", "contribution"]].itertuples(index=False):
        strength = int((_MAX_STRENGTH + 1) * contribution / scale)
        strength = max(-_MAX_STRENGTH, min(_MAX_STRENGTH, strength))
        if strength:
            spans.append(HighlightedSpan(text[offset:start], 0))
            spans.append(HighlightedSpan(text[start:end], strength))
            offset = end
    spans.append(HighlightedSpan(text[offset:], 0))
    return spans

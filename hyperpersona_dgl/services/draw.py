"""The `draw` command: draw a stored document's hypergraph or hierarchy."""

import logging
import re
from pathlib import Path

import numpy as np

from hyperpersona_dgl.exceptions import InputError, LimitError, OptionError
from hyperpersona_dgl.options.output import DrawOptions
from hyperpersona_dgl.reporting.plots import FIGURE_SUFFIXES
from hyperpersona_dgl.reporting.plots.graph import MAX_WORDS_PER_SENTENCE, save_graph_drawing
from hyperpersona_dgl.services.output_path import open_output_path
from hyperpersona_dgl.storage import documents
from hyperpersona_dgl.storage.store import Store
from hyperpersona_dgl.utils.arrays import Array, split_by_budget
from hyperpersona_dgl.utils.messages import format_option

logger = logging.getLogger(__name__)

_DEFAULT_WORD_BUDGET = 130  # stays legible on one page
_MAX_WORDS = 1_000  # a larger drawing is illegible at any size
_MIN_SENTENCE_SIZE = 4  # in words: the space that even a shorter sentence takes


def draw_document(store: Store, options: DrawOptions) -> Path:
    """Write the drawing, and return its path."""
    store.require_level("word")
    document, encoded = documents.read_encoded_document(store, options.doc_id, words=True)
    sentence_sizes = np.clip(encoded.sents.n_words, _MIN_SENTENCE_SIZE, MAX_WORDS_PER_SENTENCE)
    if len(sentence_sizes) == 0:
        raise InputError(f'The document "{options.doc_id}" has no words to draw.')
    if options.sentences is None:
        sentence_range = _select_default_range(sentence_sizes)
    else:
        sentence_range = _parse_sentence_range(str(options.sentences), sentence_sizes)
    path = Path(options.output)
    with open_output_path(store, path, FIGURE_SUFFIXES, options.force) as temp_path:
        save_graph_drawing(encoded, document["text"], options.doc_id, options.kind, sentence_range, temp_path)
    return path


def _select_default_range(sentence_sizes: Array) -> range:
    """Return the leading sentences that fit the default budget."""
    sentence_range = range(split_by_budget(sentence_sizes, _DEFAULT_WORD_BUDGET)[0].stop)
    if len(sentence_range) < len(sentence_sizes):
        logger.info(
            f"Drawing sentences 0-{sentence_range[-1]} of 0-{len(sentence_sizes) - 1}; "
            f"{format_option('sentences')} selects others."
        )
    return sentence_range


def _parse_sentence_range(value: str, sentence_sizes: Array) -> range:
    """Parse "N" or the inclusive "FIRST-LAST", clipped to the document's sentences."""
    sentence_range = range(0)
    if match := re.fullmatch(r"(\d+)(?:-(\d+))?", value.strip()):
        first = int(match[1])
        last = int(match[2] or match[1])
        sentence_range = range(len(sentence_sizes))[first : last + 1]
    if not sentence_range:
        raise OptionError(
            f"{format_option('sentences', value)} is invalid. Give a range within 0-{len(sentence_sizes) - 1}."
        )
    if sentence_sizes[sentence_range].sum() > _MAX_WORDS:
        raise LimitError(f"A drawing holds at most {_MAX_WORDS:,} words. Give a shorter range than {value}.")
    return sentence_range

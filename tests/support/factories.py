"""Synthetic corpora, and studies that hold them."""

import numpy as np
import pandas as pd

from hyperpersona_dgl import Study
from tests.support.paths import DEFAULT_STORE_NAME

TINY_ENCODER = "google/bert_uncased_L-2_H-128_A-2"
SIGNAL_SENTENCE = "I am terrified, anxious and full of panic."

_SUBJECTS = ["We", "They", "My neighbours", "The students", "Our guests", "Some friends", "The drivers", "You"]
_VERBS = ["painted", "carried", "bought", "cleaned", "found", "moved", "counted", "opened", "borrowed", "sold"]
_OBJECTS = ["a table", "the boxes", "some bread", "a ladder", "the letters", "two chairs", "a bicycle", "the keys"]
_ADVERBIALS = ["on Monday", "after lunch", "near the station", "last spring", "in the garden", "before dark", "at noon"]


def make_sentences(rng, sentence_count):
    """Return random sentences with no emotional content."""
    constituents = (_SUBJECTS, _VERBS, _OBJECTS, _ADVERBIALS)
    return [" ".join(rng.choice(choices) for choices in constituents) + "." for _ in range(sentence_count)]


def make_synthetic_corpus(document_count, seed=0, sentence_count=6, with_signal=False):
    """Return texts that are independent of their label N, unless `with_signal` marks those labeled 1."""
    rng = np.random.default_rng(seed)
    labels = rng.permutation(document_count) % 2
    texts = []
    for label in labels:
        sentences = make_sentences(rng, sentence_count)
        if with_signal and label:
            sentences[rng.integers(sentence_count)] = SIGNAL_SENTENCE
        texts.append(" ".join(sentences))
    ids = [f"d{seed}-{index}" for index in range(document_count)]
    return pd.DataFrame({"id": ids, "text": texts, "neuroticism": labels})


def create_study(table, path=DEFAULT_STORE_NAME, **options):
    """Ingest `table` into a new store with the tiny encoder, in 8 bits unless `precision` is given."""
    study = Study(path)
    study.ingest(table, encoder=TINY_ENCODER, **{"precision": "int8"} | options)
    return study

"""Topic vectors: the last layer of a sentence encoder, which separates topics better than a store's middle layers.

They are computed from the texts when a model needs them, and are never stored.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hyperpersona_dgl.core.encoder_spec import NAMED_ENCODERS, EncoderSpec
from hyperpersona_dgl.encoded import Encoded
from hyperpersona_dgl.features.items import normalize_rows
from hyperpersona_dgl.model.kinds.hyperpersona.row_cache import RowCache
from hyperpersona_dgl.utils.arrays import Array, split_by_budget, sum_segments

_ENGLISH_SPEC = EncoderSpec(
    name="sentence-transformers/all-MiniLM-L6-v2",
    revision="1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    layers="6-6",
    context="window",
    width=384,
)
# The sentence encoder for each of `NAMED_ENCODERS`. The multilingual encoder is itself a sentence encoder.
_TOPIC_SPECS = {
    "default": _ENGLISH_SPEC,
    "paper": _ENGLISH_SPEC,
    "best": _ENGLISH_SPEC,
    "multilingual": replace(NAMED_ENCODERS["multilingual"], layers="12-12"),
}
_MAX_CHUNK_CHARACTERS = 100_000  # bounds the memory of one call to the encoder


def get_topic_spec(spec: EncoderSpec) -> EncoderSpec | None:
    """Return the sentence encoder that complements a store's encoder, or None if that is not a named encoder."""
    for name, topic_spec in _TOPIC_SPECS.items():
        if NAMED_ENCODERS[name].name == spec.name:
            return replace(topic_spec, language=spec.language)
    return None


class TopicEncoder:
    """Encodes texts with the sentence encoder `spec`, each once for all members of a model."""

    def __init__(self, spec: EncoderSpec, precision: str, device: str = "auto") -> None:
        from hyperpersona_dgl.encoder.pipeline import EncodingPipeline

        self.spec = spec
        self._pipeline = EncodingPipeline(spec, precision, device, words=False)
        self._cache = RowCache()

    def compute_vectors(self, texts: Sequence[str]) -> Array:
        """Return the unit vectors [texts, width]."""
        return self._cache.get_or_compute(texts, lambda indices: self._encode_texts([texts[i] for i in indices]))

    def distribute_totals(
        self, texts: Sequence[str], encoded: Encoded, weights: Array, totals: Array
    ) -> tuple[Array, Array]:
        """Divide a linear function of each text's topic vector among the text's sentences and words.

        A text's vector is nearly the mean of its n word vectors. Each word gets 1/n of the total, plus 1/n of its own
        deviation from the mean word along `weights`.

        Parameters
        ----------
        texts : sequence of str
            The texts, each of which has words.
        encoded : Encoded
            The same texts from the store's encoder, whose sentences and words receive the contributions.
        weights : Array of shape [texts, width, columns]
            The gradient of the function with respect to each text's unit vector.
        totals : Array of shape [texts, columns]
            The values to divide.

        Returns
        -------
        sentences : Array of shape [sentences, columns]
            Each sentence's contribution, which includes those of its words.
        words : Array of shape [words, columns]
            Each word's contribution. It has no rows if `encoded` has no words.
        """
        topic_documents = replace(self._pipeline, words=True).encode(texts).split()
        contributions = [
            _distribute_total(*arguments)
            for arguments in zip(topic_documents, encoded.split(), weights, totals, strict=True)
        ]
        sentences, words = zip(*contributions, strict=True)
        return np.concatenate(sentences), np.concatenate(words)

    def _encode_texts(self, texts: list[str]) -> Array:
        chunks = split_by_budget(np.array([len(text) for text in texts]), _MAX_CHUNK_CHARACTERS)
        vectors = np.concatenate([self._pipeline.encode(texts[chunk]).docs.vectors for chunk in chunks])
        return normalize_rows(vectors).astype(np.float32)


def _distribute_total(topic_document: Encoded, document: Encoded, weights: Array, total: Array) -> tuple[Array, Array]:
    """Return one document's contributions. The two encoders' words are matched by their offsets in the text."""
    assert topic_document.words is not None
    projections = topic_document.words.vectors @ weights / np.linalg.norm(topic_document.docs.vectors)
    contributions = (total + projections - projections.mean(axis=0)) / len(projections)

    nodes = document.sents if document.words is None else document.words
    node_indices = np.searchsorted(nodes.spans[:, 0], topic_document.words.spans[:, 0], side="right") - 1
    node_contributions = np.zeros((len(nodes), len(total)))
    np.add.at(node_contributions, node_indices.clip(0), contributions)
    if document.words is None:
        return node_contributions, node_contributions[:0]
    return sum_segments(node_contributions, document.sents.n_words), node_contributions

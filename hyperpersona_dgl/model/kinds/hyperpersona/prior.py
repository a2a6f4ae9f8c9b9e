"""The default model's prior, which is derived for the store's encoder before any label is read.

It comes from two bundled files, both model-written and model-labelled: a few statements for and against each of some
thirty psychological constructs, and short essays with Big Five labels. Neither holds any participant's data.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd
from safetensors.numpy import load_file, save

from hyperpersona_dgl.core.encoder_spec import EncoderSpec
from hyperpersona_dgl.core.traits import BIG_FIVE_NAMES
from hyperpersona_dgl.encoded import Encoded
from hyperpersona_dgl.features.items import ConstructItems, normalize_rows
from hyperpersona_dgl.model.linear.ridge import compute_mean_and_std
from hyperpersona_dgl.utils.arrays import Array
from hyperpersona_dgl.utils.cache import load_or_create_cached

_STATEMENTS_FILE = files("hyperpersona_dgl") / "data" / "prior-statements.csv"
_ESSAYS_FILE = files("hyperpersona_dgl") / "data" / "prior-texts.csv"
# The expected correlation between a direction and the labels. The Big Five show only weakly in text, whereas
# researchers write items for the topic that their participants were asked to write about.
_BIG_FIVE_CORRELATION = 0.2
_ITEMS_CORRELATION = 0.3
_CACHE_VERSION = 2  # increment it whenever the keys or values of `_BundledPrior` change

# The keys of `Prior.reference`. Model files hold them, so they must not change.
DIRECTIONS_KEY = "directions"  # [width, constructs]: each construct's unit direction
SENTENCE_MEAN_KEY = "sentence_centre"  # [width]
SENTENCE_STD_KEY = "sentence_spread"  # [constructs]: along each direction
WORD_MEAN_KEY = "word_centre"  # [width]
WORD_STD_KEY = "word_spread"  # [width]


@dataclass(frozen=True)
class TraitPrior:
    """The expected relation between vectors and one trait.

    Attributes
    ----------
    direction : Array of shape [width]
        The direction that the trait is expected to correlate with.
    correlation : float
        The expected correlation.
    topic_direction : Array of shape [topic width] or None
        The same direction among topic vectors, for a code that has items.
    """

    direction: Array
    correlation: float
    topic_direction: Array | None = None


@dataclass(frozen=True)
class Prior:
    """The prior for one encoder.

    Attributes
    ----------
    reference : dict of str to Array
        The constructs' directions and the statistics of the bundled essays, under the keys above.
    trait_priors : dict of str to TraitPrior
        The prior of each trait that has one.
    """

    reference: dict[str, Array]
    trait_priors: dict[str, TraitPrior]


@dataclass(frozen=True)
class _BundledPrior:
    """The arrays that are derived from the bundled files. The last axis of each is the vector width."""

    contrasts: Array
    big_five_directions: Array
    word_mean: Array
    word_std: Array
    sentence_mean: Array
    sentence_vectors: Array

    def save(self, path: Path) -> None:
        arrays = {
            "contrasts": self.contrasts,
            "big_five": self.big_five_directions,
            "word_centre": self.word_mean,
            "word_spread": self.word_std,
            "sentence_centre": self.sentence_mean,
            "sentences": self.sentence_vectors,
        }
        path.write_bytes(save(_convert_to_float32(arrays)))

    @classmethod
    def load(cls, path: Path) -> _BundledPrior:
        arrays = load_file(path)
        return cls(
            contrasts=arrays["contrasts"],
            big_five_directions=arrays["big_five"],
            word_mean=arrays["word_centre"],
            word_std=arrays["word_spread"],
            sentence_mean=arrays["sentence_centre"],
            sentence_vectors=arrays["sentences"],
        )


def load_prior(spec: EncoderSpec, precision: str, items: Mapping[str, ConstructItems], device: str = "auto") -> Prior:
    """Return the bundled prior, extended by a construct and a trait prior for each trait in `items`."""
    bundled = _load_bundled_prior(replace(spec, language="en"), precision, device)
    trait_priors = {
        trait: TraitPrior(bundled.big_five_directions[index], _BIG_FIVE_CORRELATION)
        for index, trait in enumerate(BIG_FIVE_NAMES)
    }
    contrasts = list(bundled.contrasts)
    # The codes of a codebook share their background statements, which are encoded once.
    texts = pd.Index([text for trait_items in items.values() for text in trait_items.texts]).unique()
    vectors = _encode_texts(spec, precision, device, texts.tolist()).docs.vectors if items else np.empty(0)
    for trait, trait_items in items.items():
        contrast = compute_contrast(vectors[texts.get_indexer(trait_items.texts)], trait_items.signs)
        contrasts.append(contrast)
        trait_priors[trait] = TraitPrior(contrast, _ITEMS_CORRELATION)

    directions = normalize_rows(np.array(contrasts)).T
    reference = {
        DIRECTIONS_KEY: directions,
        SENTENCE_MEAN_KEY: bundled.sentence_mean,
        SENTENCE_STD_KEY: (bundled.sentence_vectors @ directions).std(axis=0),
        WORD_MEAN_KEY: bundled.word_mean,
        WORD_STD_KEY: bundled.word_std,
    }
    return Prior(_convert_to_float32(reference), trait_priors)


def compute_contrast(vectors: Array, signs: Array) -> Array:
    """Return the mean vector of the statements for a construct, minus that of the statements against it."""
    return vectors[signs > 0].mean(axis=0) - vectors[signs < 0].mean(axis=0)


@lru_cache(maxsize=4)
def _load_bundled_prior(spec: EncoderSpec, precision: str, device: str) -> _BundledPrior:
    """Load the bundled prior from the user's cache, since encoding its texts takes a few seconds."""

    def write_prior(path: Path) -> None:
        _derive_bundled_prior(spec, precision, device).save(path)

    cache_key = (_CACHE_VERSION, spec.to_dict(), precision, _STATEMENTS_FILE.read_bytes(), _ESSAYS_FILE.read_bytes())
    return load_or_create_cached("prior", cache_key, write_prior, _BundledPrior.load)


def _derive_bundled_prior(spec: EncoderSpec, precision: str, device: str) -> _BundledPrior:
    """Encode the bundled statements and essays, and derive the directions and reference statistics from them."""
    statements = pd.read_csv(str(_STATEMENTS_FILE))
    vectors = _encode_texts(spec, precision, device, statements["text"].tolist()).docs.vectors
    signs = statements["key"].map({"+": 1, "-": -1, "0": 0}).to_numpy()
    constructs = statements["construct"].to_numpy()
    masks = {name: constructs == name for name in pd.unique(constructs[signs != 0])}  # the Big Five come first
    contrasts = np.array([compute_contrast(vectors[mask], signs[mask]) for mask in masks.values()])

    essays = pd.read_csv(str(_ESSAYS_FILE))
    encoded = _encode_texts(spec, precision, device, essays["text"].tolist())
    assert encoded.words is not None
    essay_labels = essays[list(BIG_FIVE_NAMES)] == "y"
    big_five_directions = _fit_big_five_directions(encoded.docs.vectors, essay_labels, contrasts[: len(BIG_FIVE_NAMES)])
    essay_mean, _ = compute_mean_and_std(encoded.docs.vectors)
    word_mean, word_std = compute_mean_and_std(encoded.words.vectors)
    return _BundledPrior(
        contrasts=contrasts,
        big_five_directions=big_five_directions,
        word_mean=word_mean,
        word_std=word_std,
        sentence_mean=essay_mean,
        sentence_vectors=encoded.sents.vectors,
    )


def _fit_big_five_directions(essay_vectors: Array, essay_labels: pd.DataFrame, contrasts: Array) -> Array:
    """Return directions [5, width] that give equal weight to ridge regression on the essays and to `contrasts`."""
    from sklearn.linear_model import Ridge

    def scale_to_unit_variance(directions: Array) -> Array:
        return directions / (essay_vectors @ directions.T).std(axis=0)[:, None]

    mean, std = compute_mean_and_std(essay_vectors)
    ridge = Ridge(alpha=essay_vectors.shape[1]).fit((essay_vectors - mean) / std, essay_labels)
    return scale_to_unit_variance(ridge.coef_ / std) + scale_to_unit_variance(contrasts)


def _encode_texts(spec: EncoderSpec, precision: str, device: str, texts: list[str]) -> Encoded:
    from hyperpersona_dgl.encoder.pipeline import EncodingPipeline

    return EncodingPipeline(spec, precision, device).encode(texts)


def _convert_to_float32(arrays: Mapping[str, Array]) -> dict[str, Array]:
    return {key: np.ascontiguousarray(array, np.float32) for key, array in arrays.items()}

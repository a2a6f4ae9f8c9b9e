"""Out-of-domain detection, so that a text that is clearly unlike the training texts gets no score."""

import logging
import re
from collections import Counter
from collections.abc import Collection, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from hyperpersona_dgl.encoded import Documents
from hyperpersona_dgl.model.interface import Batch
from hyperpersona_dgl.utils.arrays import Array

logger = logging.getLogger(__name__)

_LINK_OR_TAG_PATTERN = re.compile(r"\S*(?:://|www\.|[@#]|\.\w{2,4}/)\S*")
_SYMBOL_PATTERN = re.compile(r"[\d{}\[\]();=<>_+*/\\|]")
_NO_LANGUAGE = "zxx"  # the ISO 639 code for "no linguistic content"
_PREFIX_LENGTH = 600  # characters, which are ample to identify a text's language
_LOG_LIKELIHOOD_MARGIN = 40  # word lists and slang stay under 10; one foreign sentence exceeds 100
# A text is numbers or code if its symbols reach both limits. A date or a price in a few words stays under them.
_MIN_SYMBOL_FRACTION = 1 / 3
_MIN_SYMBOL_COUNT = 12
_MAX_SAMPLE_SIZE = 1_000  # training cases, which reveal any language that is not rare
_MIN_LANGUAGE_FRACTION = 0.05  # the model has not learned a language that fewer training cases are written in
_DISTANCE_QUANTILE = 0.9  # the quantile of the training distances that is scaled to 1
_MIN_CASES_FOR_SHIFT_WARNING = 10  # a majority of fewer cases says little about a corpus


@dataclass(frozen=True)
class DomainDetector:
    """Detects texts in another language than the training texts, and measures the shift of their vectors.

    A text is out of domain if another language explains its characters far better than any training language::

        max over all l of log p(text | l)  -  max over training l of log p(text | l)  >  margin

    where p is langid's naive Bayes model. Vectors cannot decide this, since a word list lies as far from an essay as
    French does. They do reveal that a whole corpus is of another genre, through each case's distance::

        mean(((vector - mean_vector) / feature_std)^2) / reference_distance

    Attributes
    ----------
    languages : list of str
        The ISO 639 codes of the training languages.
    reference_distance : float
        The 90th percentile of the training cases' unscaled distances.
    mean_vector, feature_std : Array of shape [width]
        The mean and standard deviation of the training vectors.
    """

    languages: list[str]
    reference_distance: float
    mean_vector: Array
    feature_std: Array

    @classmethod
    def from_cases(cls, cases: Batch) -> DomainDetector:
        """Fit a detector on the training cases."""
        stride = len(cases) // _MAX_SAMPLE_SIZE + 1
        languages = _detect_corpus_languages(cases.texts[::stride])
        vectors = cases.pooled.vectors
        mean_vector = vectors.mean(axis=0)
        feature_std = vectors.std(axis=0).clip(1e-3)
        distances = compute_mean_squared_z_scores(vectors, mean_vector, feature_std)
        reference_distance = max(float(np.quantile(distances, _DISTANCE_QUANTILE)), 1e-9)
        return cls(languages, reference_distance, mean_vector, feature_std)

    def detect_out_of_domain(self, batch: Batch) -> Array:
        """Return a mask [cases] of the cases that are in another language, or in none."""
        return np.array([_detect_unexpected_language(text, self.languages) is not None for text in batch.texts])

    def compute_distances(self, cases: Documents) -> Array:
        """Return each case's distance from `mean_vector`, scaled so that 90% of training cases are below 1."""
        distances = compute_mean_squared_z_scores(cases.vectors, self.mean_vector, self.feature_std)
        return distances / self.reference_distance


def warn_if_shifted(distances: Array) -> None:
    """Log a warning if most `distances` [cases], from `compute_distances`, are beyond those of the training cases."""
    if len(distances) < _MIN_CASES_FOR_SHIFT_WARNING:
        return
    distant_fraction = (distances > 1).mean()
    if distant_fraction > 0.5:
        logger.warning(
            f"Warning: as a whole these texts lie far from the training texts ({distant_fraction:.0%} are further "
            "from the mean training vector than 90% of the training texts are). Their scores may be shifted, and "
            "may measure topic, genre or length."
        )


def compute_mean_squared_z_scores(vectors: Array, mean: Array, std: Array) -> Array:
    """Return the mean squared z-score of each row of `vectors` [cases, width]."""
    return (((vectors - mean) / std) ** 2).mean(axis=1)


@cache
def start_loading_language_identifier() -> Future[Any]:
    """Load langid's model in a background thread. It takes half a second, which can overlap the import of torch."""
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return ThreadPoolExecutor(1).submit(LanguageIdentifier.from_model_file, MODEL_FILE)


def _detect_corpus_languages(texts: Sequence[str]) -> list[str]:
    """Return the most frequent language of `texts`, followed by every other language that is not rare."""
    best_languages = [_detect_unexpected_language(text, ()) or _NO_LANGUAGE for text in texts]
    language_counts = Counter(best_languages)
    main_language = max(language_counts, key=language_counts.__getitem__)
    other_texts = [text for text, language in zip(texts, best_languages, strict=True) if language != main_language]
    other_counts = Counter(_detect_unexpected_language(text, [main_language]) for text in other_texts)
    min_count = _MIN_LANGUAGE_FRACTION * len(texts)
    other_languages = [language for language, count in other_counts.items() if language and count >= min_count]
    return [main_language, *sorted(other_languages)]


def _detect_unexpected_language(text: str, expected_languages: Collection[str]) -> str | None:
    """Return the language of `text` if it is clearly none of `expected_languages`, and otherwise None."""
    prefix = _LINK_OR_TAG_PATTERN.sub(" ", text[:_PREFIX_LENGTH].lower())
    if _is_mostly_symbols(prefix):
        return None if _NO_LANGUAGE in expected_languages else _NO_LANGUAGE
    log_likelihoods = dict(start_loading_language_identifier().result().rank(prefix))
    best_language = max(log_likelihoods, key=log_likelihoods.__getitem__)
    expected_log_likelihood = max((log_likelihoods[language] for language in expected_languages), default=-np.inf)
    if log_likelihoods[best_language] - expected_log_likelihood > _LOG_LIKELIHOOD_MARGIN:
        return best_language
    return None


def _is_mostly_symbols(text: str) -> bool:
    symbol_count = len(_SYMBOL_PATTERN.findall(text))
    character_count = len("".join(text.split()))
    return symbol_count >= max(_MIN_SYMBOL_COUNT, _MIN_SYMBOL_FRACTION * character_count)

"""The open corpora: their labels, their share of an epoch, and their training, development and test parts."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from hyperpersona_dgl.core.digests import normalize_text

_SPLIT_SEED = 0
_TEST_FRACTION = 0.15  # of a corpus that has no official test part
_DEVELOPMENT_FRACTION = 0.1  # of the training part, unless the official development part is large enough
_MIN_DEVELOPMENT_SIZE = 1_000
_LANGUAGE_CODES = {"chn": "zh", "deu": "de", "esp": "es", "ptbr": "pt", "rus": "ru", "ukr": "uk"}

BASIC_EMOTIONS = ("anger", "fear", "joy", "sadness", "surprise")
GOEMOTIONS_LABELS = (
    *("admiration", "amusement", "anger", "annoyance", "approval", "caring", "confusion", "curiosity", "desire"),
    *("disappointment", "disapproval", "disgust", "embarrassment", "excitement", "fear", "gratitude", "grief", "joy"),
    *("love", "nervousness", "optimism", "pride", "realization", "relief", "remorse", "sadness", "surprise"),
)
MORAL_FOUNDATIONS = ("care", "equality", "proportionality", "loyalty", "authority", "purity")
_COMMON_TRAITS = ("openness", "conscientiousness", "extraversion", "agreeableness")


@dataclass(frozen=True)
class Corpus:
    """One file of the corpora directory.

    Attributes
    ----------
    name : str
        The file's name without ".csv.gz".
    task : str
        The prefix of its outputs. Corpora with the same task share them.
    labels : tuple of str
        The label columns.
    epoch_size : int
        The number of texts drawn for one epoch. Small corpora with graded labels repeat, and large ones are sampled.
    multilingual_size : int
        The number of training texts for the multilingual encoder, which learns from a sample of each English corpus.
    """

    name: str
    task: str
    labels: tuple[str, ...]
    epoch_size: int
    multilingual_size: int

    @property
    def output_names(self) -> list[str]:
        """The names of the network's outputs for `labels`."""
        return [f"{self.task}.{label}" for label in self.labels]


CORPORA = (
    Corpus("affect_essays", "diaries", ("valence", "arousal"), 3_000, 3_000),
    Corpus("brighter_en", "brighter", BASIC_EMOTIONS, 5_000, 3_000),
    Corpus("brighter_multi", "brighter", (*BASIC_EMOTIONS, "disgust"), 14_000, 16_000),
    Corpus("goemotions", "goemotions", GOEMOTIONS_LABELS, 22_000, 5_000),
    Corpus("vader", "vader", ("valence",), 9_000, 2_000),
    Corpus("sad_stress", "stress", ("severity",), 3_000, 1_000),
    Corpus("tydip_politeness", "tydip", ("politeness",), 3_000, 3_000),
    Corpus("yeomans_politeness", "yeomans", ("warm", "receptiveness"), 1_000, 0),
    Corpus("mfrc", "mfrc", (*MORAL_FOUNDATIONS, "non_moral"), 7_000, 600),
    Corpus(
        "offmychest",
        "offmychest",
        ("emotional_disclosure", "information_disclosure", "emo_support", "info_support"),
        5_000,
        1_000,
    ),
    Corpus("persuasion_big5", "persuasion", (*_COMMON_TRAITS, "neuroticism"), 600, 0),
    Corpus("casino_big5", "casino", (*_COMMON_TRAITS, "emotional_stability"), 600, 0),
)


def read_corpora(directory: Path) -> dict[str, pd.DataFrame]:
    """Read each corpus, with the columns `language` and `part`, which is "train", "dev" or "test".

    A text that occurs in the test part of any corpus is dropped from all training and development parts.
    """
    tables = {corpus.name: _read_corpus(directory / f"{corpus.name}.csv.gz") for corpus in CORPORA}
    normalized_texts = {name: table["text"].map(normalize_text) for name, table in tables.items()}
    test_texts = {text for name, table in tables.items() for text in normalized_texts[name][table["part"] == "test"]}
    return {
        name: table[(table["part"] == "test") | ~normalized_texts[name].isin(test_texts)]
        for name, table in tables.items()
    }


def sample_rows(table: pd.DataFrame, max_count: int) -> pd.DataFrame:
    """Return a seeded sample of at most `max_count` rows. A larger sample contains every smaller one."""
    order = np.random.default_rng(_SPLIT_SEED).permutation(len(table))
    return table.iloc[np.sort(order[:max_count])]


def _read_corpus(path: Path) -> pd.DataFrame:
    table = pd.read_csv(path, keep_default_na=False, na_values=[""], dtype={"text": str})
    table["language"] = table["language"].replace(_LANGUAGE_CODES) if "language" in table else "en"
    table["part"] = assign_parts(table)
    return table[table["text"].str.contains(r"[^\W_]", na=False) | (table["language"] != "en")]


def assign_parts(table: pd.DataFrame) -> pd.Series:
    """Return each row's part. The official `split` is kept, and a missing part is drawn by author."""
    group_ids, groups = pd.factorize(table["author"] if "author" in table else table["text"], use_na_sentinel=False)
    test_draws, development_draws = np.random.default_rng(_SPLIT_SEED).random((2, len(groups)))[:, group_ids]
    if "split" in table:
        parts = table["split"].replace({"valid": "dev"})
    else:
        parts = pd.Series(np.where(test_draws < _TEST_FRACTION, "test", "train"), table.index)
    if (parts == "dev").sum() < _MIN_DEVELOPMENT_SIZE:
        parts = parts.mask((parts == "train") & (development_draws < _DEVELOPMENT_FRACTION), "dev")
    return parts

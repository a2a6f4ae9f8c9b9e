"""Divide each unit's writing into independent parts, or shorten it, and score the results."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from hyperpersona_dgl.analysis.validation.sample import ValidationSample
from hyperpersona_dgl.analysis.validation.scorers import Scorer, Scores
from hyperpersona_dgl.datasets.cases import Cases
from hyperpersona_dgl.utils.arrays import Array
from hyperpersona_dgl.utils.messages import format_option

logger = logging.getLogger(__name__)

_MAX_QUESTIONS = 12  # the most answered ones; every pair of them is correlated in every resample
_MAX_ENCODED_WORDS = 50_000  # about four seconds on two cores
_MIN_ENCODED_UNITS = 100  # which give a correlation of 0.5 to within 0.15
_MIN_HALF_SHARE = 0.3  # a sentence boundary that leaves less of the words on one side does not give halves


class PartScores(NamedTuple):
    """The `scores` of cases, whose `keys` are each one's unit id and part, and a `description` of the parts."""

    keys: pd.MultiIndex
    scores: Scores
    description: str

    def select_scores(self, sample: ValidationSample) -> dict[object, Array]:
        """Return each part's scores [units, columns] for the units of `sample`, with NaN where a unit lacks it."""
        table = pd.DataFrame(self.scores[sample.target.score_name], self.keys)
        return {
            part: rows.droplevel("part").reindex(sample.units.index).to_numpy()
            for part, rows in table.groupby(level="part")
        }


def score_independent_parts(samples: Sequence[ValidationSample], seed: int, *, all_texts: bool) -> PartScores | None:
    """Score the parts that most units have: questions, or else halves of their texts, or else halves of one text.

    `samples` share a scorer and a level. The result is None if no text has two words.
    """
    scorer = samples[0].target.scorer
    documents = _select_documents(samples)
    by_unit = documents.groupby("unit")
    if by_unit["question"].nunique().median() >= 2:
        questions = documents["question"].value_counts().index[:_MAX_QUESTIONS]
        answers = documents[documents["question"].isin(questions)]
        return _score_parts(scorer, answers.assign(part=answers["question"]), f"{len(questions)} questions")
    if by_unit.size().median() >= 2:
        parts = documents.assign(part=by_unit.cumcount() % 2)[by_unit["doc_id"].transform("size") > 1]
        return _score_parts(scorer, parts, f"the odd and even texts of each {samples[0].level}")

    documents = documents[documents["n_words"] > 1]
    if documents.empty:
        return None
    if not all_texts:
        documents = _subsample_units(documents, documents.groupby("unit")["n_words"].sum(), seed, "Reliability")
    language = scorer.store.read_settings().encoder.language
    first_halves, second_halves = zip(*split_halves(documents["text"].tolist(), language), strict=True)
    halves = pd.concat([documents.assign(part=0, text=first_halves), documents.assign(part=1, text=second_halves)])
    return _score_parts(scorer, halves, "the halves of each text", is_excerpt=True)


def score_openings(
    samples: Sequence[ValidationSample], word_limits: Sequence[int], seed: int, *, all_texts: bool
) -> PartScores:
    """Score each unit's first words, with a part for each of `word_limits`. `samples` share a scorer and a level."""
    scorer = samples[0].target.scorer
    documents = _select_documents(samples)
    if not all_texts:
        encoded_counts = documents.groupby("unit")["n_words"].sum().map(lambda n: np.minimum(n, word_limits).sum())
        documents = _subsample_units(documents, encoded_counts, seed, "The curve by words")
    word_ends = _find_word_ends(documents["text"].tolist(), scorer.store.read_settings().encoder.language)

    parts = []
    for word_limit in word_limits:
        word_counts = allocate_words(documents, word_limit)
        texts = [
            text if count >= len(ends) else text[: ends[count - 1]]
            for text, ends, count in zip(documents["text"], word_ends, word_counts, strict=True)
        ]
        parts.append(documents.assign(part=word_limit, text=texts)[word_counts > 0])
    return _score_parts(scorer, pd.concat(parts), "openings", is_excerpt=True)


def count_unit_words(samples: Sequence[ValidationSample]) -> pd.Series:
    """Return the number of words in each unit of `samples`, which share a scorer and a level."""
    return _select_documents(samples).groupby("unit")["n_words"].sum()


def allocate_words(documents: pd.DataFrame, word_limit: int) -> Array:
    """Return how many words [documents] of each document to keep, so that each `unit` has about `word_limit` at most.

    Each question keeps its share of a unit's words. Within a question, the texts are taken in order.
    """
    word_counts = documents["n_words"]
    by_question = word_counts.groupby([documents["unit"], documents["question"].fillna("")])
    question_limits = (
        word_limit * by_question.transform("sum") / word_counts.groupby(documents["unit"]).transform("sum")
    )
    preceding_counts = by_question.cumsum() - word_counts
    return (question_limits.round() - preceding_counts).clip(0, word_counts).to_numpy(int)


def split_halves(texts: Sequence[str], language: str) -> list[tuple[str, str]]:
    """Split each text at the sentence boundary nearest to its middle word, or at that word if none is near it.

    Examples
    --------
    >>> split_halves(["I slept well. Then I walked to work.", "calm tired hopeful busy"], "en")
    [('I slept well.', 'Then I walked to work.'), ('calm tired', 'hopeful busy')]
    """
    from hyperpersona_dgl.encoder.segmentation import segment_texts

    segments = segment_texts(texts, language)
    word_starts = segments.word_spans[:, 0]
    sentence_starts = segments.sentence_spans[:, 0]
    sentence_word_indices = np.searchsorted(word_starts, sentence_starts)
    halves = []
    for start, end in segments.document_spans:
        first_word, last_word = np.searchsorted(word_starts, [start, end])
        middle_word = (first_word + last_word) // 2
        sentences = slice(*np.searchsorted(sentence_starts, [start, end]))
        distances = np.abs(sentence_word_indices[sentences] - middle_word)
        is_near = distances.min() <= (0.5 - _MIN_HALF_SHARE) * (last_word - first_word)
        boundary = sentence_starts[sentences][distances.argmin()] if is_near else word_starts[middle_word]
        halves.append((segments.text[start:boundary].strip(), segments.text[boundary:end].strip()))
    return halves


def _find_word_ends(texts: Sequence[str], language: str) -> list[Array]:
    """Return the character offset at which each word of each text ends."""
    from hyperpersona_dgl.encoder.segmentation import segment_texts

    segments = segment_texts(texts, language)
    text_starts = segments.document_spans[:, 0]
    ends_by_text = np.split(segments.word_spans[:, 1], np.searchsorted(segments.word_spans[:, 0], text_starts[1:]))
    return [ends - start for ends, start in zip(ends_by_text, text_starts, strict=True)]


def _select_documents(samples: Sequence[ValidationSample]) -> pd.DataFrame:
    """Return the nonempty documents of the samples' units, with their unit's id in the column `unit`."""
    catalog = samples[0].target.scorer.catalog
    documents = catalog.assign(unit=catalog[f"{samples[0].level}_id"])
    unit_ids = np.concatenate([sample.units.index for sample in samples])
    return documents[documents["unit"].isin(unit_ids) & (documents["n_words"] > 0)]


def _subsample_units(documents: pd.DataFrame, word_counts: pd.Series, seed: int, subject: str) -> pd.DataFrame:
    """Keep a random sample of the units whose `word_counts`, the words to be encoded, fit `_MAX_ENCODED_WORDS`."""
    shuffled_counts = word_counts.iloc[np.random.default_rng(seed).permutation(len(word_counts))]
    unit_count = max(int((shuffled_counts.cumsum() <= _MAX_ENCODED_WORDS).sum()), _MIN_ENCODED_UNITS)
    if unit_count >= len(word_counts):
        return documents
    logger.info(
        f"{subject} needs texts to be encoded again, so it uses {unit_count:,} of {len(word_counts):,} cases, drawn at "
        f"random. {format_option('all_texts', True)} uses all."
    )
    return documents[documents["unit"].isin(shuffled_counts.index[:unit_count])]


def _score_parts(scorer: Scorer, documents: pd.DataFrame, description: str, *, is_excerpt: bool = False) -> PartScores:
    """Score the documents of each `unit` and `part` as one case."""
    case_indices = documents.groupby(["unit", "part"]).ngroup().to_numpy()
    cases = Cases.from_groups(documents.assign(case=case_indices), "case")
    keys = pd.MultiIndex.from_arrays(list(map(cases.get_first_values, ["unit", "part"])), names=["unit", "part"])
    scores = scorer.score_excerpts(cases) if is_excerpt else scorer.score_documents(cases)
    return PartScores(keys, scores, description)

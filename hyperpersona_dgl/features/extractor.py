"""Extract the features that `correlate` tests, and find the sentences that contain a feature."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from hyperpersona_dgl.exceptions import OptionError
from hyperpersona_dgl.features import persistence
from hyperpersona_dgl.features.lexicon import Dictionary, Term
from hyperpersona_dgl.features.ngrams import count_phrases, count_words
from hyperpersona_dgl.features.tokenizer import Tokens, tokenize_texts
from hyperpersona_dgl.features.topics import MIN_AUTHORS_PER_TOPIC, TopicFit, find_distinctive_words
from hyperpersona_dgl.storage import documents
from hyperpersona_dgl.storage.features import iter_sentence_blocks
from hyperpersona_dgl.storage.store import Store
from hyperpersona_dgl.utils.arrays import Array
from hyperpersona_dgl.utils.formatting import format_list
from hyperpersona_dgl.utils.messages import format_option
from hyperpersona_dgl.utils.sparse import build_group_sum_matrix

# Takes a block of sentences and their vectors, and returns a feature's value in each sentence.
type SentenceScorer = Callable[[pd.DataFrame, Array], Array]

NGRAM_KINDS = ("words", "phrases")
# One "sad" is all of a one-word answer. Such a rate would dominate everyone else's, so a rate is capped at this
# multiple of the geometric mean among the word's users.
MAX_RATE_MULTIPLE = 5
_WORDS_PER_TOPIC_NAME = 4
_EXAMPLE_LENGTH_QUANTILES = [0.25, 0.9]  # a topic's example is neither a fragment nor a run-on sentence


@dataclass(frozen=True)
class FeatureMatrix:
    """Features whose value in a group of documents is the sum of their `amounts` over the sum of their `sizes`.

    Attributes
    ----------
    names : list of str
        The names of the features.
    amounts : sparse array of shape (documents, features)
        The numerators, such as word counts.
    sizes : array of shape (documents,)
        The denominators, such as document lengths.
    cap_rates : bool
        Whether to apply `MAX_RATE_MULTIPLE`.
    """

    names: list[str]
    amounts: sparse.csr_array
    sizes: Array
    cap_rates: bool = False

    def compute_rates(self, document_rows: Array, unit_indices: Array) -> sparse.csr_array:
        """Pool the documents `document_rows` into the units `unit_indices`, and return rates (units, features)."""
        pooling = build_group_sum_matrix(unit_indices)
        unit_sizes = np.maximum(pooling @ self.sizes[document_rows], 1)
        rates = sparse.diags_array(1 / unit_sizes) @ (pooling @ self.amounts[document_rows])
        if self.cap_rates:
            log_sums = np.bincount(rates.indices, np.log(rates.data))
            geometric_means = np.exp(log_sums / np.maximum(np.bincount(rates.indices), 1))
            rates.data = np.minimum(rates.data, MAX_RATE_MULTIPLE * geometric_means[rates.indices])
        return rates


@dataclass(frozen=True)
class _MeanMatrix(FeatureMatrix):
    """Features whose value is the sum of their `amounts` over the sum of their `match_counts` (documents, features)."""

    match_counts: sparse.csr_array = field(kw_only=True)

    def compute_rates(self, document_rows: Array, unit_indices: Array) -> sparse.csr_array:
        """Return each unit's mean, centered on that of all units, so that a unit without matches is average."""
        pooling = build_group_sum_matrix(unit_indices)
        match_counts = (pooling @ self.match_counts[document_rows]).toarray()
        has_matches = match_counts > 0
        means = (pooling @ self.amounts[document_rows]).toarray() / np.maximum(match_counts, 1)
        overall_means = means.sum(axis=0) / np.maximum(has_matches.sum(axis=0), 1)
        return sparse.csr_array(np.where(has_matches, means - overall_means, 0))


@dataclass(frozen=True)
class _StackedMatrix(FeatureMatrix):
    """The features of several `parts`, each with its own denominators."""

    parts: tuple[FeatureMatrix, ...] = ()

    def compute_rates(self, document_rows: Array, unit_indices: Array) -> sparse.csr_array:
        """Return the rates of all parts side by side."""
        return sparse.hstack([part.compute_rates(document_rows, unit_indices) for part in self.parts], format="csr")


class _NamedDictionary(NamedTuple):
    """A dictionary, and the feature name of each of its categories."""

    feature_names: list[str]
    dictionary: Dictionary


@dataclass(frozen=True)
class FeatureExtractor:
    """Compute the language features of a catalog's documents.

    Attributes
    ----------
    store : Store
        The store that contains the documents.
    catalog : DataFrame
        The documents.
    dictionary : Dictionary, optional
        Replaces the stored dictionaries.
    topic_fit : TopicFit, optional
        Replaces the stored topics.
    min_topic_word_authors : int, optional
        The number of authors that a word needs in order to describe a topic.
    """

    store: Store
    catalog: pd.DataFrame
    dictionary: Dictionary | None = None
    topic_fit: TopicFit | None = None
    min_topic_word_authors: int | None = None

    @cached_property
    def author_indices(self) -> Array:
        """The index of each document's author."""
        return pd.factorize(self.catalog["author_id"])[0]

    @cached_property
    def tokens(self) -> Tokens:
        """The documents' tokens."""
        return tokenize_texts(documents.read_texts(self.store, self.catalog["doc_key"].to_numpy()))

    @cached_property
    def sentence_topics(self) -> pd.DataFrame:
        """The documents' sentences, with each one's `topic` and `margin`."""
        return persistence.assign_sentence_topics(self.store, self._resolved_topic_fit.topics, self.catalog)

    @property
    def topic_count(self) -> int:
        """The number of topics."""
        return len(self._resolved_topic_fit.topics.centroids)

    @cached_property
    def _resolved_topic_fit(self) -> TopicFit:
        if self.topic_fit is not None:
            return self.topic_fit
        return persistence.deserialize_topics(persistence.require_definitions(self.store, "topics")[0])

    @cached_property
    def _words_by_topic(self) -> list[list[str]]:
        sentences = self.sentence_topics
        min_authors = self.min_topic_word_authors or min(MIN_AUTHORS_PER_TOPIC, self.author_indices.max() + 1)
        return find_distinctive_words(
            sentences["text"].tolist(),
            sentences["topic"].to_numpy(),
            self.author_indices[sentences["document"]],
            self.topic_count,
            min_authors,
        )

    def extract_features(self, kind: str, min_authors: int) -> FeatureMatrix:
        """Return the features of one kind. `min_authors` limits the vocabulary of words and phrases."""
        if kind in NGRAM_KINDS:
            count_ngrams = count_words if kind == "words" else count_phrases
            ngrams = count_ngrams(self.tokens, self.author_indices, min_authors)
            return FeatureMatrix(ngrams.names, ngrams.counts, self.tokens.word_counts, cap_rates=True)
        if kind == "dictionary":
            return self._extract_categories()
        if kind == "topics":
            return self._extract_topics()
        return self._extract_measures()

    def _extract_categories(self) -> FeatureMatrix:
        parts = []
        for names, dictionary in self._load_dictionaries():
            part = FeatureMatrix(names, dictionary.sum_weights(self.tokens), dictionary.count_words(self.tokens))
            if dictionary.aggregate == "mean":
                part = _MeanMatrix(names, part.amounts, part.sizes, match_counts=dictionary.count_matches(self.tokens))
            parts.append(part)
        all_names = [name for part in parts for name in part.names]
        amounts = sparse.hstack([part.amounts for part in parts], format="csr")
        return _StackedMatrix(all_names, amounts, self.tokens.word_counts, parts=tuple(parts))

    def _extract_topics(self) -> FeatureMatrix:
        names = [
            f"{number}: {', '.join(words[:_WORDS_PER_TOPIC_NAME])}"
            for number, words in enumerate(self._words_by_topic, start=1)
        ]
        word_counts = persistence.count_topic_words(self.sentence_topics, len(self.catalog), self.topic_count)
        return FeatureMatrix(names, sparse.csr_array(word_counts), word_counts.sum(axis=1))

    def _extract_measures(self) -> FeatureMatrix:
        persistence.require_definitions(self.store, "measure")
        scores = persistence.compute_measure_scores(self.store, self.catalog)
        return FeatureMatrix(list(scores.columns), sparse.csr_array(scores.fillna(0).to_numpy()), np.ones(len(scores)))

    def summarize_topics(self) -> pd.DataFrame:
        """Return a row for each topic. `share` is of all words, and `example` is its most typical sentence."""
        sentences = self.sentence_topics.assign(author=self.author_indices[self.sentence_topics["document"]])
        word_counts = sentences["n_words"]
        sentences["has_typical_length"] = word_counts.between(*word_counts.quantile(_EXAMPLE_LENGTH_QUANTILES))
        by_topic = sentences.sort_values(["has_typical_length", "margin"], kind="stable").groupby("topic")
        topic_indices = pd.RangeIndex(self.topic_count)
        columns = {
            "topic": topic_indices + 1,
            "words": [", ".join(words) for words in self._words_by_topic],
            "n_authors": by_topic["author"].nunique().reindex(topic_indices, fill_value=0),
            "share": by_topic["n_words"].sum().reindex(topic_indices, fill_value=0) / max(word_counts.sum(), 1),
            "example": by_topic["text"].last().reindex(topic_indices),
            "stability": self._resolved_topic_fit.stability,
        }
        return pd.DataFrame(columns).reset_index(drop=True)

    def find_sentences(self, kind: str, feature: str) -> pd.DataFrame:
        """Return the sentences that contain a feature, by descending `value`, one for each author before any second."""
        if kind == "topics":
            topic_numbers = [str(index + 1) for index in range(self.topic_count)]
            topic_index = _find_name_index(feature.partition(":")[0], topic_numbers, "topic")
            sentences = self.sentence_topics[self.sentence_topics["topic"] == topic_index]
            sentences = sentences.rename(columns={"margin": "value"})
        else:
            score_sentences = self._make_sentence_scorer(kind, feature)
            blocks = iter_sentence_blocks(self.store, self.catalog, vectors=kind == "measures")
            sentences = pd.concat(table.assign(value=score_sentences(table, vectors)) for table, vectors in blocks)
            sentences = sentences[(sentences["value"] != 0) & (sentences["n_words"] > 0)]
        return self.rank_sentences(sentences)

    def rank_sentences(self, sentences: pd.DataFrame) -> pd.DataFrame:
        """Sort sentences by descending `value`, with one for each author before any author's second."""
        sentences = sentences.sort_values("value", ascending=False, kind="stable").reset_index(drop=True)
        rank_within_author = sentences.groupby(self.author_indices[sentences["document"]]).cumcount()
        return sentences.iloc[np.argsort(rank_within_author.to_numpy(), kind="stable")]

    def _load_dictionaries(self) -> list[_NamedDictionary]:
        """Return the dictionaries. If there are several, each feature name starts with its dictionary's name."""
        if self.dictionary:
            return [_NamedDictionary(self.dictionary.categories, self.dictionary)]
        definitions = persistence.require_definitions(self.store, "dictionary")
        dictionaries = []
        for definition in definitions:
            dictionary = Dictionary.from_dict(definition.settings)
            prefix = f"{definition.name}: " if len(definitions) > 1 else ""
            dictionaries.append(_NamedDictionary([prefix + name for name in dictionary.categories], dictionary))
        return dictionaries

    def _make_sentence_scorer(self, kind: str, feature: str) -> SentenceScorer:
        if kind == "measures":
            measure = persistence.deserialize_measure(persistence.require_definition(self.store, "measure", feature))
            return lambda _, vectors: measure.compute_scores(measure.compute_similarities(vectors))
        if kind == "dictionary":
            return _make_category_scorer(*self._find_category(feature))
        return _make_category_scorer(_make_ngram_dictionary(feature), 0)

    def _find_category(self, feature: str) -> tuple[Dictionary, int]:
        """Return the dictionary that has a feature, and the index of the feature's category."""
        names = []
        categories = []
        for feature_names, dictionary in self._load_dictionaries():
            names += feature_names
            categories += [(dictionary, index) for index in range(len(feature_names))]
        return categories[_find_name_index(feature, names, "category")]


def _make_category_scorer(dictionary: Dictionary, category_index: int) -> SentenceScorer:
    def score_sentences(sentences: pd.DataFrame, _vectors: Array) -> Array:
        weight_sums = dictionary.sum_weights(tokenize_texts(sentences["text"].tolist()))
        return weight_sums[:, [category_index]].toarray().ravel()

    return score_sentences


def _make_ngram_dictionary(ngram: str) -> Dictionary:
    """Return a lexicon whose only category counts one word or phrase."""
    tokens = tokenize_texts([ngram])
    if len(tokens.ids) == 0:
        raise OptionError(f"{format_option('sentences')} is empty. Give a value from the `feature` column.")
    term = Term(tuple(tokens.vocabulary[token_id] for token_id in tokens.ids))
    return Dictionary(categories=[ngram], terms=[term], weights=[[(0, 1.0)]], intercepts=[0.0])


def _find_name_index(name: str, valid_names: list[str], noun: str) -> int:
    """Return the index of an exact match, or else of a case-insensitive one."""
    stripped_name = name.strip()
    if stripped_name in valid_names:
        return valid_names.index(stripped_name)
    lowercase_names = [valid_name.lower() for valid_name in valid_names]
    if stripped_name.lower() in lowercase_names:
        return lowercase_names.index(stripped_name.lower())
    raise OptionError(f'There is no {noun} "{name}". The choices are {format_list(valid_names, 30)}.')

"""Validate a dictionary's categories and terms, and decide how its weights are aggregated."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise
from statistics import fmean
from typing import Literal, NamedTuple

from hyperpersona_dgl.exceptions import InputError, LimitError, OptionError
from hyperpersona_dgl.features.lexicon import Dictionary, Term
from hyperpersona_dgl.features.tokenizer import (
    compile_token_pattern,
    is_unspaced_character,
    normalize_text,
    split_elision,
)
from hyperpersona_dgl.utils.formatting import format_list, pluralize_count, quote_value
from hyperpersona_dgl.utils.messages import format_option

logger = logging.getLogger(__name__)

type AggregateChoice = Literal["rate", "mean", "auto"]  # "auto" raises an error unless the weights decide

MAX_CATEGORIES = 5_000  # the largest lexicons in use, of topics, have 2,000
_MAX_TERM_CHARACTERS = 200  # far above any phrase, so a longer term is a misread line
_RESERVED_CATEGORY_NAMES = ("", "doc_id", "author_id", "n_words")  # the other columns of `count`
_INTERCEPT_TERM = "_intercept"
_TOKEN_PATTERN = compile_token_pattern(extra_letters="*")


class Entry(NamedTuple):
    """A term's weight in one category."""

    location: str  # for error messages
    term: str
    category: str
    weight: float = 1.0


class Entries(NamedTuple):
    """The content of a dictionary file.

    Attributes
    ----------
    categories : list of str
        In the file's order. It may omit categories that `entries` name, and include some that they do not.
    kind : {"members", "flags", "weights"}
        Whether the file lists the members of categories, has numbers that mean membership if all are 0 or 1, or has
        numbers that it calls weights.
    """

    entries: list[Entry]
    categories: Sequence[str] = ()
    kind: Literal["members", "flags", "weights"] = "members"


def build_dictionary(source_name: str, content: Entries, aggregate: AggregateChoice) -> Dictionary:
    """Return the dictionary of a file's entries.

    Raises
    ------
    OptionError
        If `aggregate` is "auto" and the weights could be either, or is "mean" and there are no weights.
    """
    weights = {entry.weight for entry in content.entries}
    has_intercept = content.kind != "members" and any(
        entry.term.lower() == _INTERCEPT_TERM for entry in content.entries
    )
    has_only_flags = weights <= {0, 1} and not has_intercept
    is_counted = content.kind == "members" or (content.kind == "flags" and has_only_flags and aggregate == "auto")
    if aggregate == "mean":
        _check_mean(source_name, weights, has_intercept)
        is_counted = False

    builder = DictionaryBuilder(source_name)
    for category in content.categories:
        builder.register_category(category)
    intercepts = {}
    terms_by_text: dict[str, Term] = {}
    for entry in content.entries:
        builder.location = entry.location
        category_index = builder.register_category(entry.category)
        if has_intercept and entry.term.lower() == _INTERCEPT_TERM:
            intercepts[category_index] = entry.weight
        elif entry.weight or not is_counted or content.kind == "members":
            if entry.term not in terms_by_text:
                terms_by_text[entry.term] = Term(builder.tokenize_term(entry.term))
            builder.add_term(terms_by_text[entry.term], [category_index], entry.weight)
    dictionary = builder.build(None if is_counted else intercepts)
    if aggregate == "auto" and not (is_counted or has_intercept or has_only_flags or min(weights) < 0 < max(weights)):
        raise OptionError(
            f"{source_name} has weights from {min(weights):g} to {max(weights):g} for "
            f"{format_list(dictionary.categories)}. Give {format_option('aggregate', 'mean')} to average them over "
            f"the matched words, as for word norms, or {format_option('aggregate', 'rate')} to divide their sum by "
            "all words."
        )
    return replace(dictionary, aggregate="mean") if aggregate == "mean" else dictionary


def _check_mean(source_name: str, weights: set[float], has_intercept: bool) -> None:
    option = format_option("aggregate", "mean")
    if has_intercept:
        raise OptionError(f"{source_name} has an {_INTERCEPT_TERM}, so its weights are for rates. Omit {option}.")
    if weights == {1}:
        raise make_unweighted_error(source_name)


def make_unweighted_error(source_name: str) -> OptionError:
    """Return the error for averaging a dictionary that has no weights."""
    return OptionError(f"{source_name} has no weights to average. Omit {format_option('aggregate', 'mean')}.")


class DictionaryBuilder:
    """Collect and validate categories and terms. `location` is the line being read, for error messages."""

    def __init__(self, source_name: str) -> None:
        self.source_name = source_name
        self.location = source_name
        self.category_indices: dict[str, int] = {}
        self.weights_by_term: dict[Term, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))

    def make_error(self, problem: str) -> InputError:
        """Return an error that names the current location."""
        return InputError(f"{self.location}: {problem}")

    def register_category(self, name: str) -> int:
        """Return the index of a category, adding it if it is new."""
        if name.lower() in _RESERVED_CATEGORY_NAMES:
            raise self.make_error(f"a category cannot be named {quote_value(name)}. Give it another name.")
        index = self.category_indices.setdefault(name, len(self.category_indices))
        if index >= MAX_CATEGORIES:
            raise LimitError(f"{self.location}: the dictionary exceeds the limit of {MAX_CATEGORIES:,} categories.")
        return index

    def check_term_length(self, text: str) -> None:
        """Reject an empty or overlong term."""
        length = len(text.strip())
        if not 0 < length <= _MAX_TERM_CHARACTERS:
            raise self.make_error(f"the term has {length:,} characters, and needs 1 to {_MAX_TERM_CHARACTERS}.")

    def tokenize_term(self, text: str) -> tuple[str, ...]:
        """Split a term as texts are split, keeping its wildcards."""
        self.check_term_length(text)
        tokens = []
        for chunk in normalize_text(text).split():
            chunk_tokens = [part for token in _TOKEN_PATTERN.findall(chunk) for part in split_elision(token)]
            for token in _drop_redundant_wildcards(chunk_tokens):
                if token.strip("*"):
                    tokens.append(token)
                else:
                    tokens.extend(token)  # asterisks without letters are literal tokens
        return tuple(tokens)

    def add_term(self, term: Term, category_indices: Iterable[int], weight: float = 1.0) -> None:
        """Record the weight of a term in each of the categories."""
        weights_by_category = self.weights_by_term[term]
        for category_index in category_indices:
            weights_by_category[category_index].append(weight)

    def build(self, intercepts: dict[int, float] | None = None) -> Dictionary:
        """Return the dictionary. A term with several weights in one category gets their mean."""
        if not any(self.weights_by_term.values()):
            raise InputError(f"{self.source_name} has no terms in any category.")
        mean_weights = []
        conflicting_terms = []
        for term, weights_by_category in self.weights_by_term.items():
            mean_weights.append([(index, fmean(weights)) for index, weights in weights_by_category.items()])
            if any(len(set(weights)) > 1 for weights in weights_by_category.values()):
                conflicting_terms.append(" ".join(term.tokens))
        if conflicting_terms:
            logger.warning(
                f"{self.source_name}: used the mean weight for {pluralize_count(len(conflicting_terms), 'term')} "
                f"with conflicting weights ({format_list(conflicting_terms)})."
            )
        intercept_list = None
        if intercepts is not None:
            intercept_list = [intercepts.get(index, 0.0) for index in self.category_indices.values()]
        return Dictionary(
            list(self.category_indices), list(self.weights_by_term), mean_weights, intercept_list, splits_elisions=True
        )


def _drop_redundant_wildcards(tokens: list[str]) -> list[str]:
    """Drop a lone `*` beside a Chinese, Japanese or Thai character, or after an elision.

    The neighboring characters are tokens of their own there, so the term already matches whatever they are.
    """
    redundant_indices = set()
    for index, (token, next_token) in enumerate(pairwise(tokens)):
        if next_token == "*" and is_unspaced_character(token):
            redundant_indices.add(index + 1)
        if token == "*" and is_unspaced_character(next_token):
            redundant_indices.add(index)
    if tokens[-2:] == ["'", "*"] and tokens[0].isalpha():
        redundant_indices.add(len(tokens) - 1)
    return [token for index, token in enumerate(tokens) if index not in redundant_indices]

"""Recognize the Big Five traits in column names.

In this module a trait is one of the letters O, C, E, A and N, or `STABILITY`, which is the reverse of N.
"""

import difflib
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from hyperpersona_dgl.core.traits import BIG_FIVE_NAMES
from hyperpersona_dgl.readers.column_names import normalize_name, split_column_name

STABILITY = "emotional stability"

_TRAITS_BY_FULL_NAME = {name.lower(): letter for letter, name in BIG_FIVE_NAMES.items()}
_TRAITS_BY_SYNONYM = {"opennesstoexperience": "O", "extroversion": "E", "negativeemotionality": "N"}
_ABBREVIATIONS = {
    "O": ("opn", "ope", "open"),
    "C": ("con", "cons", "csn", "consc"),
    "E": ("ext", "extr", "extra"),
    "A": ("agr", "agree"),
    "N": ("neu", "neur", "neuro"),
    STABILITY: ("emot", "es", "est", "stab"),
}
_TRAITS_BY_ABBREVIATION = {name: trait for trait, names in _ABBREVIATIONS.items() for name in names}
# Captures the stem between a usual prefix and a usual suffix.
_AFFIXED_NAME = re.compile(r"(?:bfi\d*|big5|bigfive|tipi|ipip|neo|label|trait|score)?(.+?)(?:score|mean|total|label)?")
_REVERSAL_WORDS = frozenset({"r", "rev", "reverse", "reversed", "inv", "inverted"})
_MIN_SIMILARITY = 0.875  # one typo in the eight letters of "openness"; "consciousness" scores 0.87 against the trait
_MIN_FULL_NAME_LENGTH = 7  # "openness" less one letter; every abbreviation is shorter
_MAX_STEM_WORDS = 3  # as in "openness to experience"
# A longer name is a question about a trait, and not its score.
_MAX_NAME_WORDS = 8
_MAX_NAME_LENGTH = 50


class TraitMatch(NamedTuple):
    """The trait that a name may mean."""

    trait: str | None
    is_certain: bool  # whether the name can mean nothing else


class _NameParts(NamedTuple):
    """A column name, split around a stem that names a trait."""

    prefix: str
    stem: str
    suffix: str
    trait: str


_NO_MATCH = TraitMatch(None, False)


def get_stored_trait(trait: str) -> str:
    """Return the name under which `trait` is stored. Emotional stability is stored, reversed, as N."""
    return "N" if trait == STABILITY else trait


def match_trait_name(name: str) -> TraitMatch:
    """Match a column name to a trait, without regard to other columns.

    Examples
    --------
    `con` may be a condition and `agree` a consent box, but an affix settles them.

    >>> match_trait_name("con"), match_trait_name("bfi_agree")
    (TraitMatch(trait='C', is_certain=False), TraitMatch(trait='A', is_certain=True))
    """
    normalized_name = normalize_name(name)
    affix_match = _AFFIXED_NAME.fullmatch(normalized_name) if len(normalized_name) < _MAX_NAME_LENGTH else None
    if not affix_match:
        return _NO_MATCH
    # The Essays and myPersonality corpora use cNEU for a class and sNEU for a score.
    has_corpus_prefix = len(normalized_name) == 4 and normalized_name[0] in "cs"
    if has_corpus_prefix and normalized_name[1:] in _TRAITS_BY_ABBREVIATION:
        return TraitMatch(_TRAITS_BY_ABBREVIATION[normalized_name[1:]], True)
    stem = affix_match[1]
    match = _match_stem(stem)
    if match.trait and len(stem) > 1 and stem != normalized_name:
        return TraitMatch(match.trait, True)
    return match


@lru_cache(maxsize=1 << 16)
def _match_stem(stem: str) -> TraitMatch:
    """Match a normalized name that has no affixes."""
    if stem in _TRAITS_BY_ABBREVIATION:
        return TraitMatch(_TRAITS_BY_ABBREVIATION[stem], False)
    if len(stem) == 1:
        return TraitMatch(stem.upper(), False) if stem.upper() in BIG_FIVE_NAMES else _NO_MATCH
    if stem in _TRAITS_BY_SYNONYM:
        return TraitMatch(_TRAITS_BY_SYNONYM[stem], True)
    return _match_full_name(stem)


def _match_full_name(stem: str) -> TraitMatch:
    """Match the full name of a trait, allowing for a typo."""
    word = stem.removeprefix("emotional")
    has_emotional_prefix = word != stem
    # The first letter must match, so that "instability" and "disagreeableness" do not count as typos.
    candidates = [
        name for name in (*_TRAITS_BY_FULL_NAME, "stability") if name[0] == word[:1] and abs(len(name) - len(word)) < 3
    ]
    closest_names = difflib.get_close_matches(word, candidates, n=1, cutoff=_MIN_SIMILARITY)
    if closest_names == ["stability"]:
        return TraitMatch(STABILITY, has_emotional_prefix)
    if closest_names and not has_emotional_prefix:
        return TraitMatch(_TRAITS_BY_FULL_NAME[closest_names[0]], True)
    return _NO_MATCH


def find_trait_columns(columns: Iterable[str]) -> dict[str, str]:
    """Return the trait of each column that names one with no affix, or with a usual affix.

    An abbreviation such as `con` counts only beside two other traits, and a single letter beside the other four.
    """
    traits = {}
    certain_columns = set()
    for column in columns:
        match = match_trait_name(column)
        if match.trait:
            traits[column] = match.trait
        if match.is_certain:
            certain_columns.add(column)
    certain_traits = {traits[column] for column in certain_columns}
    letter_columns = {column for column in traits if len(normalize_name(column)) == 1}
    accepts_letters = len(letter_columns) > 3 and set(map(get_stored_trait, traits.values())) == set(BIG_FIVE_NAMES)
    accepts_abbreviations = len({traits[column] for column in traits.keys() - letter_columns}) > 2

    accepted_traits = {}
    for column, trait in traits.items():
        has_support = accepts_letters if column in letter_columns else accepts_abbreviations
        if column in certain_columns or (has_support and trait not in certain_traits):
            accepted_traits[column] = trait
    return accepted_traits


def find_trait_column_groups(columns: Iterable[str]) -> list[dict[str, str]]:
    """Return the groups of trait columns that share a prefix or suffix, such as `self_`, each as {column: trait}.

    A group needs two full names, three abbreviations or all five letters.
    """
    groups_by_affixes: dict[tuple[str, str], dict[str, _NameParts]] = defaultdict(dict)
    for column in columns:
        for parts in _iter_name_parts(column):
            if parts.prefix or parts.suffix:
                groups_by_affixes[parts.prefix, parts.suffix][column] = parts
    groups = []
    for group in groups_by_affixes.values():
        stems = {get_stored_trait(parts.trait): parts.stem for parts in group.values()}
        full_name_count = sum(len(stem) >= _MIN_FULL_NAME_LENGTH for stem in stems.values())
        word_count = sum(len(stem) > 1 for stem in stems.values())
        if full_name_count >= 2 or word_count >= 3 or len(stems) == len(BIG_FIVE_NAMES):
            groups.append({column: parts.trait for column, parts in group.items()})
    return groups


def _iter_name_parts(column: str) -> Iterator[_NameParts]:
    """Yield each way to split a column name into a prefix, a trait's name and a suffix."""
    words = split_column_name(column)
    if len(words) > _MAX_NAME_WORDS:
        return
    if len(words) == 1:  # as in selfopenness
        for full_name, letter in _TRAITS_BY_FULL_NAME.items():
            prefix, stem, suffix = words[0].partition(full_name)
            if stem:
                yield _NameParts(prefix, stem, suffix, letter)
    for start in range(len(words)):
        for stop in range(start + 1, min(start + _MAX_STEM_WORDS, len(words)) + 1):
            stem = "".join(words[start:stop])
            trait = _match_stem(stem).trait if stem.isalpha() else None
            if trait:
                yield _NameParts("".join(words[:start]), stem, "".join(words[stop:]), trait)


def is_stability_column(column: str) -> bool:
    """Return whether a column name denotes emotional stability that has not already been reversed."""
    if _REVERSAL_WORDS.intersection(split_column_name(column)):
        return False
    if re.search("(?<!in)stabil|emot?stab", normalize_name(column)):
        return True
    return any(
        parts.trait == STABILITY and len(parts.stem) >= _MIN_FULL_NAME_LENGTH for parts in _iter_name_parts(column)
    )

"""Parse LIWC's .dic files."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from hyperpersona_dgl.features.lexicon import Dictionary, Term
from hyperpersona_dgl.features.lexicon_builder import DictionaryBuilder
from hyperpersona_dgl.utils.formatting import format_list, quote_value

_CATEGORY_PATTERN = re.compile(r"(\d{1,9})\s+(.+?)(?:\s\([^()]*\))?")  # LIWC2015 adds a description in parentheses
_CONTEXT_PATTERN = re.compile(r"(?:\((\w[^()]*)\)\s+)?(.+?)(?:\s+\((\w[^()]*)\))?")  # "(i) like*"
# A category's number, or one of LIWC2007's rules: "<of>131/125" is 131 if the next word is "of", and otherwise 125;
# "(2 134)125/464" is 125 if the previous word is of category 2 or 134, and otherwise 464.
_RULE_PATTERN = re.compile(r"(?:<([^<>]+)>|\(([\d ]+)\))(\d{1,9})(?:/(\d{1,9}))?|(\S+)")


class _Rule(NamedTuple):
    """The groups of `_RULE_PATTERN`. Those that did not match are empty."""

    next_word: str
    previous_categories: str
    conditional_category: str
    fallback_category: str
    unconditional_category: str


class _DicEntry(NamedTuple):
    """A term's line in a .dic file."""

    location: str
    term: str
    rules: str


class DicParser:
    """Parse a .dic file: numbered categories between two lines of %, then one line for each term."""

    def __init__(self, source_name: str) -> None:
        self.builder = DictionaryBuilder(source_name)
        self.category_index_by_number: dict[int, int] = {}
        self.lowercase_terms: set[str] = set()

    def parse(self, lines: Iterable[str]) -> Dictionary:
        """Return the dictionary that the lines define."""
        entries = self._read_sections(lines)
        self.lowercase_terms = {entry.term.lower() for entry in entries}
        for entry in entries:
            self._add_entry(entry)
        return self.builder.build()

    def _read_sections(self, lines: Iterable[str]) -> list[_DicEntry]:
        """Register the categories, and return the lines of terms."""
        builder = self.builder
        delimiter_count = 0
        entries = []
        for line_number, line in enumerate(map(str.strip, lines), start=1):
            builder.location = f"{builder.source_name}, line {line_number}"
            if not line:
                continue
            if delimiter_count == 2:
                entries.append(_DicEntry(builder.location, *_split_dic_line(line)))
            elif line == "%":
                delimiter_count += 1
            elif delimiter_count == 1:
                self._add_category(line)
            else:
                raise builder.make_error(
                    f"found {quote_value(line)}, but a .dic file starts with a line that holds only %."
                )
        if delimiter_count < 2:
            raise builder.make_error("the file ends before its terms. They follow a second line that holds only %.")
        return entries

    def _add_category(self, line: str) -> None:
        match = _CATEGORY_PATTERN.fullmatch(" ".join(line.split()))
        if not match:
            raise self.builder.make_error(
                f"found {quote_value(line)} among the categories. Give a number and a name, "
                "and end the categories with a line that holds only %."
            )
        number = int(match[1])
        name = match[2]
        if number in self.category_index_by_number or name in self.builder.category_indices:
            raise self.builder.make_error(
                f"the number or the name in {quote_value(line)} already belongs to another category."
            )
        self.category_index_by_number[number] = self.builder.register_category(name)

    def _add_entry(self, entry: _DicEntry) -> None:
        """Add a term, and one variant of it with a context for each condition of its rules."""
        builder = self.builder
        builder.location = entry.location
        builder.check_term_length(entry.term)
        if not entry.rules:
            raise builder.make_error(
                f"{quote_value(entry.term)} has no category. Put a tab and a category's number after it."
            )
        match = _CONTEXT_PATTERN.fullmatch(entry.term)
        assert match is not None  # the pattern matches every non-empty line
        before, text, after = match.groups()
        term = Term(builder.tokenize_term(text), self._parse_context(before), self._parse_context(after))
        rules = [_Rule(*groups) for groups in _RULE_PATTERN.findall(entry.rules)]
        unconditional_indices = self._resolve_categories(rule.unconditional_category for rule in rules)
        fallback_indices = self._resolve_categories(rule.fallback_category for rule in rules)
        builder.add_term(term, unconditional_indices + fallback_indices)
        for rule in rules:
            variants = [term._replace(after=builder.tokenize_term(rule.next_word))] if rule.next_word else []
            for category_index in self._resolve_categories(rule.previous_categories.split()):
                variants.append(term._replace(before=(category_index,)))
            for variant in variants:
                builder.add_term(variant, [*unconditional_indices, self._resolve_category(rule.conditional_category)])

    def _parse_context(self, text: str | None) -> tuple[str | int, ...]:
        """Parse the parentheses beside a term: words, or a category by its number or name."""
        if not text:
            return ()
        if text.isdecimal():
            return (self._resolve_category(text),)
        if text in self.builder.category_indices and text.lower() not in self.lowercase_terms:
            return (self.builder.category_indices[text],)
        return self.builder.tokenize_term(text)

    def _resolve_categories(self, numbers: Iterable[str]) -> list[int]:
        return [self._resolve_category(number) for number in numbers if number]

    def _resolve_category(self, number: str) -> int:
        """Return the index of the category that the file gives this number."""
        if not re.fullmatch(r"\d{1,9}", number) or int(number) not in self.category_index_by_number:
            raise self.builder.make_error(
                f"{quote_value(number)} is not the number of a category. "
                f"The categories are {format_list(self.category_index_by_number, 12)}."
            )
        return self.category_index_by_number[int(number)]


def _split_dic_line(line: str) -> tuple[str, str]:
    """Split a term from its rules: at the first tab or, if an editor wrote spaces, before the trailing numbers."""
    if "\t" in line:
        term, _, rules = line.partition("\t")
        return term.strip(), rules
    fields = line.split()
    term_length = len(fields)
    while term_length > 1 and fields[term_length - 1].isdecimal():
        term_length -= 1
    return " ".join(fields[:term_length]), " ".join(fields[term_length:])

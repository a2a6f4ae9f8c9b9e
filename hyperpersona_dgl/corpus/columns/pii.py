"""Detect columns of personally identifiable information (PII), and derive pseudonyms for their values."""

import hmac
import re
from collections.abc import Callable, Collection, Sequence
from typing import Literal

from hyperpersona_dgl.core.digests import normalize_id
from hyperpersona_dgl.readers.cell_types import EMAIL_PATTERN, classify_cell, is_contact, sample_cells
from hyperpersona_dgl.readers.column_names import (
    MISSING_VALUES,
    ROLE_PATTERN,
    is_label_value,
    normalize_name,
    split_column_name,
)
from hyperpersona_dgl.readers.table import Table

type PiiKind = Literal["contact", "name", "address", "birth date"]

# Part of the store format: a pseudonym is a stored author id, and is hashed when its author withdraws.
PSEUDONYM_PREFIX = "anon-"
_PSEUDONYM_DIGEST_LENGTH = 16
_PHONE_NUMBER_PATTERN = re.compile(r"[\d ()+/-]{7,30}")

# For each kind, a pattern of the words that name it in a header.
_KEYWORDS_BY_KIND: dict[PiiKind, str] = {
    "contact": r"e?mail(addr\w*|adresse)?|correo|ip(addr\w*|adresse)?|tel|(tele|cell|mobile)?phone|tele?fono?|mobile|"
    r"handy|whatsapp|ssn|mrn|external(data)?reference",
    "name": r"(sur|fore|nick|vor|nach|[fl])?names?|(pr[eé])?nom|nombre|apellidos?|(voor|achter)?naam|"
    r"initials|signature",
    "address": r"add?resse?|addr|street|stra(ss|ß)e|direcci[oó]n|post(al)?code|zip(code)?|"
    r"plz|codepostal|latitude|longitude|coordinates",
    "birth date": r"dob|birth(date|day)|dateofbirth|geburts(datum|tag)|(datede)?naissance|(fechade)?nacimiento",
}
# Words that may accompany those without changing their meaning, as in `name_first` or `What is your email?`.
_QUALIFIERS = (
    r"first|last|full|middle|given|family|maiden|preferred|real|legal|display|screen|user|author|participant|"
    r"respondent|recipient|patient|client|student|subject|contact|home|work|postal|mailing|location|remote|geo|line|"
    r"number|no|address|your|what|whats|is|please|enter|type|provide|and|optional|\d"
)
_HEADER_PATTERNS = {
    kind: re.compile(rf"(?:{_QUALIFIERS}){{0,8}}(?:{words})(?:{_QUALIFIERS}){{0,8}}")
    for kind, words in _KEYWORDS_BY_KIND.items()
}
_KEYWORD_PATTERNS = {kind: re.compile(words) for kind, words in _KEYWORDS_BY_KIND.items()}
_THIRD_PARTY_PATTERN = re.compile(
    r"therapist|interviewer|researcher|experimenter|rater|coder|teacher|doctor|supervisor|manager|parent|guardian|"
    r"mother|father|child|partner|spouse|friend|emergency|caregiver"
)
# Things whose names, like people's, may be two capitalized words.
_NAMED_ENTITY_PATTERN = re.compile(
    r"site|town|city|state|country|region|place|location|school|university|hospital|clinic|company|job|title|"
    r"occupation|topic|condition|group|event|stimul|item|categor|product|film|movie|book|song|version"
)
_STREET_PATTERN = re.compile(
    r"\b\d{1,5}[a-z]?,? (\S{1,20} ){1,4}(street|st|road|rd|avenue|ave|lane|ln|drive|blvd|boulevard|way|close|court)\b"
    r"|\w(stra(ss|ß)e|str\.|weg|gasse|straat|gatan|vej) \d|\b\d{1,4},? (rue|avenue) |\b(calle|rua|via) \D{1,30}\d",
    re.IGNORECASE,
)
_COORDINATE_PATTERN = re.compile(r"-?1?\d?\d[.,]\d{3,}")  # in a column named lat, whole numbers are latencies
_NAME_PARTICLES = {"de", "del", "da", "di", "van", "von", "der", "den", "la", "le", "bin", "al"}
_JSON_STRING_PATTERN = re.compile(r'"([^"]{6,45})"')  # the lengths of telephone numbers and IP addresses
_LONG_NUMBER_PATTERN = re.compile(r"\+?(\d[ ()/-]{0,2}){7,15}")
_BIRTH_PATTERN = re.compile(r"birth|\bborn\b|\bdob\b")
_COORDINATE_WORDS = {"lat", "lon", "long", "lng"}
_JSON_KEY_PATTERN = re.compile(r"""["']([^"'\n]{1,40})["']: ?["'\d]""")

_MIN_CONTACT_FRACTION = 0.2  # of a column's distinct values; the rest may be "no thanks"
_MIN_DISTINCT_NAMES = 5  # with fewer distinct values, people's names look like the names of anything else
_MIN_NAME_FRACTION = 0.8  # of a column's distinct values; some people give only one name
_MIN_FULL_NAME_FRACTION = 0.2  # of a column that is known to denote people; a few handles look like names
_MAX_SHORT_VALUE_LENGTH = 5  # characters; of all identifiers, only a postal code is this short
_MIN_POSTAL_CODE_LENGTH = 3  # shorter numbers are flags or ratings
_MAX_NAME_LENGTH = 80  # characters; a longer cell or header is a text or a question
_MAX_ADDRESS_LENGTH = 150  # characters; a longer cell is a text that mentions a street
_MAX_LOWERCASE_ADDRESS_WORDS = 3  # a sentence that mentions a street has more
_MAX_SEARCHED_JSON_LENGTH = 10_000  # characters of each cell, which bounds the time for huge records


def make_pseudonym(identifier: str, salt: str) -> str:
    """Return the author id that replaces an email address, a name or the like in the store that has `salt`.

    Letter case, whitespace and the punctuation of a telephone number do not change the result.

    Examples
    --------
    >>> make_pseudonym("Ann@example.org ", "salt") == make_pseudonym("ann@example.org", "salt")
    True
    """
    normalized_identifier = " ".join(normalize_id(identifier).split())
    if _PHONE_NUMBER_PATTERN.fullmatch(normalized_identifier):
        normalized_identifier = re.sub(r"\D", "", normalized_identifier)
    digest = hmac.new(salt.encode(), normalized_identifier.encode(errors="replace"), "sha256").hexdigest()
    return PSEUDONYM_PREFIX + digest[:_PSEUDONYM_DIGEST_LENGTH]


def is_full_name(cell: str) -> bool:
    """Return whether `cell` is two to four capitalized words, like `Ann van Dyke` or `Lee, Ann`, not `Speaker A`."""
    words = [word.strip(",.") for word in cell[:_MAX_NAME_LENGTH].split() if word not in _NAME_PARTICLES]
    if not 2 <= len(words) <= 4 or any(ROLE_PATTERN.fullmatch(word) or word == "Speaker" for word in words):
        return False
    words = [re.sub("['’-]", "", word) for word in words]
    is_capitalized = all(word.isalpha() and word[0].isupper() for word in words)
    return is_capitalized and len(words[-1]) > 1 and not cell.rstrip().endswith(".")


def has_full_names(values: Collection[str]) -> bool:
    """Return whether so many of a column's distinct `values` are full names that the others are first names."""
    return _compute_fraction(is_full_name, sample_cells(list(values))) >= _MIN_FULL_NAME_FRACTION


def is_author_name_column(table: Table, column: str, author_ids: Sequence[str]) -> bool:
    """Return whether `column` holds names, of which each author has their own. `author_ids` has one item per row."""
    cells = table.columns[column]
    if not author_ids or _NAMED_ENTITY_PATTERN.search(column.casefold()) or not has_full_names(dict.fromkeys(cells)):
        return False
    pairs = [(author_id, cell) for author_id, cell in zip(author_ids, cells, strict=True) if author_id and cell]
    distinct_pairs = set(pairs)
    # With one row for each author, any column of distinct values would pass.
    if not 1 < len(distinct_pairs) < len(pairs):
        return False
    distinct_counts = [len(set(values)) for values in zip(*distinct_pairs, strict=True)]
    return min(distinct_counts) >= _MIN_NAME_FRACTION * len(distinct_pairs)


def detect_pii_kind(table: Table, column: str) -> PiiKind | None:
    """Return the kind of PII in `column`, judged by its name and a sample of its distinct values, or None."""
    cells = table.columns[column]
    distinct_cells = sample_cells(list(dict.fromkeys(cells)))
    values = [cell.strip() for cell in distinct_cells if cell.strip().lower() not in MISSING_VALUES]
    column_names = table.get_column_names(column)
    kinds_by_name = list(filter(None, map(match_pii_name, column_names)))
    if values and all(len(value) <= _MAX_SHORT_VALUE_LENGTH and is_label_value(value) for value in values):
        # Such a column says whether someone has a phone, or how often they write email, unless it holds postal codes.
        is_flag = all(len(value) < _MIN_POSTAL_CODE_LENGTH or value.isalpha() for value in values)
        return "address" if not is_flag and "address" in kinds_by_name else None
    if kinds_by_name:
        return kinds_by_name[0]
    header_words = [word for name in column_names for word in split_column_name(name)]
    return _detect_kind_from_values(cells, values, header_words)


def _detect_kind_from_values(
    cells: Sequence[str], values: Sequence[str], header_words: Sequence[str]
) -> PiiKind | None:
    """Return the kind of PII in a column whose header is at most a hint. `values` are a sample of its `cells`."""
    if _is_contact_column(values, header_words):
        return "contact"
    if _is_majority(_is_street_address, values):
        return "address"
    if _BIRTH_PATTERN.search(" ".join(header_words)) and _is_majority(_is_date, values):
        return "birth date"
    if not _COORDINATE_WORDS.isdisjoint(header_words) and _is_majority(_COORDINATE_PATTERN.fullmatch, values):
        return "address"
    return "name" if _is_name_column(cells, values, header_words) else None


def _is_contact_column(values: Sequence[str], header_words: Sequence[str]) -> bool:
    # A version such as 1.2.3.4 looks like an IP address.
    if _compute_fraction(_contains_contact, values) >= _MIN_CONTACT_FRACTION and "version" not in header_words:
        return True
    return _has_keyword(header_words, "contact") and _is_majority(_is_long_number, values)


def _is_name_column(cells: Sequence[str], values: Sequence[str], header_words: Sequence[str]) -> bool:
    header = " ".join(header_words)
    has_name_keyword = _has_keyword(header_words, "name")
    is_third_party = _THIRD_PARTY_PATTERN.search(header) is not None
    if has_name_keyword and (is_third_party or "screen name" in header):
        return True
    if _NAMED_ENTITY_PATTERN.search(header) or _compute_fraction(is_full_name, values) < _MIN_NAME_FRACTION:
        return False
    is_mostly_unique = len(values) >= _MIN_DISTINCT_NAMES and len(set(cells)) > sum(map(bool, cells)) / 2
    return is_mostly_unique or has_name_keyword or is_third_party


def match_pii_name(column_name: str) -> PiiKind | None:
    """Return the kind of PII that a column name unambiguously means, as `RecipientEmail` does and `event_name` not."""
    names = [column_name]
    nested_name = column_name.rpartition(".")[2]  # `user.name` is a person's name, and `place.name` is not
    is_entity_name = normalize_name(nested_name) == "name" and _NAMED_ENTITY_PATTERN.search(column_name.casefold())
    if nested_name != column_name and not is_entity_name:
        names.append(nested_name)
    normalized_names = [normalize_name(name) for name in names if len(name) < _MAX_NAME_LENGTH]
    for name in normalized_names:
        for kind, pattern in _HEADER_PATTERNS.items():
            if pattern.fullmatch(name):
                return kind
    return None


def is_third_party_column(column_names: Sequence[str]) -> bool:
    """Return whether any of a column's names says that it identifies someone other than the author."""
    return any(_THIRD_PARTY_PATTERN.search(name.casefold()) for name in column_names)


def _has_keyword(header_words: Sequence[str], kind: PiiKind) -> bool:
    return any(map(_KEYWORD_PATTERNS[kind].fullmatch, header_words))


def _compute_fraction(predicate: Callable[[str], object], values: Collection[str]) -> float:
    """Return the fraction of `values` that satisfy `predicate`, or 0 if there are none."""
    return sum(bool(predicate(value)) for value in values) / max(len(values), 1)


def _is_majority(predicate: Callable[[str], object], values: Collection[str]) -> bool:
    return _compute_fraction(predicate, values) > 0.5


def _contains_contact(value: str) -> bool:
    """Return whether `value` is a contact, or is a JSON array or object that contains PII."""
    if not value.startswith(("{", "[")):
        return is_contact(value)
    json_text = value[:_MAX_SEARCHED_JSON_LENGTH]
    if EMAIL_PATTERN.search(json_text) or any(map(match_pii_name, _JSON_KEY_PATTERN.findall(json_text))):
        return True
    return any(map(is_contact, _JSON_STRING_PATTERN.findall(json_text)))


def _is_date(value: str) -> bool:
    return classify_cell(value) == "date"


def _is_long_number(value: str) -> bool:
    """Return whether `value` has as many digits as a telephone number, and is not a date."""
    return not _is_date(value) and _LONG_NUMBER_PATTERN.fullmatch(value.lstrip("(")) is not None


def _is_street_address(value: str) -> bool:
    if len(value) >= _MAX_ADDRESS_LENGTH or not _STREET_PATTERN.search(value):
        return False
    return sum(word.islower() for word in value.split()) <= _MAX_LOWERCASE_ADDRESS_WORDS

"""Give each person one author id, however the sources spell it, and a pseudonym if it would identify them."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from hyperpersona_dgl.core.digests import normalize_id
from hyperpersona_dgl.corpus.columns.pii import PSEUDONYM_PREFIX, is_full_name, make_pseudonym
from hyperpersona_dgl.readers.cell_types import is_contact
from hyperpersona_dgl.readers.column_names import MISSING_VALUES

_MISSING_AUTHOR_VALUES = MISSING_VALUES | {
    "deleted",
    "removed",
    "anonymous",
    "[anonymous]",
    "unknown",
    "undefined",
    "redacted",
    "[redacted]",
}
# A survey's template for an id that was never passed to it, and the mask that it writes when it anonymizes.
_TEMPLATE_PATTERN = re.compile(r"\$\{.*\}|\{\{.*\}\}|%\w+%|\*+|\?+")
_TEMPLATE_FIRST_CHARACTERS = "${%*?"  # testing these first skips the pattern for nearly every cell
_MAX_TEMPLATE_LENGTH = 99  # characters; a longer cell is a text


def is_missing_author(cell: str) -> bool:
    """Return whether `cell` stands for a missing or deleted account. Rows with such a cell are not by one person."""
    value = cell.strip().lower()
    if value in _MISSING_AUTHOR_VALUES:
        return True
    can_be_template = value[0] in _TEMPLATE_FIRST_CHARACTERS and len(value) <= _MAX_TEMPLATE_LENGTH
    return can_be_template and _TEMPLATE_PATTERN.fullmatch(value) is not None


@dataclass(frozen=True)
class IdForms:
    """The raw and the pseudonymous form of an id, which name one person.

    Attributes
    ----------
    salt : str
        The store's salt.
    raw_ids : mapping of str to str
        The id that each pseudonym of the current command replaced. It is never stored.
    """

    salt: str = ""
    raw_ids: Mapping[str, str] = field(default_factory=dict)

    def list_forms(self, identifier: str) -> list[str]:
        """Return `identifier`, followed by its other form if that is known."""
        if not identifier.startswith(PSEUDONYM_PREFIX):
            return [identifier, make_pseudonym(identifier, self.salt)]
        return [identifier, self.raw_ids[identifier]] if identifier in self.raw_ids else [identifier]


class AuthorIdResolver:
    """Maps the names in one command's sources to author ids.

    Parameters
    ----------
    salt : str
        The store's salt, for pseudonyms.
    stored_author_ids : iterable of str
        The authors in the store. Each keeps the form in which they are stored, whether pseudonym or name.
    case_sensitive_keys : iterable of str
        The normalized ids whose spellings are separate authors, as a store of format 0001 may have them.

    Attributes
    ----------
    id_forms : IdForms
        The other form of each id, including the pseudonyms made so far.
    id_columns : dict of str to str
        For each source column that has supplied ids, whether they are "author_id" or "row_id".
    """

    def __init__(self, salt: str, stored_author_ids: Iterable[str], case_sensitive_keys: Iterable[str] = ()) -> None:
        self.salt = salt
        self._raw_ids: dict[str, str] = {}
        self.id_forms = IdForms(salt, self._raw_ids)
        self.id_columns: dict[str, str] = {}
        self._case_sensitive_keys = set(case_sensitive_keys)
        self._stored_keys = set(map(normalize_id, stored_author_ids))
        self._author_ids: dict[str, str] = {}  # by normalized name

    def resolve(self, name: str, *, is_pii: bool | None = None) -> str:
        """Return the first spelling of `name`, or its pseudonym if `is_pii`. By default, `name` itself decides that."""
        key = normalize_id(name)
        if key in self._case_sensitive_keys:
            return name
        if key not in self._author_ids:
            if is_pii is None:
                is_pii = is_contact(name) or is_full_name(name)
            self._author_ids[key] = self._choose_author_id(name, key, is_pii=is_pii)
        return self._author_ids[key]

    def add_id_columns(self, row_column: str | None, author_columns: Iterable[str]) -> None:
        """Add the columns of one table to `id_columns`, by their names in lower case."""
        if row_column:
            self.id_columns[row_column.lower()] = "row_id"
        self.id_columns |= dict.fromkeys(map(str.lower, author_columns), "author_id")

    def pseudonymize(self, identifier: str) -> str:
        """Return the pseudonym of `identifier`, and add the pair to `id_forms`."""
        pseudonym = make_pseudonym(identifier, self.salt)
        self._raw_ids.setdefault(pseudonym, identifier)
        return pseudonym

    def _choose_author_id(self, name: str, key: str, *, is_pii: bool) -> str:
        if not is_pii and not self._stored_keys:
            return name
        pseudonym = self.pseudonymize(name)
        if pseudonym in self._stored_keys:
            return pseudonym
        # A person who is stored under an identifier, because `keep_column` once named it, stays one person.
        return pseudonym if is_pii and key not in self._stored_keys else name

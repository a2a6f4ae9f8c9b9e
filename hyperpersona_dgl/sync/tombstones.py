"""Recognize deleted participants and texts by salted digests, called tombstones, without storing what was deleted.

Stores keep these digests, so what this module computes is part of their format.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import combinations

from hyperpersona_dgl.core.digests import hash_values, normalize_id, normalize_text
from hyperpersona_dgl.corpus.columns.pseudonyms import IdForms
from hyperpersona_dgl.sync.responses import Answer, ResponseRow, is_distinctive
from hyperpersona_dgl.sync.withdrawn_texts import WithdrawnTextMatcher

# Part of the store format: these values are hashed into the digests in `_withdrawn`. Changing one makes every stored
# digest with that tag unmatchable, which silently readmits withdrawn participants.
_AUTHOR_TAG = "author"  # a withdrawn author
_AUTHOR_WITH_DELETION_TAG = "former author"  # an author with any deleted text; it excludes nothing by itself
_EXACT_AUTHOR_TAG = "exact author"  # a withdrawn author whose id, in another spelling, is another author's
_CASE_SENSITIVE_TAG = "case sensitive"  # the normalized id of such an author
_ROW_ID_TAG = "row"  # a row or document id of a withdrawn author
_ROW_PART_TAG = "part"  # one answer of a withdrawn author; it only selects the cells to try as answer sets
_ANSWER_SET_TAG = "answers"  # the answers that together identify a withdrawn author's row
_TEXT_TAG = "text"  # a deleted distinctive text
_TEXT_UNDER_ID_TAG = "text of"  # a deleted text, with its row or document id
_TEXT_BY_AUTHOR_TAG = "text by"  # a deleted text, with its author
_CELL_TAG = "cell"  # a deleted text as a `meta` cell of its author
_IDENTIFIED_TAG = "named"  # the deleted row had an id or an author
_ANONYMOUS_TAG = "unnamed"  # the deleted row had neither
_FIELD_SEPARATOR = "\0"

_MAX_SUBSET_SEARCH_SIZE = 8  # every subset of a row's recognized answers is tried, and eight answers have 255


class TombstoneSet:
    """The tombstones of one store, and the changes to them that an ingest plans.

    A row is recognized by its author or id, and also by its answers, since a source may have neither.

    Parameters
    ----------
    digests : iterable of int
        The stored tombstones. A digest occurs once for each deleted row that had the same short answers.
    salt : str
        The store's salt.
    raw_ids : mapping of str to str, optional
        The id that each incoming pseudonym replaced.

    Attributes
    ----------
    id_forms : IdForms
        The forms of an id. A tombstone of either form applies to both.
    readmitted_digests : set of int
        The stored tombstones to remove.
    added_digests : set of int
        The tombstones to add.
    """

    def __init__(self, digests: Iterable[int], salt: str, raw_ids: Mapping[str, str] | None = None) -> None:
        self._stored_counts = Counter(digests)
        self._match_counts: Counter[int] = Counter()
        self._salt = salt
        self.id_forms = IdForms(salt, raw_ids or {})
        self.readmitted_digests: set[int] = set()
        self.added_digests: set[int] = set()

    def __bool__(self) -> bool:
        return bool(self._stored_counts)

    def hash_author(self, author: str) -> int:
        """Return the tombstone of a withdrawn author."""
        return self._hash_id_fields(_AUTHOR_TAG, author)

    def hash_exact_author(self, author: str) -> list[int]:
        """Return the tombstones of a withdrawn author whose id differs only in spelling from another author's."""
        return [self._hash_fields(_EXACT_AUTHOR_TAG, author), self._hash_id_fields(_CASE_SENSITIVE_TAG, author)]

    def find_case_sensitive_keys(self, author_ids: Iterable[str]) -> set[str]:
        """Return the normalized ids that several of the distinct stored `author_ids` share, or once shared."""
        return {
            key
            for key, count in Counter(map(normalize_id, author_ids)).items()
            if count > 1 or (self and self._hash_fields(_CASE_SENSITIVE_TAG, key) in self._stored_counts)
        }

    def match_withdrawn_texts(self, rows: Sequence[ResponseRow]) -> WithdrawnTextMatcher:
        """Compare `rows` with the fingerprints of the withdrawn texts."""
        return WithdrawnTextMatcher(rows, self._stored_counts.keys() - self.readmitted_digests, self._salt)

    def hash_deleted_answers(
        self, row: ResponseRow, answers: Sequence[Answer], *, is_withdrawal: bool
    ) -> Iterator[int]:
        """Yield the tombstones to store when `answers` are deleted from `row`.

        Parameters
        ----------
        row : ResponseRow
            The row before the deletion.
        answers : sequence of Answer
            The deleted answers, with their full texts.
        is_withdrawal : bool
            Whether the row's author withdraws.
        """
        yield self._hash_author_with_deletion(row.author_id)
        if is_withdrawal or is_anonymous_withdrawal(row, answers):
            yield from self._hash_withdrawn_row(row, answers)
        else:
            for answer in answers:
                yield from self._hash_deleted_answer(row, answer)

    def renew_answer_tombstones(self, row: ResponseRow, answer: Answer) -> None:
        """Add the tombstones that exclude a deleted `answer` under the row's current id and author."""
        digests = self._hash_deleted_answer(row, answer)
        self.added_digests.update(digest for digest in digests if digest not in self._stored_counts)

    def has_deletion_by(self, author: str) -> bool:
        """Return whether `author` has withdrawn, or any of their texts was deleted."""
        return self._is_active(self._hash_author_with_deletion(author)) or self._is_active(self.hash_author(author))

    def reset_match_counts(self) -> None:
        """Start a new source. Within one source, a short answer's tombstone matches once for each deletion."""
        self._match_counts.clear()

    def match_withdrawn_id(self, row: ResponseRow, *, is_id_in_use: bool, readmit: bool) -> bool:
        """Return whether the row's author or id is that of a withdrawn author. `readmit` removes those tombstones."""
        author_digests = self._hash_id_forms(_AUTHOR_TAG, row.author_id)
        author_digests.append(self._hash_fields(_EXACT_AUTHOR_TAG, row.author_id))
        id_digests = self._hash_id_forms(_ROW_ID_TAG, row.base_id)
        if readmit:
            self.readmit_digests([*author_digests, *id_digests])
        if row.has_named_author:
            return any(map(self._is_active, author_digests))
        return not is_id_in_use and any(map(self._is_active, [*author_digests, *id_digests]))

    def match_withdrawn_answers(
        self, row: ResponseRow, questions: Collection[str], origins: Sequence[str], *, ignore_ids: bool, readmit: bool
    ) -> bool:
        """Return whether an unmatched row holds a withdrawn author's answers, as answers or in its `meta`.

        Parameters
        ----------
        row : ResponseRow
            The incoming row.
        questions : collection of str
            The `meta` columns whose cells may be answers even if they are short.
        origins : sequence of str
            The origins of the tables of which the row's source is a version.
        ignore_ids : bool
            Match distinctive answers even if they were stored under another id.
        readmit : bool
            Remove the matching tombstones, so that the result is False.
        """
        meta = row.answers[0].meta
        texts = [answer.text for answer in row.answers]
        texts += [cell for column, cell in meta.items() if column in questions or is_distinctive(cell)]
        recognized_texts = [text for text in texts if self._hash_row_part(text) in self._stored_counts]
        for answer_set in (*_list_distinctive_singletons(recognized_texts), *_iter_subsets(recognized_texts)):
            is_set_distinctive = is_distinctive(" ".join(answer_set))
            tags = _list_matching_tags(row, ignore_ids=readmit or (ignore_ids and is_set_distinctive))
            digests = [self._hash_answer_set(tag, answer_set, origin) for tag in tags for origin in origins]
            if readmit:
                self.readmit_digests(digests)
            if self._consume_match(digests, is_unlimited=is_set_distinctive):
                return True
        return False

    def match_deleted_text(
        self,
        row: ResponseRow,
        answer: Answer,
        origins: Sequence[str],
        *,
        is_same_occasion: bool,
        ignore_ids: bool,
        readmit: bool,
    ) -> bool:
        """Return whether the text of `answer` was deleted from `row`.

        An author may give a short answer again on another occasion, so it matches only once for each deletion, unless
        `is_same_occasion` says that the row's id identifies the occasion. The other parameters are as in
        `match_withdrawn_answers`.
        """
        text = answer.text
        is_text_distinctive = is_distinctive(text)
        text_digests = [
            self._hash_text(tag, text) for tag in _list_matching_tags(row, ignore_ids=readmit or ignore_ids)
        ]
        if is_same_occasion or is_text_distinctive:
            text_digests.append(self._hash_text_under_id(row.row_id, text))
        author_digests = [self._hash_text_by_author(row, text, origin) for origin in origins]
        if readmit:
            self.readmit_digests([*text_digests, *author_digests, self._hash_cell(row, answer.question or "", text)])
        if self._consume_match(author_digests, is_unlimited=is_text_distinctive):
            return True
        return any(map(self._is_active, text_digests))

    def count_deleted_texts(self, row: ResponseRow, origins: Sequence[str]) -> int:
        """Return how many of the row's answers and `meta` cells are deleted texts of its author."""
        if not self._is_active(self._hash_author_with_deletion(row.author_id)):
            return 0
        texts = [*(answer.text for answer in row.answers), *row.answers[0].meta.values()]
        return sum(
            any(self._is_active(self._hash_text_by_author(row, text, origin)) for origin in origins) for text in texts
        )

    def drop_deleted_cells(self, row: ResponseRow, meta: dict[str, str]) -> dict[str, str]:
        """Return `meta` without the cells that hold a deleted text of the row's author."""
        if not self._is_active(self._hash_author_with_deletion(row.author_id)):
            return meta
        return {
            column: cell for column, cell in meta.items() if not self._is_active(self._hash_cell(row, column, cell))
        }

    def _is_active(self, digest: int) -> bool:
        return digest in self._stored_counts and digest not in self.readmitted_digests

    def readmit_digests(self, digests: Iterable[int]) -> None:
        """Remove those of `digests` that are stored."""
        self.readmitted_digests.update(digest for digest in digests if digest in self._stored_counts)

    def _consume_match(self, digests: Iterable[int], *, is_unlimited: bool) -> bool:
        """Return whether any digest is active and, unless `is_unlimited`, has matched less often than it is stored."""
        for digest in filter(self._is_active, digests):
            if is_unlimited or self._match_counts[digest] < self._stored_counts[digest]:
                self._match_counts[digest] += 1
                return True
        return False

    def _hash_withdrawn_row(self, row: ResponseRow, answers: Sequence[Answer]) -> set[int]:
        """Return the tombstones of a row whose author withdraws."""
        texts = [answer.text for answer in answers]
        identifiers = [row.base_id, *(answer.doc_id for answer in answers)]
        answer_sets = [*_list_distinctive_singletons(texts), texts]
        digests = {self._hash_fields(_ROW_ID_TAG, normalize_id(identifier)) for identifier in identifiers}
        digests.update(map(self._hash_row_part, texts))
        digests.update(self._hash_answer_set(_get_row_tag(row), answer_set, row.origin) for answer_set in answer_sets)
        return digests

    def _hash_deleted_answer(self, row: ResponseRow, answer: Answer) -> set[int]:
        """Return the tombstones of a text that is deleted while its author remains."""
        digests = {
            self._hash_author_with_deletion(row.author_id),
            self._hash_cell(row, answer.question or "", answer.text),
            self._hash_text_under_id(row.row_id, answer.text),
            self._hash_text_under_id(answer.doc_id, answer.text),
            self._hash_text_by_author(row, answer.text, row.origin),
        }
        if is_distinctive(answer.text):
            digests.add(self._hash_text(_get_row_tag(row), answer.text))
        return digests

    def _hash_author_with_deletion(self, author_id: str) -> int:
        return self._hash_id_fields(_AUTHOR_WITH_DELETION_TAG, author_id)

    def _hash_row_part(self, text: str) -> int:
        return self._hash_fields(_ROW_PART_TAG, normalize_text(text))

    def _hash_text(self, row_tag: str, text: str) -> int:
        return self._hash_fields(_TEXT_TAG, row_tag, normalize_text(text))

    def _hash_text_under_id(self, identifier: str, text: str) -> int:
        return self._hash_id_fields(_TEXT_UNDER_ID_TAG, identifier, normalize_text(text))

    def _hash_text_by_author(self, row: ResponseRow, text: str, origin: str) -> int:
        """Hash a text with its author. A short text matches only within the table `origin`."""
        scope = "" if is_distinctive(text) else origin
        return self._hash_id_fields(_TEXT_BY_AUTHOR_TAG, row.author_id, scope, normalize_text(text))

    def _hash_cell(self, row: ResponseRow, column: str, text: str) -> int:
        """Hash a cell with its author. A short text such as "none" may be valid elsewhere, so it needs its `column`."""
        scope = "" if is_distinctive(text) else column
        return self._hash_id_fields(_CELL_TAG, row.author_id, scope, normalize_text(text))

    def _hash_answer_set(self, row_tag: str, texts: Collection[str], origin: str) -> int:
        """Hash answers in any order. Short answers match only within the table `origin`."""
        scope = "" if is_distinctive(" ".join(texts)) else origin
        return self._hash_fields(_ANSWER_SET_TAG, row_tag, scope, *sorted(map(normalize_text, texts)))

    def _hash_id_forms(self, tag: str, identifier: str, *fields: str) -> list[int]:
        return [self._hash_fields(tag, normalize_id(form), *fields) for form in self.id_forms.list_forms(identifier)]

    def _hash_id_fields(self, tag: str, identifier: str, *fields: str) -> int:
        """Hash `fields` with the form of `identifier` that has a stored tombstone, or else with the given form."""
        digests = self._hash_id_forms(tag, identifier, *fields)
        return next((digest for digest in digests if digest in self._stored_counts), digests[0])

    def _hash_fields(self, *fields: str) -> int:
        return int(hash_values([_FIELD_SEPARATOR.join(fields)], self._salt)[0])


def is_anonymous_withdrawal(row: ResponseRow, deleted_answers: Sequence[Answer]) -> bool:
    """Return whether a row with neither an id nor an author, and so the only record of a person, loses all answers."""
    return row.person_key is None and len(deleted_answers) == len(row.answers)


def _get_row_tag(row: ResponseRow) -> str:
    return _ANONYMOUS_TAG if row.person_key is None else _IDENTIFIED_TAG


def _list_matching_tags(row: ResponseRow, *, ignore_ids: bool) -> list[str]:
    """Return the tags of the deleted rows that can exclude `row` by its texts alone.

    Two people with different ids may write the same words, so an identified row excludes only an anonymous one.
    """
    if ignore_ids or row.person_key is None:
        return [_ANONYMOUS_TAG, _IDENTIFIED_TAG]
    return [_ANONYMOUS_TAG]


def _list_distinctive_singletons(texts: Sequence[str]) -> list[Sequence[str]]:
    """Return a one-element answer set for each text that identifies its row by itself."""
    return [[text] for text in texts if is_distinctive(text)]


def _iter_subsets(texts: Sequence[str]) -> Iterator[Sequence[str]]:
    """Yield the non-empty subsets of `texts`, largest first, or only the full set if there are too many."""
    if len(texts) > _MAX_SUBSET_SEARCH_SIZE:
        yield texts
        return
    for size in range(len(texts), 0, -1):
        yield from combinations(texts, size)

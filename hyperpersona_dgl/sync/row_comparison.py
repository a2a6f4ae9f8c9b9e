"""Compute the evidence for and against an incoming row being an existing row."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from hyperpersona_dgl.core.digests import normalize_id, split_normalized_words
from hyperpersona_dgl.corpus.document_ids import QUESTION_META_KEY, hash_normalized_text
from hyperpersona_dgl.readers.column_names import TEXT_COLUMN_NAMES, normalize_name
from hyperpersona_dgl.sync.responses import Answer, ResponseRow, is_distinctive
from hyperpersona_dgl.sync.row_index import RowIndex

_MIN_IDENTIFYING_CELLS = 3  # two people often share a sex and a rating, but seldom a third column too
_MIN_TRIGRAM_OVERLAP = 0.6  # the Dice coefficient that one typo leaves in a text of ten words


@dataclass(frozen=True)
class ConflictPolicy:
    """The options that decide what happens to a row that differs from its stored version.

    Attributes
    ----------
    keep_both : bool
        Store a changed row as another wave.
    replace : bool
        Replace the stored texts with the changed ones.
    has_named_questions : bool
        Whether the caller named the text columns, so that a new column name means a new question.
    readmit : tuple of str
        The ids of deleted authors and documents that may be stored again, or "all".
    """

    keep_both: bool = False
    replace: bool = False
    has_named_questions: bool = False
    readmit: tuple[str, ...] = ()


class AnswerPair(NamedTuple):
    """An incoming answer, and the existing answer to the same question if there is one."""

    incoming: Answer
    existing: Answer | None


class _MetaText(NamedTuple):
    """A cell in one row's `meta` whose column is a question of the other row."""

    text: str
    equals_answer: bool


class RowComparison:
    """An incoming row and an existing row. Each property is one piece of evidence, computed on demand."""

    def __init__(self, incoming: ResponseRow, existing: ResponseRow, index: RowIndex, policy: ConflictPolicy) -> None:
        self.incoming = incoming
        self.existing = existing
        self._index = index
        self._policy = policy

    @cached_property
    def answer_pairs(self) -> list[AnswerPair]:
        """Each incoming answer with its existing counterpart. The rules are tried from strongest to weakest."""
        rules = (
            _has_same_question,
            self._is_renamed_with_same_text,
            self._is_renamed_with_same_id,
            self._can_be_renamed,
        )
        counterparts: dict[Answer, Answer] = {}
        for is_counterpart in rules:
            for incoming in self.incoming.answers:
                for existing in self.existing.answers:
                    if incoming in counterparts:
                        break
                    if existing not in counterparts.values() and is_counterpart(incoming, existing):
                        counterparts[incoming] = existing
            if len(counterparts) == len(self.incoming.answers):
                break
        return [AnswerPair(incoming, counterparts.get(incoming)) for incoming in self.incoming.answers]

    def _is_renamed_with_same_text(self, incoming: Answer, existing: Answer) -> bool:
        return _has_same_text(incoming, existing) and not self._has_distinct_columns(incoming, existing)

    def _is_renamed_with_same_id(self, incoming: Answer, existing: Answer) -> bool:
        return incoming.doc_id == existing.doc_id and self._can_be_renamed(incoming, existing)

    def _can_be_renamed(self, incoming: Answer, existing: Answer) -> bool:
        """Return whether two column names may mean one question, as they do unless the caller named a new one."""
        if self._has_distinct_columns(incoming, existing):
            return False
        if _has_generic_question(incoming) or _has_generic_question(existing):
            return True
        return self._policy.keep_both or self._policy.replace or not self._policy.has_named_questions

    def _has_distinct_columns(self, incoming: Answer, existing: Answer) -> bool:
        """Return whether the two answers' questions are known to be separate columns."""
        return (
            incoming.question in existing.meta
            or existing.question in incoming.meta
            or {incoming.question, existing.question} <= self._index.joint_questions
        )

    @cached_property
    def shared_texts(self) -> list[str]:
        """The texts that both rows have as answers or, failing that, that one of them has in its `meta`."""
        shared_answers = [
            incoming.text for incoming, existing in self.answer_pairs if existing and _has_same_text(incoming, existing)
        ]
        return shared_answers or [cell.text for cell in self._meta_texts if cell.equals_answer]

    @cached_property
    def _meta_texts(self) -> list[_MetaText]:
        meta_texts = []
        for row, other_row in ((self.incoming, self.existing), (self.existing, self.incoming)):
            for answer in row.answers:
                if cell := other_row.answers[0].meta.get(answer.question or ""):
                    meta_texts.append(_MetaText(cell, hash_normalized_text(cell) == answer.normalized_text_hash))
        return meta_texts

    @cached_property
    def changed_answers(self) -> list[Answer]:
        """The existing answers whose incoming counterpart has a different text."""
        return [
            existing for incoming, existing in self.answer_pairs if existing and not _has_same_text(incoming, existing)
        ]

    @property
    def is_text_unchanged(self) -> bool:
        """Whether the rows share a text, and differ in none."""
        return bool(self.shared_texts) and not self.changed_answers

    @property
    def has_only_new_questions(self) -> bool:
        """Whether the incoming row answers none of the existing row's questions."""
        return all(pair.existing is None for pair in self.answer_pairs)

    @cached_property
    def shares_distinctive_text(self) -> bool:
        """Whether the shared texts, taken together, are too long to be equal by chance."""
        return is_distinctive(" ".join(self.shared_texts))

    @cached_property
    def has_similar_text(self) -> bool:
        """Whether the texts have mostly the same words in the same order. Call `RowIndex.fetch_full_texts` first."""
        incoming_texts = [incoming.text for incoming, existing in self.answer_pairs if existing]
        existing_texts = [self._index.get_full_text(existing) for _, existing in self.answer_pairs if existing]
        if not existing_texts:
            return False
        incoming_trigrams = _extract_trigrams(" ".join(incoming_texts))
        existing_trigrams = _extract_trigrams(" ".join(existing_texts))
        shared_count = len(incoming_trigrams & existing_trigrams)
        return 2 * shared_count >= _MIN_TRIGRAM_OVERLAP * (len(incoming_trigrams) + len(existing_trigrams))

    @cached_property
    def _cell_agreements(self) -> list[bool]:
        """For each `meta` column that is filled in both rows, whether the cells are equal."""
        incoming, existing = self.answer_pairs[0]
        existing_meta = (existing or self.existing.answers[0]).meta
        # The question describes the row only in a long-format table, where each row has one answer.
        is_question_comparable = existing is not None and len(self.existing.answers) == 1
        agreements = []
        for column, cell in incoming.meta.items():
            existing_cell = existing_meta.get(column)
            if cell and existing_cell and (column != QUESTION_META_KEY or is_question_comparable):
                agreements.append(cell == existing_cell or normalize_id(cell) == normalize_id(existing_cell))
        return agreements

    @cached_property
    def _label_agreements(self) -> list[bool]:
        """For each trait that has a value in both rows, whether the values are equal."""
        incoming, existing = self.answer_pairs[0]
        existing_labels = (existing or self.existing.answers[0]).labels
        return [
            value == existing_labels[trait]
            for trait, value in incoming.labels.items()
            if trait in existing_labels and not math.isnan(value)
        ]

    @property
    def has_consistent_meta(self) -> bool:
        """Whether no `meta` cell contradicts the other row."""
        if self.incoming.answers[0].meta_json == self.existing.answers[0].meta_json:
            return True
        return all(self._cell_agreements) and all(cell.equals_answer for cell in self._meta_texts)

    @property
    def has_consistent_labels(self) -> bool:
        """Whether no label contradicts the other row."""
        return all(self._label_agreements)

    @property
    def is_consistent(self) -> bool:
        """Whether neither a label nor a `meta` cell contradicts the other row."""
        return self.has_consistent_labels and self.has_consistent_meta

    @property
    def is_identified_by_cells(self) -> bool:
        """Whether enough labels and `meta` cells agree to identify the row without its text."""
        return self.is_consistent and len(self._cell_agreements) + len(self._label_agreements) >= _MIN_IDENTIFYING_CELLS

    @cached_property
    def has_same_id(self) -> bool:
        """Whether the base ids are equal. Another spelling counts unless the rows name different authors."""
        if self.incoming.base_id == self.existing.base_id:
            return True
        return normalize_id(self.incoming.base_id) == normalize_id(self.existing.base_id) and not self.has_other_author

    @cached_property
    def has_same_person(self) -> bool:
        """Whether both rows identify the same person."""
        return self.incoming.person_key is not None and self.incoming.person_key == self.existing.person_key

    @property
    def has_other_author(self) -> bool:
        """Whether both rows name an author, and the authors differ."""
        return self.incoming.has_named_author and self.existing.has_named_author and not self.has_same_person

    @property
    def has_same_position(self) -> bool:
        """Whether both rows have the same position in their tables."""
        return self.incoming.position == self.existing.position

    @cached_property
    def has_conflicting_ids(self) -> bool:
        """Whether the sources' own ids say that these are two rows or two people."""
        if self.has_same_id:
            return False
        if self.has_same_person:
            return self.incoming.has_row_specific_id and self.existing.has_row_specific_id
        return self.incoming.person_key is not None and self.existing.person_key is not None

    @cached_property
    def has_id_in_meta(self) -> bool:
        """Whether one row's id or author is in the other's `meta`, as after another column is chosen for it."""
        incoming_ids = {self.incoming.base_id, self.incoming.author_id}
        existing_ids = {self.existing.base_id, self.existing.author_id}
        if (incoming_ids - existing_ids).intersection(self.existing.answers[0].meta.values()):
            return True
        return not (existing_ids - incoming_ids).isdisjoint(self.incoming.answers[0].meta.values())

    @property
    def is_under_unrelated_id(self) -> bool:
        """Whether the incoming row has an id from its source that nothing connects to the existing row."""
        return self.has_conflicting_ids and self.incoming.has_source_id and not self.has_id_in_meta


def _has_same_question(incoming: Answer, existing: Answer) -> bool:
    return (incoming.question or "").casefold() == (existing.question or "").casefold()


def _has_same_text(incoming: Answer, existing: Answer) -> bool:
    return incoming.normalized_text_hash == existing.normalized_text_hash


def _has_generic_question(answer: Answer) -> bool:
    """Return whether the answer's column is unknown, or has a name such as `text` that identifies no question."""
    return not answer.question or normalize_name(answer.question) in TEXT_COLUMN_NAMES


def _extract_trigrams(text: str) -> set[tuple[str, ...]]:
    """Return the word trigrams of `text`, padded with one empty word at each end."""
    words = ["", *split_normalized_words(text), ""]
    return set(zip(words, words[1:], words[2:], strict=False))

"""Merge each source's rows into the existing rows, in memory: match them, classify them, and apply the actions."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from hyperpersona_dgl.corpus.document_ids import QUESTION_META_KEY, hash_normalized_text, hash_text
from hyperpersona_dgl.exceptions import ConflictError
from hyperpersona_dgl.sync.deletion_filter import DeletionFilter
from hyperpersona_dgl.sync.edit_matcher import match_edited_rows
from hyperpersona_dgl.sync.responses import Answer, ResponseRow, is_distinctive
from hyperpersona_dgl.sync.row_classifier import (
    ClassifiedRow,
    RowAction,
    check_conflicts,
    classify_rows,
    select_comparisons,
)
from hyperpersona_dgl.sync.row_comparison import ConflictPolicy, RowComparison
from hyperpersona_dgl.sync.row_index import RowIndex
from hyperpersona_dgl.sync.row_matcher import match_unchanged_rows
from hyperpersona_dgl.sync.tombstones import TombstoneSet
from hyperpersona_dgl.utils.formatting import quote_value
from hyperpersona_dgl.utils.messages import format_option

# Columns that describe one occasion, and so are not carried over to a later wave.
_OCCASION_COLUMN_PATTERN = re.compile(
    r"wave|time|date|day$|week|session|visit|event|round|phase|occasion|^question$", re.IGNORECASE
)


class Reconciler:
    """Changes the rows of `index` source by source, and records what it did. It writes nothing to the store.

    Attributes
    ----------
    supplied_answers : set of Answer
        The existing answers that the sources contain.
    supplied_labels : dict
        For each existing answer, the value that the sources give each trait. NaN is an empty cell.
    modified_rows : dict
        An ordered set of the rows that may have changed.
    joined_questions : set of str
        The questions that were added to rows from an earlier source.
    carried_over_columns : dict
        An ordered set of the columns that a later wave lacked, and took from an earlier wave.
    text_match_count : int
        The number of rows without an id that matched an existing row.
    """

    def __init__(self, index: RowIndex, tombstones: TombstoneSet, policy: ConflictPolicy) -> None:
        self.index = index
        self.tombstones = tombstones
        self.deletion_filter = DeletionFilter(tombstones, policy)
        self._policy = policy
        self.supplied_answers: set[Answer] = set()
        self.supplied_labels: dict[Answer, dict[str, float]] = {}
        self.modified_rows: dict[ResponseRow, None] = {}
        self.joined_questions: set[str] = set()
        self.carried_over_columns: dict[str, None] = {}
        self.text_match_count = 0

    def merge_source(self, rows: list[ResponseRow]) -> None:
        """Merge one source's rows into the existing rows. Raise `ConflictError` if any row is ambiguous."""
        self.index.refresh({answer.question for row in rows for answer in row.answers if answer.question})
        rows, addressed_rows = _resolve_stored_doc_ids(rows, self.index)
        matches = match_unchanged_rows(rows, addressed_rows, self.index, self._policy)
        rows = self.deletion_filter.filter_rows(matches)
        edited_rows = matches.select_unmatched(rows)
        match_edited_rows(matches, edited_rows)
        classified_rows = classify_rows(rows, matches, edited_rows)
        check_conflicts(classified_rows, matches)
        self._apply_actions(classified_rows, version_origin=next(iter(matches.version_origins), None))
        self.deletion_filter.renew_tombstones()

    def _apply_actions(self, classified_rows: Sequence[ClassifiedRow], version_origin: str | None) -> None:
        """Apply each row's action. `version_origin` is the table of which the source is most likely a version."""
        updates = select_comparisons(classified_rows, RowAction.UPDATE_ROW)
        self.text_match_count += sum(not (update.has_same_id or update.incoming.has_source_id) for update in updates)
        self._adopt_source_ids([update for update in updates if _has_new_id(update)])
        for row, action, comparison in classified_rows:
            match action, comparison:
                case RowAction.ADD_ROW, None:
                    self._add_row(row, version_origin)
                case RowAction.ADD_WAVE, RowComparison() as earlier_wave:
                    self._add_wave(earlier_wave, version_origin)
                case RowAction.UPDATE_ROW, RowComparison() as update:
                    self._update_row(update)

    def _adopt_source_ids(self, comparisons: Sequence[RowComparison]) -> None:
        """Give existing rows the ids that their source has gained, so that later sources and commands can use them."""
        for comparison in comparisons:  # all are released first, since rows may exchange ids
            self.index.release_ids(comparison.existing)
        for comparison in comparisons:
            incoming = comparison.incoming
            row = comparison.existing
            self.index.assign_row_id(row, incoming.base_id, row.answers[0].text_hash)
            if not row.has_named_author and not comparison.has_same_person:
                row.author_id = incoming.author_id
            for incoming_answer, answer in comparison.answer_pairs:
                if answer:
                    answer.question = answer.question or incoming_answer.question
            needs_question = len(row.answers) > 1 or incoming.answers[0].doc_id != incoming.row_id
            for answer in row.answers:
                doc_id = f"{row.base_id}:{answer.question}" if needs_question else row.base_id
                self.index.assign_doc_id(row, answer, doc_id)

    def _update_row(self, comparison: RowComparison) -> None:
        """Update an existing row. An author, column, label or answer that the source lacks is kept."""
        incoming = comparison.incoming
        row = comparison.existing
        if incoming.has_named_author:
            row.author_id = self.index.register_author(incoming.author_id)
            row.has_named_author = True
        paired_answers = {pair.existing for pair in comparison.answer_pairs}
        omitted_answers = [answer for answer in row.answers if answer not in paired_answers]
        row_meta = row.answers[0].meta
        row_labels = _intersect_mappings([answer.labels for answer in row.answers])
        for incoming_answer, existing_answer in comparison.answer_pairs:
            answer = existing_answer or self._append_answer(row, incoming_answer, row_meta, row_labels)
            self._update_answer(row, answer, incoming_answer)
            if existing_answer is None and comparison.has_only_new_questions:
                self.joined_questions.add(incoming_answer.question or "")
        for answer in omitted_answers:
            self._update_omitted_answer(row, answer, incoming)
        self._finalize_row(row)

    def _append_answer(
        self, row: ResponseRow, incoming: Answer, row_meta: dict[str, str], row_labels: dict[str, float]
    ) -> Answer:
        """Append an answer to a new question, which inherits the row's `meta` and labels, and return it."""
        answer = replace(incoming, labels=dict(row_labels))
        answer.set_meta(row_meta)
        self.index.assign_doc_id(row, answer, f"{row.base_id}:{incoming.question}")
        row.answers.append(answer)
        return answer

    def _update_answer(self, row: ResponseRow, answer: Answer, incoming: Answer) -> None:
        """Give `answer` the text, `meta` cells and labels of `incoming`."""
        is_edited = incoming.normalized_text_hash != answer.normalized_text_hash
        if is_edited or (self._policy.replace and incoming.text_hash != answer.text_hash):
            self._replace_copies_in_meta(row, answer, incoming.text)
            answer.copy_text_from(incoming)
        answer.question = answer.question or incoming.question
        if incoming.meta_json != answer.meta_json:
            answer.set_meta(answer.meta | incoming.meta)
        self.set_labels(row, answer, incoming.labels)
        self.supplied_answers.add(answer)

    def _replace_copies_in_meta(self, row: ResponseRow, replaced: Answer, new_text: str) -> None:
        """Put `new_text` in the `meta` cells of the row's author that hold the text of `replaced`.

        A distinctive text is replaced in any column, and a short one only in its own.
        """
        is_text_distinctive = is_distinctive(replaced.text)
        rows = [row]
        if row.person_key or is_text_distinctive:
            rows += self.index.rows_by_person_and_text.get((row.person_key, replaced.normalized_text_hash), ())
        for other_row in rows:
            for answer in other_row.answers if other_row.author_id == row.author_id else ():
                new_cells = {
                    column: new_text
                    for column, cell in answer.meta.items()
                    if (is_text_distinctive or column == replaced.question)
                    and hash_normalized_text(cell) == replaced.normalized_text_hash
                }
                if new_cells:
                    answer.set_meta(answer.meta | new_cells)
                    self.modified_rows[other_row] = None

    def _update_omitted_answer(self, row: ResponseRow, answer: Answer, incoming: ResponseRow) -> None:
        """Apply what the source says about the whole row to an answer that the source omits."""
        if answer.question is None:
            answer.question = _find_column_with_text(incoming.answers[0].meta, answer.normalized_text_hash)
        row_meta = _intersect_mappings([incoming_answer.meta for incoming_answer in incoming.answers])
        row_meta.pop(QUESTION_META_KEY, None)
        answer.set_meta(answer.meta | row_meta)
        row_labels = _intersect_mappings([incoming_answer.labels for incoming_answer in incoming.answers])
        self.set_labels(row, answer, row_labels)

    def _add_row(self, row: ResponseRow, version_origin: str | None) -> None:
        """Add a row that matches no existing row."""
        if row.has_named_author:
            row.author_id = self.index.register_author(row.author_id)
        row.origin = version_origin or row.origin
        self._assign_new_ids(row, shared_base_id=None)
        self._insert_row(row)

    def _add_wave(self, earlier_wave: RowComparison, version_origin: str | None) -> None:
        """Add the incoming row of `earlier_wave` as another occasion of its existing row."""
        row = earlier_wave.incoming
        earlier_row = earlier_wave.existing
        if row.has_named_author:
            row.author_id = self.index.register_author(row.author_id)
        elif earlier_wave.has_same_id or earlier_wave.has_similar_text:
            row.author_id = earlier_row.author_id
            row.has_named_author = earlier_row.has_named_author
        if version_origin and version_origin in self.index.later_wave_origins:
            row.origin = version_origin
        self._assign_new_ids(row, shared_base_id=earlier_row.base_id if earlier_wave.has_same_id else None)
        if row.author_id == earlier_row.author_id:
            self._carry_over_columns(earlier_row, row)
        self._insert_row(row)

    def _assign_new_ids(self, row: ResponseRow, shared_base_id: str | None) -> None:
        """Give a new row and its answers unused ids. `shared_base_id` is its earlier wave's, if that is the same."""
        source_id = row.row_id
        base_id = shared_base_id or (row.base_id if source_id in self.index.row_ids else source_id)
        text_hashes = [answer.text_hash for answer in row.answers]
        row_hash = text_hashes[0] if len(text_hashes) == 1 else hash_text(" ".join(text_hashes))
        self.index.assign_row_id(row, base_id, row_hash, force_suffix=shared_base_id is not None)
        row_level_ids = {source_id, base_id, row.row_id} if shared_base_id else {source_id}
        for answer in row.answers:
            doc_id = row.row_id if answer.doc_id in row_level_ids else f"{row.base_id}:{answer.question}"
            self.index.assign_doc_id(row, answer, doc_id)

    def _carry_over_columns(self, earlier_row: ResponseRow, row: ResponseRow) -> None:
        """Copy the `meta` columns that describe the person to a later wave that lacks them."""
        person_meta = {
            column: cell
            for column, cell in earlier_row.answers[0].meta.items()
            if not (_OCCASION_COLUMN_PATTERN.search(column) or column in self.index.questions or is_distinctive(cell))
        }
        for answer in row.answers:
            self.carried_over_columns |= dict.fromkeys(column for column in person_meta if column not in answer.meta)
            answer.set_meta(person_meta | answer.meta)

    def _insert_row(self, row: ResponseRow) -> None:
        """Make an incoming row, whose ids are assigned, an existing row."""
        for answer in row.answers:
            incoming_labels = answer.labels
            answer.labels = {}
            self.set_labels(row, answer, incoming_labels)
            self.supplied_answers.add(answer)
        self.index.rows.append(row)
        self._finalize_row(row)

    def set_labels(self, row: ResponseRow, answer: Answer, labels: Mapping[str, float]) -> None:
        """Set labels of an existing answer. NaN removes a label, unless an earlier source of this command gave it."""
        supplied_labels = self.supplied_labels.setdefault(answer, {})
        for trait, value in labels.items():
            earlier_value = supplied_labels.get(trait, math.nan)
            if not math.isnan(earlier_value):
                if math.isnan(value):
                    continue
                if value != earlier_value and not self._policy.replace:
                    raise ConflictError(
                        f"{quote_value(answer.doc_id)} has the same text in an earlier source, but another label for "
                        f"{trait}. Ingest the sources one at a time, or give {format_option('replace', True)}; the "
                        "later label is then stored."
                    )
            supplied_labels[trait] = value
            if math.isnan(value):
                answer.labels.pop(trait, None)
            else:
                answer.labels[trait] = value
        self.modified_rows[row] = None

    def _finalize_row(self, row: ResponseRow) -> None:
        """Remove from the row's `meta` the texts that are documents or were deleted, and queue it for indexing."""
        has_several_answers = len(row.answers) > 1
        if has_several_answers or self.tombstones:
            questions = {answer.question for answer in row.answers}
            for answer in row.answers:
                meta = {column: cell for column, cell in answer.meta.items() if column not in questions}
                meta = self.tombstones.drop_deleted_cells(row, meta)
                if has_several_answers and answer.question:
                    meta[QUESTION_META_KEY] = answer.question
                answer.set_meta(meta)
        self.index.mark_changed(row)


def _resolve_stored_doc_ids(
    rows: list[ResponseRow], index: RowIndex
) -> tuple[list[ResponseRow], dict[ResponseRow, ResponseRow]]:
    """Regroup a source that names documents by ids which the store made, such as `p01:Q3`.

    Return the regrouped rows, and the existing row for each of them that is named in this way.
    """
    documents = [index.documents[row.row_id] for row in rows if row.row_id in index.documents]
    # Only in such a source does `p01` mean that one document, and not any wave or answer with that id.
    if all(answer.doc_id == existing_row.base_id for existing_row, answer in documents):
        return rows, {}
    regrouped_rows = []
    incoming_by_existing: dict[ResponseRow, ResponseRow] = {}
    for row in rows:
        if row.row_id in index.documents and len(row.answers) == 1:
            existing_row, existing_answer = index.documents[row.row_id]
            row.row_id = existing_row.row_id
            row.answers[0].question = existing_answer.question
            if existing_row in incoming_by_existing:
                incoming_by_existing[existing_row].answers += row.answers
                continue
            incoming_by_existing[existing_row] = row
        regrouped_rows.append(row)
    return regrouped_rows, {incoming: existing for existing, incoming in incoming_by_existing.items()}


def _has_new_id(comparison: RowComparison) -> bool:
    """Return whether the source gives the existing row another id. Its author's id alone is not one."""
    incoming = comparison.incoming
    if not incoming.has_source_id or comparison.has_same_id:
        return False
    return incoming.has_row_specific_id or not comparison.has_same_person


def _find_column_with_text(meta: Mapping[str, str], normalized_text_hash: str) -> str | None:
    return next((column for column, cell in meta.items() if hash_normalized_text(cell) == normalized_text_hash), None)


def _intersect_mappings[Value](mappings: Sequence[Mapping[str, Value]]) -> dict[str, Value]:
    """Return the items that all `mappings` share. Values are compared by `repr`, so that NaN equals NaN."""
    first_mapping, *other_mappings = mappings
    return {
        key: value
        for key, value in first_mapping.items()
        if all(repr(mapping.get(key)) == repr(value) for mapping in other_mappings)
    }

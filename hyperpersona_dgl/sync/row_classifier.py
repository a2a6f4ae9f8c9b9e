"""Decide what to do with each incoming row, and reject a source that is ambiguous. Nothing here changes a row."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from hyperpersona_dgl.exceptions import ConflictError
from hyperpersona_dgl.sync.matches import RowMatches
from hyperpersona_dgl.sync.responses import ResponseRow
from hyperpersona_dgl.sync.row_comparison import ConflictPolicy, RowComparison
from hyperpersona_dgl.utils.formatting import format_list, pluralize_count
from hyperpersona_dgl.utils.messages import format_option


class RowAction(Enum):
    """What an ingest does with one incoming row. A single REJECT action stops the whole ingest."""

    ADD_ROW = auto()  # it matches no existing row
    ADD_WAVE = auto()  # it is another occasion of the row that it matches
    UPDATE_ROW = auto()  # it is the row that it matches, with or without changes
    REJECT_REUSED_ID = auto()  # its id is stored with another text
    REJECT_EDITED_TEXT = auto()  # it has no id in common with its match, and another text
    REJECT_OTHER_OCCASION = auto()  # it has only new questions, and the source's other values contradict the store


class ClassifiedRow(NamedTuple):
    """An incoming row, its action, and its comparison with the matched row, which is None only for ADD_ROW."""

    row: ResponseRow
    action: RowAction
    comparison: RowComparison | None


@dataclass(frozen=True)
class _SourceContext:
    """The facts about a whole source on which a row's action depends."""

    policy: ConflictPolicy
    version_origins: Sequence[str]
    later_wave_origins: Collection[str]
    edited_rows: Collection[ResponseRow]
    is_other_occasion: bool


def classify_rows(
    rows: Sequence[ResponseRow], matches: RowMatches, edited_rows: Collection[ResponseRow]
) -> list[ClassifiedRow]:
    """Return the action for each of `rows`, in order.

    Parameters
    ----------
    rows : sequence of ResponseRow
        The source's rows, without those that were deleted earlier.
    matches : RowMatches
        Their matches to existing rows.
    edited_rows : collection of ResponseRow
        The rows that `match_unchanged_rows` did not match, so that any match comes from `match_edited_rows`.
    """
    comparisons = [matches.by_incoming_row.get(row) for row in rows]
    context = _SourceContext(
        policy=matches.policy,
        version_origins=matches.version_origins,
        later_wave_origins=matches.index.later_wave_origins,
        edited_rows=set(edited_rows),
        # Decided for the whole source, so that two waves are not merged in the rows where their labels are equal.
        is_other_occasion=any(map(_suggests_other_occasion, filter(None, comparisons))),
    )
    return [
        ClassifiedRow(row, _classify_row(comparison, context), comparison)
        for row, comparison in zip(rows, comparisons, strict=True)
    ]


def _suggests_other_occasion(comparison: RowComparison) -> bool:
    """Return whether a row that answers only new questions contradicts the row that it would join."""
    if not comparison.has_only_new_questions:
        return False
    if not comparison.has_consistent_labels:
        return True
    return not comparison.shared_texts and not comparison.has_consistent_meta


def _classify_row(comparison: RowComparison | None, context: _SourceContext) -> RowAction:
    if comparison is None:
        return RowAction.ADD_ROW
    if context.policy.keep_both:
        return RowAction.ADD_WAVE if _is_new_wave(comparison, context) else RowAction.UPDATE_ROW
    if context.policy.replace:
        return RowAction.ADD_WAVE if _is_late_response(comparison, context) else RowAction.UPDATE_ROW
    if comparison.changed_answers:
        return RowAction.REJECT_REUSED_ID if comparison.has_same_id else RowAction.REJECT_EDITED_TEXT
    if comparison.has_only_new_questions and context.is_other_occasion:
        return RowAction.REJECT_OTHER_OCCASION
    return RowAction.UPDATE_ROW


def _is_new_wave(comparison: RowComparison, context: _SourceContext) -> bool:
    """Return whether, under `keep_both`, a matched row is another occasion."""
    # A row of `edited_rows` need not differ in its text, since a later wave may repeat a short answer exactly.
    if comparison.changed_answers or comparison.incoming in context.edited_rows:
        return True
    if not comparison.has_only_new_questions:
        return False
    extends_later_wave = bool(comparison.shared_texts) and comparison.existing.origin in context.later_wave_origins
    return context.is_other_occasion or not extends_later_wave


def _is_late_response(comparison: RowComparison, context: _SourceContext) -> bool:
    """Return whether, under `replace`, a row is new in a later wave's table and must not replace the first wave."""
    origins = context.version_origins
    is_later_wave_table = bool(origins) and origins[0] in context.later_wave_origins
    return (
        is_later_wave_table
        and bool(comparison.changed_answers)
        and comparison.existing.origin not in origins
        and not comparison.has_similar_text
    )


def select_comparisons(classified_rows: Sequence[ClassifiedRow], action: RowAction) -> list[RowComparison]:
    """Return the comparisons of the matched rows that have `action`."""
    return [row.comparison for row in classified_rows if row.action is action and row.comparison]


def check_conflicts(classified_rows: Sequence[ClassifiedRow], matches: RowMatches) -> None:
    """Raise `ConflictError`, naming the options that resolve it, if a source cannot be applied unambiguously."""
    if matches.duplicates:
        raise ConflictError(_describe_duplicates(matches.duplicates))
    reused_ids = select_comparisons(classified_rows, RowAction.REJECT_REUSED_ID)
    edits = select_comparisons(classified_rows, RowAction.REJECT_EDITED_TEXT)
    if reused_ids:
        row_ids = [comparison.incoming.base_id for comparison in reused_ids]
        raise ConflictError(
            f"{pluralize_count(len(row_ids), 'id')} already in use with another text: {format_list(row_ids)}. "
            f"{_describe_policy_options()}"
        )
    if edits:
        examples = [f"row {edit.incoming.position} (stored as {edit.changed_answers[0].doc_id})" for edit in edits]
        raise ConflictError(
            f"{pluralize_count(len(edits), 'row')} may be another version of a stored text: {format_list(examples)}. "
            f"{_describe_policy_options()}"
        )
    if matches.ambiguous_rows and not matches.policy.keep_both:
        raise ConflictError(_describe_ambiguous_waves(matches.ambiguous_rows))
    if other_occasions := select_comparisons(classified_rows, RowAction.REJECT_OTHER_OCCASION):
        raise ConflictError(_describe_other_occasions(other_occasions))


def _describe_policy_options() -> str:
    return (
        f"Give {format_option('keep_both', True)} to store both texts for the same author, as for a study's second "
        f"wave, or {format_option('replace', True)} to keep only the newer."
    )


def _describe_duplicates(duplicates: Sequence[RowComparison]) -> str:
    examples = [f"{duplicate.incoming.base_id} as {duplicate.existing.row_id}" for duplicate in duplicates]
    return (
        f"{pluralize_count(len(examples), 'row')} already stored under other ids: {format_list(examples, 3)}. Give "
        f"{format_option('replace', True)} if they are the same rows, which then take the new ids, or "
        f"{format_option('keep_both', True)} to store them again."
    )


def _describe_ambiguous_waves(rows: Sequence[ResponseRow]) -> str:
    return (
        f"{pluralize_count(len(rows), 'id')} with several waves stored: {format_list([row.base_id for row in rows])}. "
        'To select a wave, give its whole file, or use the doc_id that `hp sql "from answers"` lists. '
        f"{format_option('keep_both', True)} stores another wave."
    )


def _describe_other_occasions(comparisons: Sequence[RowComparison]) -> str:
    questions = dict.fromkeys(answer.question for comparison in comparisons for answer in comparison.incoming.answers)
    row_ids = [comparison.existing.row_id for comparison in comparisons if not comparison.is_consistent]
    return (
        f"{format_list(questions)} would join stored rows that have other labels or columns: {format_list(row_ids)}. "
        f"Give {format_option('keep_both', True)} if it is another wave, or {format_option('replace', True)} if those "
        "values have been corrected."
    )

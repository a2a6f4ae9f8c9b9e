"""Match the incoming rows that are existing rows with an edited text, or with an answer to another question."""

from collections import Counter
from collections.abc import Sequence

from hyperpersona_dgl.sync.matches import MAX_CANDIDATES, MIN_ROWS_FOR_PATTERN, RowMatches
from hyperpersona_dgl.sync.responses import ResponseRow, is_distinctive
from hyperpersona_dgl.sync.row_comparison import RowComparison

_MAX_PAIRWISE_COMPARISONS = 20_000  # above this, a new row is compared only with the missing row at its position


def match_edited_rows(matches: RowMatches, rows: Sequence[ResponseRow]) -> None:
    """Add to `matches` those of the unmatched `rows` that are versions of existing rows."""
    if not matches.index.rows:
        return
    _match_by_id(matches, rows)
    unmatched_rows = matches.select_unmatched(rows)
    if unmatched_rows:
        _match_by_content(matches, unmatched_rows)
        _match_by_position(matches, matches.select_unmatched(unmatched_rows))


def _match_by_id(matches: RowMatches, rows: Sequence[ResponseRow]) -> None:
    """Match each row to an existing row with its id. If there are several waves, choose the most similar."""
    waves_by_row = [matches.compare_by_id(row) or _compare_with_only_row_of_person(matches, row) for row in rows]
    matches.index.fetch_full_texts(wave.existing for waves in waves_by_row if len(waves) > 1 for wave in waves)

    def rank_wave(wave: RowComparison) -> tuple[bool, ...]:
        return wave.has_consistent_meta, wave.existing.origin in matches.version_origins, wave.has_similar_text

    for waves in waves_by_row:
        available_waves = [wave for wave in waves if matches.is_available(wave.existing)]
        if len(available_waves) > 1:
            available_waves.sort(key=rank_wave, reverse=True)
            if rank_wave(available_waves[0]) == rank_wave(available_waves[1]):
                matches.ambiguous_rows.append(available_waves[0].incoming)
        if available_waves:
            matches.add(available_waves[0])


def _compare_with_only_row_of_person(matches: RowMatches, incoming: ResponseRow) -> list[RowComparison]:
    """Compare `incoming` with its author's only existing row, for which an author id may stand under `replace`."""
    if not matches.policy.replace or not incoming.has_source_id or incoming.has_row_specific_id:
        return []
    person_rows = set(matches.index.rows_by_person.get(incoming.person_key, ()))
    if len(person_rows) != 1:
        return []
    return [matches.compare(incoming, row) for row in person_rows if matches.is_available(row)]


def _match_by_content(matches: RowMatches, rows: Sequence[ResponseRow]) -> None:
    """Match rows without usable ids. An edited row is one that a table has gained while losing a similar one."""
    missing_rows = _find_missing_rows(matches)
    comparisons = _compare_with_edit_candidates(matches, rows, missing_rows)
    matches.index.fetch_full_texts(comparison.existing for comparison in comparisons)
    is_only_change = len(rows) == len(missing_rows) == 1
    edits = [
        comparison
        for comparison in comparisons
        if _is_edit(comparison, is_missing=comparison.existing in missing_rows, is_only_change=is_only_change)
    ]
    for comparison in sorted(edits, key=_rank_edit, reverse=True):
        if comparison.incoming not in matches.by_incoming_row and matches.is_available(comparison.existing):
            matches.add(comparison)


def _find_missing_rows(matches: RowMatches) -> dict[ResponseRow, None]:
    """Return an ordered set of the rows that earlier versions of the source have and the source lacks."""
    missing_rows: dict[ResponseRow, None] = {}
    for origin in matches.version_origins:
        table_rows = matches.index.rows_by_origin[origin]
        unmatched_rows = [row for row in table_rows if matches.is_available(row)]
        is_excerpt = 2 * len(unmatched_rows) > len(table_rows)
        if not is_excerpt:
            missing_rows |= dict.fromkeys(unmatched_rows)
    return missing_rows


def _compare_with_edit_candidates(
    matches: RowMatches, rows: Sequence[ResponseRow], missing_rows: dict[ResponseRow, None]
) -> list[RowComparison]:
    """Return comparisons of `rows` with the existing rows of which they could be edits."""
    index = matches.index
    can_compare_all = len(rows) * len(missing_rows) <= _MAX_PAIRWISE_COMPARISONS
    missing_rows_by_position = {row.position: row for row in missing_rows}
    comparisons = []
    for incoming in rows:
        candidates: list[ResponseRow] = []
        if can_compare_all:
            candidates += missing_rows
        elif incoming.position in missing_rows_by_position:
            candidates.append(missing_rows_by_position[incoming.position])
        if incoming.person_key:
            person_rows = matches.select_candidates(index.rows_by_person.get(incoming.person_key, ()))
            candidates += [row for row in person_rows if row in missing_rows]
        for answer in incoming.answers:
            if is_distinctive(answer.text):
                candidates += index.find_by_text_prefix(answer)[-MAX_CANDIDATES:]
        comparisons += [
            matches.compare(incoming, row) for row in dict.fromkeys(candidates) if matches.is_available(row)
        ]
    return [
        comparison for comparison in comparisons if not comparison.has_conflicting_ids and comparison.changed_answers
    ]


def _is_edit(comparison: RowComparison, *, is_missing: bool, is_only_change: bool) -> bool:
    """Return whether the incoming row is an edit of the existing row.

    `is_missing` says that the existing row is missing from this version of its table, and `is_only_change` that the
    table has lost exactly one row and gained exactly one.
    """
    if not is_missing:
        return comparison.is_consistent and comparison.has_similar_text
    is_identified = (
        comparison.has_same_person
        or comparison.has_same_position
        or comparison.is_identified_by_cells
        or (is_only_change and comparison.has_consistent_labels)
    )
    if is_identified and comparison.has_consistent_meta:
        return True
    return comparison.shares_distinctive_text or comparison.has_similar_text


def _rank_edit(comparison: RowComparison) -> tuple[bool, ...]:
    """Return a sort key that is higher for a more likely edit, with the strongest evidence first."""
    return (
        comparison.has_similar_text,
        bool(comparison.shared_texts),
        comparison.has_same_person,
        comparison.is_consistent,
        comparison.has_same_position,
    )


def _match_by_position(matches: RowMatches, rows: Sequence[ResponseRow]) -> None:
    """Match a table that was edited throughout, as by a spelling checker: it keeps its order, but few exact texts."""
    index = matches.index
    comparisons = []
    for incoming in rows:
        candidates = dict.fromkeys(index.rows_by_position.get(incoming.position, [])[-MAX_CANDIDATES:])
        for existing in filter(matches.is_available, candidates):
            comparison = matches.compare(incoming, existing)
            if not comparison.has_conflicting_ids and comparison.is_consistent:
                comparisons.append(comparison)
    index.fetch_full_texts(comparison.existing for comparison in comparisons)
    edits = [comparison for comparison in comparisons if comparison.has_similar_text]

    match_counts = Counter(comparison.existing.origin for comparison in (*edits, *matches.by_incoming_row.values()))
    for comparison in edits:
        origin = comparison.existing.origin
        smaller_row_count = min(len(index.rows_by_origin[origin]), len(matches.incoming_rows))
        is_pattern = match_counts[origin] >= MIN_ROWS_FOR_PATTERN and 2 * match_counts[origin] > smaller_row_count
        if is_pattern and comparison.incoming not in matches.by_incoming_row:
            matches.add(comparison)

"""Match the incoming rows whose texts are already stored. `docs/updating.md` states these rules for users.

A short answer such as "fine" is weak evidence, so matches are provisional until the source as a whole has been
compared with each existing table. Every step takes time linear in the number of incoming rows.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import islice

from hyperpersona_dgl.corpus.document_ids import hash_normalized_text
from hyperpersona_dgl.sync.matches import MAX_CANDIDATES, MIN_ROWS_FOR_PATTERN, RowMatches
from hyperpersona_dgl.sync.responses import ResponseRow
from hyperpersona_dgl.sync.row_comparison import ConflictPolicy, RowComparison
from hyperpersona_dgl.sync.row_index import RowIndex, make_fingerprint

_MAX_ORIGINS_PER_TEXT = 2  # only the tables that share most texts with the source supply candidates for a text
_MIN_SHARED_FRACTION = 0.8  # of an existing table's rows, where short answers are the only evidence
_MAX_MANUALLY_EDITED_FRACTION = 0.02  # of a table's rows, which its owner may have corrected or removed


def match_unchanged_rows(
    rows: list[ResponseRow], addressed_rows: Mapping[ResponseRow, ResponseRow], index: RowIndex, policy: ConflictPolicy
) -> RowMatches:
    """Match each of a source's rows to the existing row that has its texts, if there is one.

    Parameters
    ----------
    rows : list of ResponseRow
        All rows of the source.
    addressed_rows : mapping
        For each incoming row that names its documents by the store's own ids, the existing row with those documents.
    index : RowIndex
        The existing rows.
    policy : ConflictPolicy
        The caller's options.
    """
    matches = RowMatches(rows, index, policy)
    if not index.rows:
        return matches
    for incoming, existing in addressed_rows.items():
        matches.add(_choose_addressed_wave(matches, incoming, existing))
    shared_text_counts = _count_shared_texts(rows, index)
    # Consistent rows are matched first, so that a doubtful match cannot take another row's counterpart.
    for is_strict in (True, False):
        for incoming in matches.select_unmatched(rows):
            comparison = _find_best_match(matches, incoming, shared_text_counts, is_strict=is_strict)
            if comparison:
                matches.add(comparison)
    _detect_table_versions(matches)
    for incoming, comparison in list(matches.by_incoming_row.items()):
        if incoming not in addressed_rows and not _is_confirmed_match(matches, comparison):
            matches.remove(comparison)
    return matches


def _choose_addressed_wave(matches: RowMatches, incoming: ResponseRow, existing: ResponseRow) -> RowComparison:
    """Return the comparison with `existing`, unless only another wave under that id has the incoming texts."""
    addressed_wave = matches.compare(incoming, existing)
    other_waves = [] if matches.policy.replace else matches.compare_by_id(incoming)
    return next((wave for wave in (addressed_wave, *other_waves) if wave.is_text_unchanged), addressed_wave)


def _list_text_hashes(row: ResponseRow, index: RowIndex) -> list[str]:
    """Return the normalized hashes of a row's answers, and of its `meta` cells that existing rows have as answers."""
    text_hashes = [answer.normalized_text_hash for answer in row.answers]
    other_questions = index.questions - {answer.question for answer in row.answers}
    if other_questions:
        cells = [cell for column, cell in row.answers[0].meta.items() if cell and column in other_questions]
        text_hashes += map(hash_normalized_text, cells)
    return text_hashes


def _list_recent_origins(text_hash: str, index: RowIndex) -> list[str]:
    """Return the origins of the most recently indexed tables that contain a text."""
    return list(islice(reversed(index.rows_by_text.get(text_hash, {})), MAX_CANDIDATES))


def _count_shared_texts(rows: Sequence[ResponseRow], index: RowIndex) -> Counter[str]:
    """Return, for each origin, how many texts its table shares with `rows`."""
    incoming_counts = Counter(text_hash for row in rows for text_hash in _list_text_hashes(row, index))
    shared_text_counts: Counter[str] = Counter()
    for text_hash, incoming_count in incoming_counts.items():
        for origin in _list_recent_origins(text_hash, index):
            shared_text_counts[origin] += min(incoming_count, len(index.rows_by_text[text_hash][origin]))
    return shared_text_counts


def _find_best_match(
    matches: RowMatches, incoming: ResponseRow, shared_text_counts: Counter[str], *, is_strict: bool
) -> RowComparison | None:
    """Return the best comparison with an unmatched row that has the same texts, found by id or else by text."""
    rank = partial(_rank_match, shared_text_counts=shared_text_counts)
    waves = matches.compare_by_id(incoming)
    comparisons = [wave for wave in waves if wave.is_text_unchanged]
    if comparisons and all(_is_sibling_of_edited_wave(comparison, waves) for comparison in comparisons):
        return None
    is_id_decisive = any(not incoming.has_source_id or not comparison.has_other_author for comparison in comparisons)
    if not is_id_decisive:
        for existing in _find_candidates_by_text(matches, incoming, shared_text_counts):
            comparison = matches.compare(incoming, existing)
            if _is_plausible_match(comparison, is_strict=is_strict):
                comparisons.append(comparison)
    return max(comparisons, key=rank, default=None)


def _is_sibling_of_edited_wave(comparison: RowComparison, waves: Sequence[RowComparison]) -> bool:
    """Return whether the existing row only has, in its `meta`, the answer that the source edits in another wave.

    That happens when waves lie side by side in one file. Joining this row would leave the earlier text stored.
    """
    meta = comparison.existing.answers[0].meta
    return comparison.has_only_new_questions and any(
        hash_normalized_text(meta.get(answer.question or "", "")) == answer.normalized_text_hash
        for wave in waves
        for answer in wave.changed_answers
    )


def _find_candidates_by_text(
    matches: RowMatches, incoming: ResponseRow, shared_text_counts: Counter[str]
) -> list[ResponseRow]:
    """Return a bounded number of unmatched rows that share a text with `incoming`, most specific index first."""
    index = matches.index
    text_hashes = _list_text_hashes(incoming, index)
    candidates = []
    if person_key := incoming.person_key:
        for text_hash in text_hashes:
            candidates += matches.select_candidates(index.rows_by_person_and_text.get((person_key, text_hash), ()))
    for answer in incoming.answers:
        candidates += matches.select_candidates(index.rows_by_fingerprint.get(make_fingerprint(answer), ()))
    for text_hash in text_hashes:
        origins = sorted(_list_recent_origins(text_hash, index), key=shared_text_counts.__getitem__)
        for origin in origins[-_MAX_ORIGINS_PER_TEXT:]:
            candidates += matches.select_candidates(index.rows_by_text[text_hash][origin])
    return list(dict.fromkeys(candidates))


def _is_plausible_match(comparison: RowComparison, *, is_strict: bool) -> bool:
    """Return whether two rows have the same texts, with enough other evidence to outweigh conflicting ids."""
    if is_strict and (not comparison.is_consistent or comparison.has_conflicting_ids):
        return False
    if not comparison.is_text_unchanged:
        return False
    if not comparison.has_conflicting_ids or comparison.has_id_in_meta:
        return True
    return comparison.is_consistent and (comparison.shares_distinctive_text or comparison.is_identified_by_cells)


def _rank_match(comparison: RowComparison, shared_text_counts: Counter[str]) -> tuple[int, ...]:
    """Return a sort key that is higher for a better match, with the strongest evidence first."""
    return (
        not comparison.has_other_author,
        comparison.has_same_id or comparison.has_same_person,
        comparison.has_consistent_meta,
        not comparison.has_only_new_questions,
        shared_text_counts[comparison.existing.origin],
        comparison.has_consistent_labels,
        comparison.has_same_position,
    )


def _detect_table_versions(matches: RowMatches) -> None:
    """Set `version_origins` and `duplicates` from the provisional matches."""
    comparisons_by_origin: dict[str, list[RowComparison]] = defaultdict(list)
    under_other_ids = []
    for comparison in matches.by_incoming_row.values():
        if comparison.is_under_unrelated_id:
            under_other_ids.append(comparison)
        elif not comparison.changed_answers:
            comparisons_by_origin[comparison.existing.origin].append(comparison)

    ranked_origins = sorted(comparisons_by_origin, key=lambda origin: (-len(comparisons_by_origin[origin]), origin))
    origins = [origin for origin in ranked_origins if _is_table_version(matches, origin, comparisons_by_origin[origin])]
    source_origin = matches.incoming_rows[0].origin
    if source_origin in matches.index.rows_by_origin:
        origins = list(dict.fromkeys([source_origin, *origins]))

    duplicates = [comparison for comparison in under_other_ids if comparison.existing.origin not in origins]
    min_duplicate_count = max(MIN_ROWS_FOR_PATTERN, len(matches.incoming_rows) / 2)
    if len(duplicates) >= min_duplicate_count and not matches.policy.keep_both:
        origins += dict.fromkeys(comparison.existing.origin for comparison in duplicates)
        if not matches.policy.replace:
            matches.duplicates = duplicates
    matches.version_origins = origins


def _is_table_version(matches: RowMatches, origin: str, comparisons: Sequence[RowComparison]) -> bool:
    """Return whether the source is a version of the table `origin`, given its provisional matches with that table.

    It is if most rows of the smaller table are certainly in both, or nearly all existing rows are plausibly in both.
    """
    keep_both = matches.policy.keep_both
    incoming_count = len(matches.incoming_rows)
    existing_count = len(matches.index.rows_by_origin[origin])
    can_be_another_wave = keep_both and len(matches.by_incoming_row) < incoming_count
    is_position_evidence = existing_count >= MIN_ROWS_FOR_PATTERN and not can_be_another_wave
    person_text_counts = Counter(_make_person_text_key(comparison.incoming) for comparison in comparisons)

    certain_count = 0
    plausible_count = 0
    improbable_count = 0  # the plausible matches that chance would seldom produce
    for comparison in comparisons:
        is_text_unique = person_text_counts[_make_person_text_key(comparison.incoming)] == 1
        if _is_certain_match(comparison, is_text_unique=is_text_unique, keep_both=keep_both):
            certain_count += 1
        if comparison.is_consistent or (is_position_evidence and comparison.has_same_position):
            plausible_count += 1
            if is_text_unique or comparison.has_same_position:
                improbable_count += 1

    if 2 * certain_count > min(existing_count, incoming_count):
        return True
    # Two large samples of one-word answers share most of their most frequent words by chance, but hardly all.
    is_nearly_complete = existing_count - plausible_count <= max(1, _MAX_MANUALLY_EDITED_FRACTION * existing_count)
    is_beyond_chance = 2 * improbable_count >= existing_count or is_nearly_complete
    return plausible_count >= _MIN_SHARED_FRACTION * existing_count and is_beyond_chance


def _make_person_text_key(row: ResponseRow) -> tuple[str | None, str]:
    return row.person_key, row.answers[0].normalized_text_hash


def _is_certain_match(comparison: RowComparison, *, is_text_unique: bool, keep_both: bool) -> bool:
    """Return whether two rows with the same texts are one row, regardless of the rest of their tables."""
    is_identified = (
        comparison.has_same_id
        or comparison.has_id_in_meta
        or (comparison.has_same_person and is_text_unique)
        or (comparison.has_same_position and comparison.is_consistent)
    )
    is_consistent = comparison.is_consistent if keep_both else comparison.has_consistent_meta
    return (is_identified and is_consistent) or comparison.shares_distinctive_text or comparison.is_identified_by_cells


def _is_confirmed_match(matches: RowMatches, comparison: RowComparison) -> bool:
    """Return whether a provisional match stands, now that the source's table versions are known."""
    keep_both = matches.policy.keep_both
    is_from_version = comparison.existing.origin in matches.version_origins
    if comparison.is_under_unrelated_id:
        # If the incoming id is itself stored, with another text, that row is the more likely counterpart.
        is_id_in_use = comparison.incoming.base_id in matches.index.row_ids and not comparison.has_same_person
        return is_from_version and not is_id_in_use
    if is_from_version or (comparison.has_same_id and not keep_both):
        return True
    can_labels_differ = comparison.has_same_person and not keep_both
    is_consistent = comparison.has_consistent_meta if can_labels_differ else comparison.is_consistent
    return comparison.shares_distinctive_text and is_consistent and not comparison.has_conflicting_ids

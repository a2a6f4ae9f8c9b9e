"""Drop withdrawn participants and deleted texts from the sources of an ingest."""

from collections.abc import Sequence

from hyperpersona_dgl.core.digests import normalize_id
from hyperpersona_dgl.sync.matches import RowMatches
from hyperpersona_dgl.sync.responses import Answer, ResponseRow
from hyperpersona_dgl.sync.row_comparison import AnswerPair, ConflictPolicy, RowComparison
from hyperpersona_dgl.sync.tombstones import TombstoneSet

_READMIT_ALL = "all"


class DeletionFilter:
    """Removes from incoming rows whatever has a tombstone, unless the policy readmits it.

    Attributes
    ----------
    excluded_ids : list of str
        For each excluded text, the author or document id that readmits it.
    unmatched_readmit_ids : set of str
        The normalized ids in `policy.readmit` that no row has had so far.
    """

    def __init__(self, tombstones: TombstoneSet, policy: ConflictPolicy) -> None:
        self._tombstones = tombstones
        self._policy = policy
        self._readmit_ids = set(map(normalize_id, policy.readmit))
        self._answers_to_renew: list[tuple[ResponseRow, Answer]] = []  # each with the existing row that it matched
        self.excluded_ids: list[str] = []
        self.unmatched_readmit_ids = self._readmit_ids - {_READMIT_ALL}

    def filter_rows(self, matches: RowMatches) -> list[ResponseRow]:
        """Remove the deleted answers from a source's rows in place, and return the rows that have answers left."""
        rows = matches.incoming_rows
        if not self._tombstones and not self._readmit_ids:
            return rows
        origins = [rows[0].origin, *matches.version_origins]
        self._tombstones.reset_match_counts()

        # A short answer's tombstone matches once, so the row that it was most likely deleted from must come first.
        def rank_row(row: ResponseRow) -> tuple[int, bool]:
            return -self._tombstones.count_deleted_texts(row, origins), row not in matches.by_incoming_row

        # A stored person has not withdrawn, whatever their new or corrected text resembles.
        stored_people = matches.index.rows_by_person.keys() - {None}
        new_rows = [row for row in matches.select_unmatched(rows) if row.person_key not in stored_people]
        withdrawn_texts = self._tombstones.match_withdrawn_texts(new_rows)
        for row in sorted(rows, key=rank_row):
            row_ids = self._list_row_ids(row) if self._readmit_ids else set()
            self.unmatched_readmit_ids -= row_ids
            readmit = not self._readmit_ids.isdisjoint({*row_ids, _READMIT_ALL})
            if readmit:
                self._tombstones.readmit_digests(withdrawn_texts.get_digests(row))
            has_withdrawn_text = not readmit and withdrawn_texts.is_withdrawn(row, ignore_ids=row.person_key is None)
            if self._match_withdrawal(row, matches, origins, readmit=readmit) or has_withdrawn_text:
                self.excluded_ids += [row.author_id] * len(row.answers)
                row.answers = []
            elif row in matches.by_incoming_row:
                self._filter_matched_row(matches.by_incoming_row[row], readmit=readmit)
            else:
                self._filter_unmatched_row(row, origins, readmit=readmit)
        return [row for row in rows if row.answers]

    def renew_tombstones(self) -> None:
        """Keep excluding the answers dropped from matched rows, whose ids or authors may have changed since."""
        for existing_row, answer in self._answers_to_renew:
            self._tombstones.renew_answer_tombstones(existing_row, answer)
        self._answers_to_renew = []

    def _list_row_ids(self, row: ResponseRow) -> set[str]:
        """Return the normalized ids that readmit `row`: those of its author, itself and its answers, in both forms."""
        identifiers = (row.author_id, row.base_id, *(answer.doc_id for answer in row.answers))
        list_forms = self._tombstones.id_forms.list_forms
        return {normalize_id(form) for identifier in identifiers for form in list_forms(identifier)}

    def _should_ignore_ids(self, row: ResponseRow) -> bool:
        """Return whether the row's id is no evidence that it differs from a deleted row with the same texts."""
        return self._policy.replace or not row.has_source_id

    def _match_withdrawal(
        self, row: ResponseRow, matches: RowMatches, origins: Sequence[str], *, readmit: bool
    ) -> bool:
        """Return whether `row` belongs to a withdrawn author."""
        is_matched = row in matches.by_incoming_row
        is_id_in_use = is_matched or row.base_id in matches.index.row_ids
        if self._tombstones.match_withdrawn_id(row, is_id_in_use=is_id_in_use, readmit=readmit):
            return True
        return not is_matched and self._tombstones.match_withdrawn_answers(
            row, matches.index.questions, origins, ignore_ids=self._should_ignore_ids(row), readmit=readmit
        )

    def _filter_matched_row(self, comparison: RowComparison, *, readmit: bool) -> None:
        """Drop the answers that were deleted from the existing row."""
        existing_row = comparison.existing
        ignore_ids = self._should_ignore_ids(comparison.incoming)
        new_answers = [pair.incoming for pair in comparison.answer_pairs if pair.existing is None]
        for answer in new_answers:
            if self._tombstones.match_deleted_text(
                existing_row,
                answer,
                [existing_row.origin],
                is_same_occasion=True,
                ignore_ids=ignore_ids,
                readmit=readmit,
            ):
                self._exclude_answer(comparison.incoming, answer)
                comparison.answer_pairs.remove(AnswerPair(answer, None))
                self._answers_to_renew.append((existing_row, answer))

    def _filter_unmatched_row(self, row: ResponseRow, origins: Sequence[str], *, readmit: bool) -> None:
        """Drop the deleted answers of a row that matches no existing row."""
        ignore_ids = self._should_ignore_ids(row)
        is_same_occasion = not self._policy.keep_both  # under `keep_both`, the id may be that of an earlier wave
        for answer in list(row.answers):
            if self._tombstones.match_deleted_text(
                row, answer, origins, is_same_occasion=is_same_occasion, ignore_ids=ignore_ids, readmit=readmit
            ):
                self._exclude_answer(row, answer)

    def _exclude_answer(self, row: ResponseRow, answer: Answer) -> None:
        self.excluded_ids.append(answer.doc_id)
        row.answers.remove(answer)

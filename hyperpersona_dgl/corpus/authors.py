"""Assign an author id to each row of a table, from its author columns or from its speakers."""

import re
from collections.abc import Collection, Sequence
from itertools import compress
from typing import NamedTuple

from hyperpersona_dgl.corpus.columns.author import find_author_columns, find_person_column
from hyperpersona_dgl.corpus.columns.covariates import find_retained_columns
from hyperpersona_dgl.corpus.columns.pii import PSEUDONYM_PREFIX, detect_pii_kind, has_full_names, match_pii_name
from hyperpersona_dgl.corpus.columns.pseudonyms import AuthorIdResolver, is_missing_author
from hyperpersona_dgl.corpus.transcripts.speaker_names import strip_name_suffix
from hyperpersona_dgl.corpus.transcripts.speakers import (
    SpeakerFilter,
    derive_interview_id,
    find_interview_column,
    group_speakers_by_interview,
)
from hyperpersona_dgl.exceptions import OptionError
from hyperpersona_dgl.options.reading import ReadOptions
from hyperpersona_dgl.readers.column_names import normalize_name, rank_person_column
from hyperpersona_dgl.readers.table import Table
from hyperpersona_dgl.utils.formatting import format_list
from hyperpersona_dgl.utils.messages import format_option

_DIGIT = re.compile(r"\d")


class RowAuthors(NamedTuple):
    """The columns that name a table's authors, and each row's author id, which is empty if they name no one."""

    columns: list[str]
    author_ids: list[str]


class AuthorAssigner:
    """Finds the authors of the rows of `table`, which is one of a command's `tables`."""

    def __init__(self, table: Table, tables: Sequence[Table], options: ReadOptions, resolver: AuthorIdResolver) -> None:
        self._table = table
        self._tables = tables
        self._options = options
        self._resolver = resolver

    def assign_row_authors(self, used_columns: Collection[str]) -> RowAuthors:
        """Return the authors of a table of texts. `used_columns` hold texts or labels."""
        other_tables = [table for table in self._tables if table is not self._table]
        columns = find_author_columns(self._table, self._options, used_columns, other_tables)
        author_ids = self.read_author_ids(columns) if columns else [""] * len(self._table.positions)
        return RowAuthors(columns, author_ids)

    def read_author_ids(self, columns: Sequence[str]) -> list[str]:
        """Return each row's author id from `columns`, which are one column or the parts of a name."""
        table = self._table
        is_pii = self._classify_pii(columns[0])
        names = table.get_stripped_cells(columns[0])
        if len(columns) > 1:
            rows = zip(*map(table.get_stripped_cells, columns), strict=True)
            names = [" ".join(cell for cell in row if not is_missing_author(cell)) for row in rows]
        distinct_names = [name for name in dict.fromkeys(names) if not is_missing_author(name)]
        # Beside full names, a single word is a first name, but a value with a digit is still a code.
        has_first_names = is_pii is None and has_full_names(distinct_names)
        author_ids = {
            name: self._resolver.resolve(name, is_pii=True if has_first_names and not _DIGIT.search(name) else is_pii)
            for name in distinct_names
        }
        changed_ids = {name: author_id for name, author_id in author_ids.items() if author_id != name}
        if any(author_id.startswith(PSEUDONYM_PREFIX) for author_id in changed_ids.values()):
            plain_ids = [author_id for author_id in author_ids.values() if not author_id.startswith(PSEUDONYM_PREFIX)]
            exception = f", except for {format_list(plain_ids)}, stored as written" if plain_ids else ""
            table.add_note(
                f"left out {format_list(columns)}, which may identify people; its salted digest is the author"
                f"{exception}."
            )
        elif changed_ids:
            examples = [f"{name} is {author_id}" for name, author_id in changed_ids.items()]
            table.add_note(f"ids that differ only in spelling are one person: {format_list(examples)}.")
        return [author_ids.get(name, "") for name in names]

    def is_stored_verbatim(self, column: str) -> bool:
        """Return whether `column` is exempt from pseudonyms, because it holds file names or `keep_column` names it."""
        return self._table.position_unit == "file" or column in find_retained_columns(self._table, self._options)

    def _classify_pii(self, column: str) -> bool | None:
        """Return whether an author column needs pseudonyms, or None if each cell must be judged separately."""
        if self.is_stored_verbatim(column):
            return False
        # A username is itself the id by which a site's exports identify a person.
        if normalize_name(column) == "username" or not detect_pii_kind(self._table, column):
            return None
        return True if match_pii_name(column) or rank_person_column(column) is None else None

    def assign_turn_authors(self, speaker_column: str, used_columns: Collection[str]) -> RowAuthors:
        """Drop the turns of unselected speakers from a table with one turn in each row, and return the authors."""
        table = self._table
        excluded_columns = {*used_columns, speaker_column}
        person_column = self._find_interviewee_column(speaker_column, excluded_columns)
        interview_column = find_interview_column(table, {*excluded_columns, person_column or ""})
        group_column = person_column or interview_column
        group_ids = self._read_group_ids(group_column)
        speakers = [strip_name_suffix(speaker.strip()) for speaker in table.get_labeled_cells(speaker_column)]
        # The interview column shows who speaks together, even where each speaker has a person id of their own.
        interview_ids = table.get_stripped_cells(interview_column) if interview_column else group_ids
        interviews = list(group_speakers_by_interview(interview_ids, speakers).values())
        speaker_filter = SpeakerFilter(table, self._options, interviews)

        keep_mask = [speaker_filter.includes_speaker(speaker) for speaker in speakers]
        if not any(keep_mask):
            speaker_names = format_list(dict.fromkeys(speakers))
            raise OptionError(
                f"{table.name}: {format_option('speaker')} leaves none of its speakers ({speaker_names})."
            )
        table.filter_rows(keep_mask, "of other speakers")
        group_ids = list(compress(group_ids, keep_mask))
        speakers = list(compress(speakers, keep_mask))

        if self.is_stored_verbatim(speaker_column):
            stored_names = {
                speaker: self._resolver.resolve(speaker, is_pii=False) for speaker in dict.fromkeys(speakers)
            }
        else:
            stored_names = {
                speaker: self.resolve_speaker_name(speaker_filter, speaker) for speaker in dict.fromkeys(speakers)
            }
        table.columns[speaker_column] = [stored_names[speaker] for speaker in speakers]

        speakers_by_group = group_speakers_by_interview(group_ids, speakers)
        turns = list(zip(group_ids, speakers, strict=True))
        author_ids = {
            (group_id, speaker): self.resolve_speaker_author(
                speaker_filter,
                speaker,
                group_id,
                is_group_a_person=bool(person_column),
                is_only_speaker=len(speakers_by_group.get(group_id, ())) < 2,
            )
            for group_id, speaker in dict.fromkeys(turns)
        }
        # Where the speakers are people, the interview is only a covariate.
        has_people = any(author_id == stored_names[speaker] for (_, speaker), author_id in author_ids.items())
        author_column = group_column if group_column and (person_column or not has_people) else speaker_column
        return RowAuthors([author_column], [author_ids[turn] for turn in turns])

    def resolve_speaker_name(self, speaker_filter: SpeakerFilter, speaker: str) -> str:
        """Return the form in which `speaker` is stored: a pseudonym for a display name, and otherwise the tag."""
        return self._resolver.resolve(speaker, is_pii=speaker_filter.needs_pseudonym(speaker))

    def _find_interviewee_column(self, speaker_column: str, excluded_columns: Collection[str]) -> str | None:
        """Return the column that names the person of each turn's interview, if there is one."""
        if self._options.author_column:
            column = self._table.require_column(self._options.author_column, format_option("author_column"))
            if column != speaker_column:
                return column
        return find_person_column(self._table, excluded_columns)

    def _read_group_ids(self, group_column: str | None) -> list[str]:
        """Return the id of each turn's person or interview. Without a column, the whole table is one interview."""
        if group_column:
            return self.read_author_ids([group_column])
        interview_id = derive_interview_id(self._table, self._tables)
        self._table.add_note("no column says which interview a turn is from, so the whole table is taken as one.")
        return [interview_id] * len(self._table.positions)

    def resolve_speaker_author(
        self,
        speaker_filter: SpeakerFilter,
        speaker: str,
        group_id: str,
        *,
        is_group_a_person: bool,
        is_only_speaker: bool,
    ) -> str:
        """Return the author id of one speaker in an interview.

        A personal name is the same author in every interview. A role, such as `Client`, belongs to its interview.

        Parameters
        ----------
        speaker_filter : SpeakerFilter
            The selection of speakers in this table.
        speaker : str
            The speaker's tag.
        group_id : str
            The id of the interview or of its person. It may be empty.
        is_group_a_person : bool
            Whether `group_id` comes from a column that names a person.
        is_only_speaker : bool
            Whether no other speaker of this interview is selected.
        """
        if is_group_a_person and is_only_speaker:
            return group_id
        if speaker_filter.is_person_name(speaker, is_only_speaker):
            return self.resolve_speaker_name(speaker_filter, speaker)
        if is_only_speaker or not group_id:
            return group_id
        return self._resolver.resolve(f"{group_id}:{speaker}", is_pii=speaker_filter.needs_pseudonym(speaker))

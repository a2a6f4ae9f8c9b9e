"""Select the speakers to keep from transcripts in cells, and from tables that have one row per turn."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from hyperpersona_dgl.corpus.columns.pii import is_full_name
from hyperpersona_dgl.corpus.transcripts.speaker_names import is_display_name, is_role, strip_name_suffix
from hyperpersona_dgl.corpus.transcripts.turns import split_turns
from hyperpersona_dgl.exceptions import InputError, OptionError
from hyperpersona_dgl.options.reading import ReadOptions
from hyperpersona_dgl.readers.captions import SPEAKER_SEPARATOR, Captions
from hyperpersona_dgl.readers.cell_types import infer_column_type, is_contact, is_contiguous, sample_cells
from hyperpersona_dgl.readers.column_names import ROLE_PATTERN, is_design_column, normalize_name, split_column_name
from hyperpersona_dgl.readers.json_records import OUTER_RECORD_COLUMN
from hyperpersona_dgl.readers.table import Table
from hyperpersona_dgl.utils.formatting import format_list, pluralize_count, quote_value
from hyperpersona_dgl.utils.messages import format_option

_SPEAKER_COLUMN_NAMES = ("speaker", "speakerrole", "speakerlabel", "speakername", "sprecher", "voice", "interlocutor")
# A column with one of these names is the speaker only if its cells are roles.
_SENDER_COLUMN_NAMES = ("role", "who", "from", "sender", "speakerid")  # or if the `speaker` option is "all"
_AMBIGUOUS_COLUMN_NAMES = (*_SENDER_COLUMN_NAMES, "author", "participant", "person", "user")
_INTERVIEWER_ROLE = re.compile(
    r"th[eé]rap|counsel|interview(er|erin)$|moderat|facilit|assistant|agent|clinician|helper|supporter", re.IGNORECASE
)
_INTERVIEW_WORD = re.compile(
    r"interview|conversation|conv|dialog(ue)?|transcript|session|call|meeting|file(name)?|chat|dyad"
)
_EXCLUSION_PREFIX = "not "
_MIN_TRANSCRIPT_FRACTION = 0.2  # of a column's texts; fewer are quotations in ordinary writing
_DETECTION_LENGTH = 20_000  # characters of each text that detection reads, which bounds its cost
_MAX_ROLES = 4  # a column with more distinct values holds people


class SpeakerFilter:
    """The `speaker` option, checked against the speakers of one table.

    Parameters
    ----------
    table : Table
        The source. It gets notes on the speakers that are excluded or absent.
    options : ReadOptions
        Supplies `speaker`, whose items are names, "not NAME" or "all".
    interviews : sequence of collection of str
        The speakers of each interview.

    Raises
    ------
    InputError
        If an interview has several speakers and `speaker` is not set.
    OptionError
        If none of the requested speakers occurs, or there is no speaker at all.
    """

    def __init__(self, table: Table, options: ReadOptions, interviews: Sequence[Collection[str]]) -> None:
        names = [name for name in options.speaker if name.lower() != "all"]
        self._includes_all = len(names) < len(options.speaker)
        self._included: set[str] = set()
        self._excluded: set[str] = set()
        for name in names:
            if name.lower().startswith(_EXCLUSION_PREFIX):
                self._excluded.add(_normalize_option_item(name))
            else:
                self._included.add(_normalize_speaker(name))
        speaker_sets = [set(map(_normalize_speaker, speakers)) for speakers in interviews if speakers]
        self._in_every_interview = set.intersection(*speaker_sets) if len(speaker_sets) > 1 else set()

        all_speakers = list(dict.fromkeys(speaker for speakers in interviews for speaker in speakers))
        if not options.speaker and any(len(speakers) > 1 for speakers in interviews):
            raise _make_several_speakers_error(table, all_speakers)
        if options.speaker and not all_speakers:
            raise OptionError(
                f"{table.name} has no speakers for {format_option('speaker', options.speaker[0])}: no tags such as "
                f'"Client:", and no column named speaker. Omit {format_option("speaker")} to read it as written.'
            )
        self._check_requested_names(table, names, all_speakers)
        self._add_exclusion_note(table, all_speakers)

    def includes_speaker(self, speaker: str) -> bool:
        """Return whether the text of `speaker` is kept."""
        name = _normalize_speaker(speaker)
        if name in self._excluded:
            return False
        return self._includes_all or not self._included or name in self._included

    def is_person_name(self, speaker: str, is_only_speaker: bool) -> bool:
        """Return whether `speaker` is the same person in every interview, and not specific to one.

        `is_only_speaker` means that no other speaker of the interview is kept. A single word may then be an
        unrecognized role, or a first name that two people share.
        """
        if not speaker or is_role(speaker):
            return False
        if is_full_name(speaker) or is_contact(speaker):
            return True
        if _normalize_speaker(speaker) in self._in_every_interview:
            return False
        return not is_only_speaker or any(map(str.isdigit, speaker))

    def needs_pseudonym(self, speaker: str) -> bool:
        """Return whether `speaker` could identify a person. A lowercase word in every interview is a role."""
        is_shared_role = speaker.isalpha() and speaker.islower() and speaker in self._in_every_interview
        return is_display_name(speaker) and not is_shared_role

    def _check_requested_names(self, table: Table, names: list[str], speakers: list[str]) -> None:
        """Raise an `OptionError` if no included name is in `speakers`, and otherwise note the absent names."""
        absent_names = (self._included | self._excluded) - set(map(_normalize_speaker, speakers))
        if self._included and self._included <= absent_names:
            raise OptionError(
                f"{table.name} has no speaker {quote_value(names[0])}. Its speakers: {format_list(speakers, 30)}."
            )
        if absent_names:
            absent_items = [name for name in names if _normalize_option_item(name) in absent_names]
            table.add_note(f"no speaker matches {format_list(absent_items)}.")

    def _add_exclusion_note(self, table: Table, speakers: list[str]) -> None:
        excluded_speakers = [speaker for speaker in speakers if not self.includes_speaker(speaker)]
        if excluded_speakers:
            included_speakers = [speaker for speaker in speakers if self.includes_speaker(speaker)]
            table.add_note(f"kept {format_list(included_speakers)}; left out {format_list(excluded_speakers, 30)}.")


class SplitTranscripts(NamedTuple):
    """The transcripts of a table, split by speaker."""

    texts_by_column: dict[str, list[dict[str, str]]]  # for each row, the text of each speaker that is kept
    speaker_filter: SpeakerFilter | None  # None if no column holds transcripts


def _make_several_speakers_error(table: Table, speakers: list[str]) -> InputError:
    """Return the error that asks for the `speaker` option. Its example is a likely interviewee."""
    candidates = [*speakers[1:], speakers[0]]  # the interviewer usually speaks first
    example = next((speaker for speaker in candidates if not _INTERVIEWER_ROLE.search(speaker)), speakers[0])
    return InputError(
        f"{table.name} has several speakers: {format_list(speakers, 30)}. Give {format_option('speaker', example)} to "
        f"keep one, {format_option('speaker', 'all')} to keep each as a separate author, or "
        f"{format_option('speaker', 'none')} to read the file as written."
    )


def _normalize_option_item(item: str) -> str:
    """Return the normalized name in an item of the `speaker` option."""
    is_exclusion = item.lower().startswith(_EXCLUSION_PREFIX)
    return _normalize_speaker(item[len(_EXCLUSION_PREFIX) :] if is_exclusion else item)


def _normalize_speaker(speaker: str) -> str:
    """Return the key by which speakers are compared. A name without letters or digits, such as an emoji, is its own."""
    return normalize_name(strip_name_suffix(speaker)) or speaker


def is_splitting_disabled(options: ReadOptions) -> bool:
    """Return whether the `speaker` option is "none", which reads transcripts as ordinary text."""
    return [name.lower() for name in options.speaker] == ["none"]


def split_transcripts(table: Table, columns: Sequence[str], options: ReadOptions) -> SplitTranscripts:
    """Split those of the text `columns` that hold transcripts, and keep the speakers that the options select."""
    if is_splitting_disabled(options):
        for column in columns:
            table.columns[column] = [_format_caption_tags(cell) for cell in table.columns[column]]
        return SplitTranscripts({}, None)

    requested_speakers = set(map(_normalize_option_item, options.speaker))
    texts_by_column = {
        column: [_group_text_by_speaker(cell, requested_speakers) for cell in table.columns[column]]
        for column in columns
        if options.speaker or _has_transcripts(table.columns[column])
    }
    if not texts_by_column:
        return SplitTranscripts({}, None)

    transcripts = [transcript for rows in texts_by_column.values() for transcript in rows]
    speaker_filter = SpeakerFilter(table, options, [list(filter(None, transcript)) for transcript in transcripts])
    _drop_preambles(table, transcripts)
    for transcript in transcripts:
        for speaker in list(transcript):
            if not speaker_filter.includes_speaker(speaker):
                del transcript[speaker]
    return SplitTranscripts(texts_by_column, speaker_filter)


def _format_caption_tags(cell: str) -> str:
    """Write the speakers in `Captions` as ordinary tags. Return any other cell unchanged."""
    return cell.replace(SPEAKER_SEPARATOR, ": ") if isinstance(cell, Captions) else cell


def _drop_preambles(table: Table, transcripts: list[dict[str, str]]) -> None:
    """Delete the text before the first speaker tag, such as a title, from each transcript that has tags."""
    with_preamble = [transcript for transcript in transcripts if "" in transcript and len(transcript) > 1]
    for transcript in with_preamble:
        del transcript[""]
    if with_preamble:
        transcript_count = pluralize_count(len(with_preamble), "transcript")
        table.add_note(f"left out the lines before the first speaker's tag in {transcript_count}.")


def _has_transcripts(cells: Sequence[str]) -> bool:
    """Return whether a column holds subtitles, or enough texts with speaker tags."""
    if any(isinstance(cell, Captions) for cell in cells):
        return True
    texts = sample_cells(cells)
    transcript_count = sum(bool(split_turns(text[:_DETECTION_LENGTH])) for text in texts)
    return bool(texts) and transcript_count >= _MIN_TRANSCRIPT_FRACTION * len(texts)


def _group_text_by_speaker(text: str, requested_speakers: Collection[str]) -> dict[str, str]:
    """Return each speaker's text, with one line per turn. Untagged text has the empty string as its speaker."""
    turns = split_turns(text, requested_speakers)
    if not turns:
        return {"": text} if text.strip() and not isinstance(text, Captions) else {}
    parts_by_speaker: dict[str, list[str]] = defaultdict(list)
    previous_speaker = None
    for turn in filter(attrgetter("text"), turns):
        parts = parts_by_speaker[turn.speaker]
        if parts:
            # A cue or a line may end within a sentence, so only a change of speaker starts a new line.
            parts.append(" " if turn.speaker == previous_speaker else "\n")
        parts.append(turn.text)
        previous_speaker = turn.speaker
    return {speaker: "".join(parts) for speaker, parts in parts_by_speaker.items()}


def find_speaker_column(table: Table, options: ReadOptions, used_columns: Collection[str]) -> str | None:
    """Return the column of speakers if `table` has one row per turn of a conversation, and otherwise None."""
    if is_splitting_disabled(options):
        return None
    author_column = None
    if options.author_column:
        author_column = table.require_column(options.author_column, format_option("author_column"))
    requested_speakers = set(map(_normalize_option_item, options.speaker))
    for column in table.find_columns(_SPEAKER_COLUMN_NAMES + _AMBIGUOUS_COLUMN_NAMES):
        if column in used_columns or (column == author_column and not requested_speakers):
            continue
        if _is_speaker_column(table, column, requested_speakers, used_columns):
            return column
    return None


def _is_speaker_column(table: Table, column: str, requested_speakers: set[str], used_columns: Collection[str]) -> bool:
    """Return whether the cells of `column` are requested speakers or roles in a conversation."""
    cells = table.get_labeled_cells(column)
    speakers = {cell.strip() for cell in set(cells)} - {""}
    if not requested_speakers.isdisjoint(map(_normalize_speaker, speakers)):
        return True
    has_speaker_name = normalize_name(column) in _SPEAKER_COLUMN_NAMES
    if has_speaker_name and ("all" in requested_speakers or any(map(ROLE_PATTERN.fullmatch, speakers))):
        return True
    if "all" in requested_speakers and normalize_name(column) in _SENDER_COLUMN_NAMES:
        return not any(_has_transcripts(table.columns[used_column]) for used_column in used_columns)

    # Letters, numbers and unrecognized words are roles if most interviews have most of them.
    if not 1 < len(speakers) <= _MAX_ROLES or not (has_speaker_name or any(map(_INTERVIEWER_ROLE.search, speakers))):
        return False
    interview_column = find_interview_column(table, {*used_columns, column})
    if not interview_column:
        return False
    interviews = group_speakers_by_interview(table.get_stripped_cells(interview_column), cells).values()
    complete_count = sum(len(interview_speakers) > len(speakers) / 2 for interview_speakers in interviews)
    return complete_count > len(interviews) / 2


def find_interview_column(table: Table, used_columns: Collection[str]) -> str | None:
    """Return the column that identifies the conversation of each turn, or None."""
    sort_keys = {}
    for column_index, (column, cells) in enumerate(table.columns.items()):
        distinct_count = len(set(cells))
        if column in used_columns or not any(cells) or distinct_count == len(cells):
            continue
        has_interview_name = any(map(_INTERVIEW_WORD.fullmatch, split_column_name(column)))
        if is_design_column(column) and not has_interview_name:
            continue
        # An interview's turns are consecutive, unlike session numbers that restart for each person.
        is_grouped = is_contiguous(cells)
        is_id_like = column_index == 0 or normalize_name(column).endswith("id") or infer_column_type(cells) == "code"
        if has_interview_name or (is_grouped and is_id_like):
            sort_keys[column] = (not is_grouped, distinct_count == 1, not has_interview_name, column_index)
    if OUTER_RECORD_COLUMN in table.columns:
        # Each outer record of a JSON file is an interview. A column of its own ids names it better than its number.
        record_ids = table.columns[OUTER_RECORD_COLUMN]
        id_columns = [
            column
            for column in sorted(sort_keys, key=sort_keys.__getitem__)
            if column != OUTER_RECORD_COLUMN and _is_id_of_groups(column, table.columns[column], record_ids)
        ]
        return id_columns[0] if id_columns else OUTER_RECORD_COLUMN
    return min(sort_keys, key=sort_keys.__getitem__, default=None)


def _is_id_of_groups(column: str, cells: Sequence[str], group_ids: Sequence[str]) -> bool:
    """Return whether `column` is named like an id, and has one distinct value for each group."""
    is_one_to_one = len(set(cells)) == len(set(group_ids)) == len(set(zip(cells, group_ids, strict=True)))
    return is_one_to_one and all(cells) and normalize_name(column).endswith("id")


def group_speakers_by_interview(interview_ids: Iterable[str], speakers: Iterable[str]) -> dict[str, list[str]]:
    """Return each interview's distinct speakers, in their first spelling. The arguments have one item per turn."""
    names_by_interview: dict[str, dict[str, str]] = defaultdict(dict)
    for interview_id, speaker in zip(interview_ids, speakers, strict=True):
        if speaker.strip():
            names_by_interview[interview_id].setdefault(_normalize_speaker(speaker), speaker.strip())
    return {interview_id: list(names.values()) for interview_id, names in names_by_interview.items()}


def derive_interview_id(table: Table, tables: Sequence[Table]) -> str:
    """Return the id of a table that is one interview: its file's stem, after its directory if `tables` repeats it."""
    path = Path(table.name)
    is_stem_shared = sum(Path(other_table.name).stem == path.stem for other_table in tables) > 1
    return f"{path.absolute().parent.name}/{path.stem}" if is_stem_shared else path.stem

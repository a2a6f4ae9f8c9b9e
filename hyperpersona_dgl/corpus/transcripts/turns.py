"""Split a transcript into turns: each speaker's text, without speaker tags or timestamps."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from typing import NamedTuple

from hyperpersona_dgl.corpus.transcripts.line_formats import (
    Turn,
    remove_service_notices,
    remove_whisper_markup,
    split_formatted_turns,
)
from hyperpersona_dgl.corpus.transcripts.speaker_names import is_role, strip_name_suffix
from hyperpersona_dgl.readers.captions import SPEAKER_SEPARATOR, Captions
from hyperpersona_dgl.readers.column_names import ROLE_PATTERN, normalize_name

_CLOCK = r"\d{1,2}:\d\d(?::\d\d)?(?:[.,-]\d{1,3})?"
_TIME = rf"[\[(#]?{_CLOCK}(?: ?(?:-->|-|–) ?{_CLOCK})?[\])#]?"
_NAME = r"[^\W\d_][\w.'’#@-]{0,40}(?:,? [\w.'’#-]{1,25}){0,3}(?: \((?!\d)[^()\n]{1,20}\))?"
# "Client: text", optionally with a time before or after the name, in bold, or after >> as transcribers write it.
_INLINE_TAG = re.compile(
    rf"[ \t>*_-]{{0,4}}(?P<before>{_TIME}[ \t-]{{0,4}})?\[?(?P<name>{_NAME})\]?[ \t]{{0,3}}(?P<after>{_TIME})?"
    r"[*_]{0,2}(?: ?:(?![/\d])|：|\t)[*_]{0,2}"
)
# A name and a time alone on a line, with the text below, as Teams, Otter, Word and Zoom write it.
_HEADING_TAG = re.compile(rf"\[?(?P<name>{_NAME})\]?[ \t]{{1,9}}{_TIME}|{_TIME}[ \t]{{1,9}}(?P<trailing_name>{_NAME})")
_BRACKET_TAG = re.compile(r"\[([^]]{4,20})\] ")
# The space before a role's tag that follows a sentence on the same line.
_MIDLINE_TURN_BOUNDARY = re.compile(rf"(?<=[.?!…]) (?=(?:{ROLE_PATTERN.pattern}): )", re.IGNORECASE)
_TIMESTAMP = re.compile(rf"^ ?{_TIME}$|^ ?{_TIME}(?= )(?<=:\d\d:\d\d)| ?[\[(#]{_CLOCK}[\])#]")
# Zoom starts each cue with a display name, which can have any form.
_CUE_TAG = re.compile(r"(?P<name>[^:]{1,80}): (?P<text>.*)")
_MIN_TAGGED_CUE_FRACTION = 0.8  # of the lines of subtitles, for any text before a colon to be a speaker
# Roles that, unlike "Subject:" and "Mother:", do not serve as headings in ordinary writing.
_UNAMBIGUOUS_ROLE = re.compile("client|therapist|interviewe[er]|respondent", re.IGNORECASE)
_MIN_TAGGED_FRACTION = 0.25  # of a transcript's lines; the others continue a turn
_MIN_CERTAIN_TAGS = 4  # these show a dialogue even if its turns are too long to reach that fraction
_MAX_SPEAKERS = 50  # a text with more distinct tags is a glossary or a form
_MAX_HEADING_LENGTH = 100  # characters; a name and a time need fewer


class _Line(NamedTuple):
    """A line, split at what may be a speaker tag."""

    raw_text: str
    tag: str = ""
    text_after_tag: str = ""
    is_marked: bool = False  # a timestamp or the file format confirms that the tag is a speaker


def split_turns(text: str, requested_speakers: Collection[str] = ()) -> list[Turn]:
    """Split a transcript into turns.

    Parameters
    ----------
    text : str
        Any text. `Captions` are always a transcript, even without speaker tags.
    requested_speakers : collection of str
        The normalized names in the `speaker` option. A tag with such a name is always a speaker.

    Returns
    -------
    list of Turn
        The turns in order, or none if `text` is not a transcript.
    """
    is_captions = isinstance(text, Captions)
    if not is_captions and not any(mark in text for mark in (":", "：", "\t", "[", "(speaker")):
        return []
    turns = split_formatted_turns(text)
    if turns is not None:
        turns = [Turn(strip_name_suffix(turn.speaker), turn.text) for turn in turns]
        return turns or [Turn("", "")]
    timed_text = remove_whisper_markup(text)
    return _split_tagged_turns(timed_text or text, requested_speakers, is_captions or timed_text is not None)


def _split_tagged_turns(text: str, requested_speakers: Collection[str], is_captions: bool) -> list[Turn]:
    """Split a text whose tags, such as "Client:", follow no program's format, or return [] if it is no transcript."""
    raw_lines = _MIDLINE_TURN_BOUNDARY.sub("\n", remove_service_notices(text)).split("\n")
    lines = [_parse_line(line.strip()) for line in raw_lines if line.strip()]
    if not lines:
        return []
    if is_captions:
        lines = _mark_cue_tags(lines)
    lines = [line._replace(tag=strip_name_suffix(line.tag)) for line in lines]
    tags = _TagStatistics(lines, requested_speakers)
    if is_captions and not tags.has_caption_speakers():
        lines = [_Line(line.raw_text) for line in lines]
    elif not is_captions and not tags.is_transcript():
        return []
    return list(_iter_turns(lines, tags.speakers, is_captions))


def _mark_cue_tags(lines: list[_Line]) -> list[_Line]:
    """Take the text before each line's colon as its speaker, if nearly all lines have one and some recur."""
    matches = [None if line.is_marked else _CUE_TAG.fullmatch(line.raw_text) for line in lines]
    names = [match["name"] for match in matches if match]
    if len(names) < _MIN_TAGGED_CUE_FRACTION * len(lines) or len(set(names)) == len(names):
        return lines
    return [
        _Line(line.raw_text, line.tag or match["name"], match["text"], is_marked=True) if match else line
        for line, match in zip(lines, matches, strict=True)
    ]


class _TagStatistics:
    """The evidence that a text's tags are speakers. Any phrase can precede a colon, so one tag proves little.

    Attributes
    ----------
    certain_speakers : set of str
        The normalized tags that are marked, roles or requested.
    recurring_speakers : set of str
        The normalized tags that occur more than once.
    speakers : set of str
        The union of those two.
    is_densely_tagged : bool
        Whether at least `_MIN_TAGGED_FRACTION` of the lines start with one of `speakers`.
    """

    def __init__(self, lines: list[_Line], requested_speakers: Collection[str]) -> None:
        self.lines = lines
        self.requested_speakers = requested_speakers
        tagged_lines = [line for line in lines if line.tag]
        self.tag_counts = Counter(normalize_name(line.tag) for line in tagged_lines)
        self.certain_speakers = {
            normalize_name(line.tag) for line in tagged_lines if self._is_confirmed(line) or is_role(line.tag)
        }
        self.recurring_speakers = {speaker for speaker, count in self.tag_counts.items() if count > 1}
        self.speakers = self.certain_speakers | self.recurring_speakers
        speaker_line_count = sum(self.tag_counts[speaker] for speaker in self.speakers)
        self.is_densely_tagged = speaker_line_count / len(lines) >= _MIN_TAGGED_FRACTION

    def has_caption_speakers(self) -> bool:
        """Return whether the tags in a subtitle file are speakers, and not part of the speech."""
        if self.certain_speakers or self.is_densely_tagged:
            return True
        return bool(self.lines[0].tag) and len(self.tag_counts) > 1

    def is_transcript(self) -> bool:
        """Return whether a plain text is a dialogue or a tagged monologue, or has a requested speaker."""
        if len(self.speakers) > _MAX_SPEAKERS:
            return False
        if not self.certain_speakers.isdisjoint(self.requested_speakers):
            return True
        # Unlike `certain_speakers`, this excludes letters and numbers, which also label the items of a list.
        certain_tags = [line.tag for line in self.lines if self._is_confirmed(line) or ROLE_PATTERN.fullmatch(line.tag)]
        return self._is_dialogue(certain_tags) or self._is_monologue(certain_tags)

    def _is_confirmed(self, line: _Line) -> bool:
        return line.is_marked or normalize_name(line.tag) in self.requested_speakers

    def _is_dialogue(self, certain_tags: list[str]) -> bool:
        if len(self.speakers) < 2 or not (certain_tags or self.recurring_speakers):
            return False
        return self.is_densely_tagged or len(certain_tags) >= _MIN_CERTAIN_TAGS

    def _is_monologue(self, certain_tags: list[str]) -> bool:
        first_line = self.lines[0]
        if not first_line.tag or first_line.tag not in certain_tags:
            return False
        # A single tag may be a heading.
        return len(certain_tags) > 1 or bool(self.requested_speakers or _UNAMBIGUOUS_ROLE.match(first_line.raw_text))


def _parse_line(line: str) -> _Line:
    """Split a line at its speaker tag, if it starts with a possible one."""
    if SPEAKER_SEPARATOR in line:
        tag, _, text = line.partition(SPEAKER_SEPARATOR)
        return _Line(line, tag, text, is_marked=True)
    match = _HEADING_TAG.fullmatch(line) if len(line) < _MAX_HEADING_LENGTH else None
    if match:
        tag = match["name"] or match["trailing_name"]
        if _is_capitalized(tag):
            return _Line(line, tag, is_marked=True)
    match = _INLINE_TAG.match(line)
    if match:
        is_marked = bool(match["before"] or match["after"]) and _is_capitalized(match["name"])
        return _Line(line, match["name"].strip("_"), line[match.end() :], is_marked)
    match = _BRACKET_TAG.match(line)
    if match and is_role(match[1]):  # other words in brackets are sounds, such as [Music]
        return _Line(line, match[1], line[match.end() :])
    return _Line(line)


def _is_capitalized(name: str) -> bool:
    """Return whether neither the first nor the last word of `name`, before any parenthesis, starts in lowercase."""
    first_word = name.split(maxsplit=1)[0]
    last_word = name.partition(" (")[0].split()[-1]
    return not first_word[0].islower() and not last_word[0].islower()


def _iter_turns(lines: list[_Line], speakers: set[str], is_captions: bool) -> Iterator[Turn]:
    """Attribute each line to the most recent speaker. After the first turn, any capitalized tag is a new speaker."""
    canonical_names: dict[str, str] = {}
    current_speaker = ""
    for line in lines:
        text = line.raw_text
        if line.tag:
            normalized_tag = normalize_name(line.tag)
            is_new_speaker = (is_captions or bool(current_speaker)) and _is_capitalized(line.tag)
            if is_new_speaker or normalized_tag in speakers:
                current_speaker = canonical_names.setdefault(normalized_tag, line.tag)
                text = line.text_after_tag
        text = _TIMESTAMP.sub("", text.strip()).strip()
        if text:
            yield Turn(current_speaker, text)

"""Read WebVTT and SRT subtitle files."""

import re
from collections.abc import Iterator
from itertools import pairwise

from hyperpersona_dgl.exceptions import InputError
from hyperpersona_dgl.readers.text_file import TextFile

CAPTION_SUFFIXES = (".vtt", ".srt")
SPEAKER_SEPARATOR = "\x1f"  # the ASCII unit separator, which typed text does not contain
# A "<" that starts no cue tag or timestamp, as in "I <3 you". The format wants it escaped, but people do not.
_LITERAL_BRACKET = re.compile(
    r"<(?!/?(?:[cibuv]|ruby|rt|lang|font|span)(?:\.[^\s<>]{1,99})?>|"
    r"(?:v|lang|font|span)[ .][^<>]{1,200}>|[\d:.]{9,13}>)",
    re.IGNORECASE,
)
_MAX_ROLLING_LINES = 4  # broadcast captions roll up to four lines
_MIN_ROLLING_FRACTION = 0.5  # of the cues; fewer that repeat the cue before are repetitions in the speech


class Captions(str):
    """The cues of a subtitle file, one per line. A WebVTT voice span becomes speaker, `SPEAKER_SEPARATOR`, text."""


def read_captions(file: TextFile) -> Captions:
    """Read the cues of a subtitle file, without timestamps or markup.

    Raises
    ------
    InputError
        If a block that contains words is not a valid cue, since skipping it would lose text.
    """
    import webvtt

    subtitles = webvtt.WebVTT.from_buffer(list(file), format=file.path.suffix[1:].lower())
    for issue in subtitles.parse_issues:
        if any(re.search(r"[^\W\d]", line) for line in issue.lines):
            raise InputError(
                f"{file.path}, line {issue.line}: this is not a cue ({issue.message}), so its words would be lost. "
                "Correct its timestamps, or remove the empty line above it."
            )
    cues = [list(_iter_cue_lines(cue.raw_text)) for cue in subtitles.captions]
    return Captions("\n".join(_merge_rolling_cues([lines for lines in cues if lines])))


def _merge_rolling_cues(cues: list[list[str]]) -> list[str]:
    """Return the lines of all cues. If they roll, as automatic captions do, skip those that stay on the screen."""
    overlaps = [_count_overlap(previous, lines) for previous, lines in pairwise([[], *cues])]
    is_rolling = sum(map(bool, overlaps)) >= _MIN_ROLLING_FRACTION * (len(cues) - 1) and any(
        0 < overlap < len(lines) for overlap, lines in zip(overlaps, cues, strict=True)
    )
    return [
        line for overlap, lines in zip(overlaps, cues, strict=True) for line in lines[overlap if is_rolling else 0 :]
    ]


def _count_overlap(previous_lines: list[str], lines: list[str]) -> int:
    """Return the number of lines at the start of a cue that ended the previous one."""
    sizes = range(min(len(previous_lines), len(lines), _MAX_ROLLING_LINES), 0, -1)
    return next((size for size in sizes if previous_lines[-size:] == lines[:size]), 0)


def _iter_cue_lines(raw_text: str) -> Iterator[str]:
    """Yield the nonempty lines of a cue. A voice span is one line, prefixed with its speaker."""
    import webvtt

    for raw_span in filter(str.strip, re.split(r"(?=<v[ .])", _LITERAL_BRACKET.sub("&lt;", raw_text))):
        span = webvtt.Caption(text=raw_span.strip().splitlines())
        if not span.voice:
            yield from filter(None, map(str.strip, span.text.splitlines()))
        elif text := " ".join(span.text.split()):
            yield f"{span.voice}{SPEAKER_SEPARATOR}{text}"

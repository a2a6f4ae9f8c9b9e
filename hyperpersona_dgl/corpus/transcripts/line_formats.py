"""The line patterns of programs that write conversations: WhatsApp, Zoom, Whisper, Teams, Otter and CLAN (CHAT)."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

_MIN_UNSIGNED_TURNS = 2  # one line that looks like a turn may be a heading
_MIN_SPEAKER_FRACTION = 0.5  # of the headers; a diary with time stamps has a colon in few entries
_MAX_PREAMBLE_LENGTH = 5_000  # characters before the first header, such as a title and Otter's list of keywords


class Turn(NamedTuple):
    """A speaker's words, without tags or timestamps."""

    speaker: str  # empty before the first tag
    text: str


class _LineFormat(NamedTuple):
    """How one program writes a conversation.

    Attributes
    ----------
    header : Pattern
        Starts an entry, which runs to the next header. An entry without the group `speaker` is not speech.
    signature : Pattern, optional
        Occurs only in this format. Without it, the format is recognized by a speaker who recurs.
    substitutions : tuple of (Pattern, str)
        Applied in order to the text of each turn, to remove notices and markup.
    needs_signature : bool
        Whether `header` also occurs in ordinary writing.
    """

    header: re.Pattern[str]
    signature: re.Pattern[str] | None = None
    substitutions: tuple[tuple[re.Pattern[str], str], ...] = ()
    needs_signature: bool = False


def _compile(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.MULTILINE)


# Phones put these around names and numbers. U+200E is not among them: WhatsApp for iOS marks its notices with it.
_INVISIBLE_CHARACTERS = re.compile("[\u200f\u202a-\u202e\u2066-\u2069]")
_CLOCK = r"\d{1,2}:\d\d?(?::\d\d?)?(?:[.,]\d{1,3})?"
_CLOCK_RANGE = rf"{_CLOCK} ?--> ?{_CLOCK}"
_DATE = r"\d{1,4}[./-] ?\d\d?[./-] ?\d{1,4}\.?|\d\d? [^\W\d]{3,9}\.? \d{2,4}|[^\W\d]{3,9} \d\d?, \d{4}"
_DAY_PERIOD = r"[^\W\d]{1,12}\.?(?: ?[mM]\.)?"  # PM, p. m., nachm. or 下午
_TIME_OF_DAY = rf"(?:{_DAY_PERIOD} ?)?\d\d?(?:[:.]| h )\d\d(?:[:.]\d\d)?(?: ?{_DAY_PERIOD})?"
_DATE_TIME = rf"(?:{_DATE})(?:[,،]| à| um| klo)? {_TIME_OF_DAY}|{_TIME_OF_DAY}, (?:{_DATE})"
_SENDER = r'(?:~ ?)?(?P<speaker>[^:\n"“”„«]{1,60}):(?: |$)'  # a notice can quote a group's name that has a colon

_WHATSAPP_NOTICE = _compile(
    r"\A\u200e[\s\S]*|\u200e?<(?:attached|Anhang|pièce jointe|adjunto|allegato)\b[^<>\n]{0,200}>|\u200e<[^<>\n]{1,60}>"
    r"|<This message was edited>|\A<[^\W\d][^<>\n]{1,60}>$|^.{0,200} \((?:file attached|Datei angehängt|fichier joint|"
    r"archivo adjunto|file allegato|arquivo anexado|bestand bijgevoegd)\)$|\A(?:null|(?:image|video|audio|sticker|GIF|"
    r"document|Contact card) omitted|This message was deleted|You deleted this message|Missed (?:voice|video) call|"
    r"Diese Nachricht wurde gelöscht|Du hast diese Nachricht gelöscht|Ce message a été supprimé|"
    r"Se eliminó este mensaje|"
    r"Waiting for this message|(?:live )?location(?: shared|: https://\S+)|Messages and calls are end-to-end .*)\.?$"
    r"|\u200e(?:image|video|audio|sticker|GIF|document) omitted|\u200e"
)
# The same words can be speech, as in "then she left the meeting", so a notice must start with a name.
_CAPITALIZED_WORD = r"\(?[^\W\da-z][\w.'’/-]{1,30}[,)]?"
_SERVICE_NOTICE = _compile(
    r"^Transcribed by https?://otter\.ai$"
    r"|^(?!I |We )[^\n?!:\x1f]{1,80} "
    r"(?:(?:started|stopped) transcription|hat die Transkription (?:gestartet|beendet)\.?)$"
    rf"|^(?:{_CAPITALIZED_WORD} ){{2,5}}(?:(?:joined|left) the meeting|(?:started|stopped) recording)$"
)
_WHISPER_MARKUP = _compile(rf"^\[{_CLOCK_RANGE}\]|\[[A-Z_ ]{{3,20}}\]|\[(?:Music|Applause|Silence)\]")
# The main-tier codes of the CHAT manual. Fillers and retraced words were spoken, so they stay.
_CHAT_SUBSTITUTIONS = (
    (_compile(r"\x15[^\x15]{0,200}\x15|\b\d{1,9}_\d{1,9}\b|\[[^\[\]]{0,500}\]"), " "),  # times and bracketed codes
    (_compile(r"&-|(?<=\w)@[\w:$]+|(?<=\w)[:^]+|[ˈˌ↑↓⌈⌉⌊⌋°∆∇≈≋]"), ""),  # marks on a spoken word
    (_compile(r"(?<!\S)\+[^\s\w.?!]{0,4}([.?!])\.{0,2}"), r"\1"),  # terminators, such as +... for trailing off
    # Events, fragments, linkers, omitted and unintelligible words, and pauses.
    (_compile(r"(?<![^\s<])(?:[&+][^\s>]+|0[^\s>\d]*(?![^\s>])|(?:xxx|yyy|www)\b|\([\d:.]{1,9}\))"), " "),
    (_compile(r"[<>()]"), ""),  # (be)cause is because
    (_compile(r"(?<=\w)[_+](?=\w)|[‡„]|\s+"), " "),
    (_compile(r"\A[ .,?!]+| {1,9}(?=[.,?!])"), ""),
)

_LINE_FORMATS = {
    "CHAT": _LineFormat(
        header=_compile(r"^(?:\*(?P<speaker>[^:\s]{1,20}):|[@%])"),
        signature=_compile(r"^@(?:UTF8|Begin|Participants:)"),
        substitutions=_CHAT_SUBSTITUTIONS,
        needs_signature=True,
    ),
    "WhatsApp": _LineFormat(
        header=_compile(rf"^\u200e?(?:\[(?:{_DATE_TIME})\] |(?:{_DATE_TIME})(?: [-–]|:) )(?:\u200e?{_SENDER})?"),
        signature=_compile(r"end-to-end encrypted|<Media omitted>|: \u200e"),
        substitutions=((_WHATSAPP_NOTICE, ""),),
    ),
    "Zoom chat": _LineFormat(
        header=_compile(
            r"^(?:[\d-]{10} )?\d\d:\d\d:\d\d\s{1,3}From {1,2}(?P<speaker>[^:\n]{1,60}?)(?: to [^:\n]{1,80})? ?:"
        ),
    ),
    "Whisper": _LineFormat(
        header=_compile(rf"^(?:\[{_CLOCK_RANGE}\] {{0,3}})?[(\[](?P<speaker>(?i:speaker)[ _](?:\d\d?|\?))[)\]]:?"),
        signature=_compile(r"[(\[](?i:speaker)[ _]\d\d?[)\]]"),
        substitutions=((_WHISPER_MARKUP, ""),),
    ),
    "Teams and Otter": _LineFormat(
        header=_compile(rf"^(?P<speaker>[^\s\d][^\n\t:]{{0,80}}?)(?: {{2,9}}|\t){_CLOCK}$"),
        signature=_SERVICE_NOTICE,
        substitutions=((_SERVICE_NOTICE, ""), (_compile(rf"^{_CLOCK}$"), "")),
    ),
    "Teams before 2023": _LineFormat(
        header=_compile(rf"^{_CLOCK_RANGE}\n(?P<speaker>[^\n:.?!]{{1,80}})\n(?=.)(?!\d+:)")
    ),
}


def split_formatted_turns(text: str) -> list[Turn] | None:
    r"""Return the turns of a conversation that one of the known programs wrote, or None for any other text.

    Examples
    --------
    >>> split_formatted_turns("14.03.24, 09:05 - Ann: Hello\n14.03.24, 09:06 - Ann: <Media omitted>")
    [Turn(speaker='Ann', text='Hello')]
    """
    opening = _normalize_lines(text[:_MAX_PREAMBLE_LENGTH])
    for line_format in _LINE_FORMATS.values():
        if not line_format.header.search(opening):
            continue
        normalized_text = _normalize_lines(text)
        headers = list(line_format.header.finditer(normalized_text))
        if _is_format_of(line_format, normalized_text, headers):
            return list(_iter_turns(line_format, normalized_text, headers))
    return None


def remove_whisper_markup(text: str) -> str | None:
    """Return Whisper's output without its times and sound tags, or None if `text` does not start with its times."""
    if not re.match(rf"\s{{0,9}}\[{_CLOCK_RANGE}\]", text):
        return None
    return _WHISPER_MARKUP.sub("", _normalize_lines(text))


def remove_service_notices(text: str) -> str:
    """Return a transcript without the lines that Teams and Otter add to it."""
    return _SERVICE_NOTICE.sub("", _normalize_lines(text))


def _normalize_lines(text: str) -> str:
    """Return `text` with Unix line endings, ordinary spaces, and no whitespace at the ends of a line."""
    text = _INVISIBLE_CHARACTERS.sub("", text).replace("\u202f", " ").replace("\xa0", " ")
    return "\n".join(line.strip(" \t") for line in re.split(r"\r\n?|\n", text))


def _is_format_of(line_format: _LineFormat, text: str, headers: list[re.Match[str]]) -> bool:
    """Return whether `headers`, the matches of `line_format` in `text`, are those of a conversation."""
    speaker_counts = Counter(header["speaker"] for header in headers if header["speaker"])
    if not speaker_counts:
        return False
    if line_format.signature and line_format.signature.search(text):
        return True
    if line_format.needs_signature or speaker_counts.total() < _MIN_SPEAKER_FRACTION * len(headers):
        return False
    return max(speaker_counts.values()) >= _MIN_UNSIGNED_TURNS or len(speaker_counts) == len(headers) == 2


def _iter_turns(line_format: _LineFormat, text: str, headers: list[re.Match[str]]) -> Iterator[Turn]:
    """Yield any text before the first header, and then each entry that has a speaker and words."""
    if preamble := text[: headers[0].start()].strip():
        yield Turn("", preamble)
    stops = [*(header.start() for header in headers[1:]), len(text)]
    for header, stop in zip(headers, stops, strict=True):
        speaker = (header["speaker"] or "").strip()
        if not speaker:
            continue
        words = text[header.end() : stop].strip()
        for pattern, replacement in line_format.substitutions:
            words = pattern.sub(replacement, words)
        if words.strip():
            yield Turn(speaker, " ".join(words.split()))

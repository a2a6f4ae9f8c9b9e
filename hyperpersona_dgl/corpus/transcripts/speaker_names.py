"""Distinguish the speaker tags that are roles or codes from those that name a person."""

import re

from hyperpersona_dgl.corpus.columns.pii import is_full_name
from hyperpersona_dgl.readers.column_names import ROLE_PATTERN

_ANONYMOUS_SPEAKER = re.compile(
    r"(speaker|spk|sprecher|voice|s)?[ _-]?(\d{1,2}|[a-z])|speaker \?|unknown( speaker)?|"
    r"int|iv|inv|par|chi|mot|fat|exp|"  # the abbreviations of transcribers, and of the CHAT manual
    r"seeker|helper|supporter|listener|investigator|berater(in)?|human|system|bot",
    re.IGNORECASE,
)
# A participant's code, such as P07 or Client 2. A name with a digit, such as ann92, has more than three letters or none
# in capitals.
_SPEAKER_CODE = re.compile(rf"(?:[A-Z]{{0,3}}|[a-z]{{1,2}}|(?i:{ROLE_PATTERN.pattern}))[ _#-]?\d{{1,5}}[A-Za-z]?")
_NAME_WITH_SUFFIX = re.compile(r"(?P<name>[^(|\[]{1,80}?) ?(?P<suffix>\([^()]{1,40}\)|\[[^\[\]]{1,40}\]|\| .{1,60})")
_STATUS_SUFFIX = re.compile(
    r".(\w{2,5}(/\w{2,6}){1,2}|guest|gast|external|extern|(co-)?host|unverified).", re.IGNORECASE
)


def is_role(speaker: str) -> bool:
    """Return whether `speaker` is a role, such as Client or Speaker 2, and so does not identify a person."""
    return bool(ROLE_PATTERN.fullmatch(speaker) or _ANONYMOUS_SPEAKER.fullmatch(speaker))


def is_display_name(speaker: str) -> bool:
    """Return whether `speaker` could identify a person, as any tag can that is neither a role nor a code.

    Examples
    --------
    >>> [is_display_name(speaker) for speaker in ("Ann", "Ann's iPhone", "+44 7700 900123", "Client", "P07")]
    [True, True, True, False, False]
    """
    return bool(speaker) and not is_role(speaker) and not _SPEAKER_CODE.fullmatch(speaker)


def strip_name_suffix(speaker: str) -> str:
    """Return a display name without pronouns or a status, and a full name without an affiliation either.

    Examples
    --------
    >>> [strip_name_suffix(name) for name in ("Ann (she/her)", "Ann Lee | Sales", "Ann (Sales)")]
    ['Ann', 'Ann Lee', 'Ann (Sales)']
    """
    match = _NAME_WITH_SUFFIX.fullmatch(speaker)
    if match and (is_full_name(match["name"]) or _STATUS_SUFFIX.fullmatch(match["suffix"])):
        return match["name"]
    return speaker

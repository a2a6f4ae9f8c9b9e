"""Conventional column names, and conventional spellings of labels and missing values."""

import math
import re
from functools import lru_cache


def _split_words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


# Column names are in order of preference, and in the form that `normalize_name` returns.
TEXT_COLUMN_NAMES = _split_words(
    "text texts essay essays essaytext transcript transcription fulltext body content document response "
    "responsetext answer post posts message comment tweet story narrative utterance"
)
DOCUMENT_ID_NAMES = _split_words(
    "docid documentid textid essayid postid tweetid messageid commentid transcriptid filename file"
)
# These identify a row in some exports, and a person with several rows in others.
RECORD_ID_NAMES = _split_words("responseid recordid caseid studyid")
ID_COLUMN_NAMES = (*DOCUMENT_ID_NAMES, "id", *RECORD_ID_NAMES, "identifier", "uuid")
ID_WORDS = _split_words("id uuid guid uid key code number num no nr nummer hash token")
_PERSON_WORDS = _split_words(
    "author participant subject subj respondent person user speaker writer student patient pid ppid prolific "
    "worker account handle client member blogger interviewee employee teilnehmer proband"
)
_PERSON_NAME = re.compile(rf"(?P<person>{'|'.join(_PERSON_WORDS)}|auth(?=id))(?P<id>p?id|{'|'.join(ID_WORDS)}|name)?")
# Words that make a column refer to someone other than the author, as in reply_to_user_id.
_OTHER_PERSON_WORDS = {"reply", "to", "other", "partner", "parent", "target", "quoted", "retweeted", "mentioned"}
# Speaker tags that give a role in a conversation, and not a person's name.
ROLE_PATTERN = re.compile(
    r"[ck]lient(in|e)?|patient(in|e)?|paciente|th[eé]rap\w{3,6}|terapeuta|counsell?or|coach|doctor|clinician|"
    r"interview\w{2,4}|entrevistad\w{1,3}|befragte[rn]?|moderator(in)?|facilitator|researcher|experimenter|"
    r"participant|respondent|informant|subject|child|mother|father|parent|teacher|student|caller|agent|customer|"
    r"host|guest|user|assistant",
    re.IGNORECASE,
)
# Variables of a study's design. Their values repeat as author ids do, so only the name distinguishes them.
_DESIGN_WORD = re.compile(
    r"cond(ition)?|gro?u?p|arm|treat(ment)?|cohort|sample|batch|site|cent(er|re)|lab|school|class|clinic|country|"
    r"region|state|city|wave|time(point)?|visit|session|event|phase|day|week|month|year|date|round|block|trial|order|"
    r"list|version|form|survey|collector|instrument|instance|experiment|item|stim(ulus|uli)?|article|story|prompt|"
    r"question|task|topic|scenario|vignette|image|img|picture|photo|video|clip|product|thread|link|parent|"
    r"subreddit|channel|conversation|reply|rater|coder|fold|split|age|gender|sex|lang(uage)?|categor(y|ies)|type|"
    r"level|status|score|total|label|diagnosis|icd|segment|turn|utterance|minute|start|end|line|page|browser|device|model|"
    r"emotion|mood|valence|rating|bedingung|gruppe|standort|messzeitpunkt"
)

BINARY_VALUES = dict.fromkeys(_split_words("y yes true t high"), 1.0) | dict.fromkeys(
    _split_words("n no false f low"), 0.0
)
# What programs write for a missing value: Excel (in five languages), Reddit, pandas, SQL and JSON.
MISSING_PLACEHOLDERS = frozenset(
    _split_words(
        "#n/a #name? #value! #ref! #div/0! #num! #null! #spill! #calc! #nv #wert! #bezug! #zahl! #nom? #valeur! "
        "#n/d #¿nombre? #¡valor! #n/b #naam? #waarde! [removed] [deleted] <na> \\n {}"
    )
) | {"[ removed by reddit ]"}
# Those, and what people type for a missing value. In a text column, the typed ones are ordinary words.
MISSING_VALUES = frozenset(("", *_split_words("na n/a nan null none . -"))) | MISSING_PLACEHOLDERS
_NUMBER = re.compile(r"[-+−]?(\d+[.,．]?\d*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
_MAX_NAME_LENGTH = 60  # characters; a longer cell is a question or a text, and is not looked up as a name
_MAX_SPLIT_LENGTH = 300  # characters of a name that are split into words; a header cell can be a whole text
_MAX_NUMBER_LENGTH = 40  # characters; a float needs at most 24
_CAMEL_CASE_BOUNDARY = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")


def normalize_name(name: str) -> str:
    """Return a name without letter case, punctuation or the suffix that distinguishes duplicate columns.

    Examples
    --------
    >>> normalize_name("Doc_ID (2)")
    'docid'
    """
    return re.sub(r" \(\d+\)$|[\W_]", "", name.casefold())


@lru_cache(maxsize=1 << 16)
def split_column_name(name: str) -> tuple[str, ...]:
    """Split a column name into lowercase words and numbers.

    Examples
    --------
    >>> split_column_name("IPAddress_2")
    ('ip', 'address', '2')
    """
    spaced_name = _CAMEL_CASE_BOUNDARY.sub(" ", name[:_MAX_SPLIT_LENGTH])
    return tuple(re.findall(r"[^\W\d_]+|\d+", spaced_name.casefold()))


def rank_person_column(name: str) -> tuple[int, bool] | None:
    """Rank a column name by how strongly it suggests a person or an account.

    Returns
    -------
    tuple or None
        A sort key that is lower for a likelier name, such as `user`, `participant_no` or `What is your Prolific
        ID?`. None for a name that suggests no author, such as `user_age` or `reply_to_user_id`.
    """
    normalized_name = normalize_name(name)
    lowest_rank = len(_PERSON_WORDS)
    if normalized_name == "subject":  # as often a topic as a person
        return lowest_rank, True
    match = _PERSON_NAME.fullmatch(normalized_name)
    if match:
        person_word = "author" if match["person"] == "auth" else match["person"]
        return _PERSON_WORDS.index(person_word), match["id"] != "id"
    words = split_column_name(name)
    ends_with_person_id = len(words) > 2 and words[-2] in _PERSON_WORDS and words[-1] in ID_WORDS
    if ends_with_person_id and _OTHER_PERSON_WORDS.isdisjoint(words):
        return lowest_rank, False
    return None


def is_design_column(name: str) -> bool:
    """Return whether a column name denotes a design variable, such as a condition, an occasion or a stimulus."""
    normalized_name = normalize_name(name)
    if normalized_name in DOCUMENT_ID_NAMES and normalized_name.endswith("id"):
        return True
    words = (*split_column_name(name), normalized_name.removesuffix("id"))
    return any(map(_DESIGN_WORD.fullmatch, words))


def is_standard_column_name(name: str) -> bool:
    """Return whether `name` is a usual name for texts, ids or authors. A speaker tag such as `Client:` is not."""
    if not 1 < len(name) < _MAX_NAME_LENGTH or name.rstrip().endswith(":"):
        return False
    normalized_name = normalize_name(name)
    if normalized_name in TEXT_COLUMN_NAMES or normalized_name in ID_COLUMN_NAMES:
        return True
    return _PERSON_NAME.fullmatch(normalized_name) is not None


def is_label_value(cell: str) -> bool:
    """Return whether a cell is a number or a yes/no value."""
    text = cell.strip().lower()
    return text in BINARY_VALUES or parse_number(text) is not None


def parse_number(cell: str) -> float | None:
    """Parse a finite number with a decimal point or a decimal comma, or return None."""
    if len(cell) > _MAX_NUMBER_LENGTH or not _NUMBER.fullmatch(cell):
        return None
    value = float(cell.replace(",", ".").replace("．", ".").replace("−", "-"))
    return value if math.isfinite(value) else None

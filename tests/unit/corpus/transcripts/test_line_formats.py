"""The conversations that programs write are split into turns, without their notices and markup."""

import pytest

from hyperpersona_dgl.corpus.columns.pii import make_pseudonym
from hyperpersona_dgl.corpus.transcripts.turns import split_turns
from tests.support.corpora import SALT, get_column, read_sources, write_file
from tests.support.transcripts import format_turns

NAMED_TURNS = [("Di Moss", "How was it?"), ("Bo", "Fine. Honestly: slow."), ("Di Moss", "Why?"), ("Bo", "Rain.")]
WHATSAPP_PREFIXES = [
    "3/14/24, 9:05\u202fPM - ",
    "14/03/2024, 21:05 - ",
    "14.03.24, 21:05 - ",
    "14-03-2024 21:05 - ",
    "2024-03-14, 9:05 p.\xa0m. - ",
    "2024/3/14 下午9:05 - ",
    "14.3.2024 klo 21.05 - ",
    "[14/03/2024, 21:05:09] ",
    "[3/14/24, 9:05:09\u202fPM] ",
    "[21:05, 14.03.2024] ",
]


@pytest.mark.parametrize("prefix", WHATSAPP_PREFIXES)
def test_split_turns_reads_whatsapp_dates(prefix):
    assert split_turns(format_turns(prefix + "{speaker}: {text}\r\n", NAMED_TURNS)) == NAMED_TURNS


def test_split_turns_drops_android_notices():
    entries = [
        "Messages and calls are end-to-end encrypted.",
        'Bo changed the group name to "Trip: May"',
        "Bo: Two things.\nFirst: keys. <This message was edited>",
        "Di: <Medien ausgeschlossen>",
        "Di: This message was deleted",
        "Di: IMG-1.jpg (file attached)\nThe gate <3",
        "Bo added Al",
    ]
    text = "".join(f"3/14/24, 09:05 - {entry}\n" for entry in entries)
    assert split_turns(text) == [("Bo", "Two things. First: keys."), ("Di", "The gate <3")]


def test_split_turns_drops_ios_notices():
    entries = [
        "Trip: \u200eNachrichten und Anrufe sind verschlüsselt.",
        "~\u202fBo: Hello \u200e<Diese Nachricht wurde bearbeitet.>",
        "\u202a+44\xa07700\xa0900001\u202c: Hi",
        "~\u202fBo: \u200eBild weggelassen",
    ]
    text = "".join(f"\u200e[14.03.24, 09:05:00] {entry}\n" for entry in entries)
    assert split_turns(text) == [("Bo", "Hello"), ("+44 7700 900001", "Hi")]


@pytest.mark.parametrize(
    "text",
    [
        format_turns("{speaker}  0:0{n}  \n{text}\n\n", NAMED_TURNS) + "Transcribed by https://otter.ai\n",
        format_turns("\n{speaker}   0:0{n}\n{text}\n", NAMED_TURNS) + "\nDi Moss stopped transcription",
        format_turns("0:0:{n}.0 --> 0:0:{n}.90\n{speaker}\n{text}\n", NAMED_TURNS),
        format_turns("10:02:0{n} From {speaker} to Everyone:\n\t{text}\n", NAMED_TURNS),
    ],
    ids=["otter", "teams", "older teams", "zoom chat"],
)
def test_split_turns_reads_meeting_services(text):
    assert split_turns(text) == NAMED_TURNS


@pytest.mark.parametrize(
    ("template", "speaker"),
    [
        ("(speaker 1) {}\n", "speaker 1"),
        ("[00:00:00.000 --> 00:00:02.000]  (speaker 1) {} [BLANK_AUDIO]\n", "speaker 1"),
        ("[SPEAKER_01]: {}\n", "SPEAKER_01"),
        ("[00:00.000 --> 00:02.000]  {}\n", ""),
    ],
)
def test_split_turns_reads_whisper(template, speaker):
    assert split_turns(template.format("Rain.") + template.format("Sun.")) == [(speaker, "Rain."), (speaker, "Sun.")]


def test_split_turns_removes_chat_tiers_and_codes():
    text = (
        "@UTF8\n@Begin\n@Participants:\tPAR Participant,\n\tINV Investigator\n*INV:\tand then ?\n"
        "*PAR:\t&-um <the boy> [//] &+g the (.) girl fell (be)cause of xxx the\n"
        "\tice_cream@c &=laughs +... \x151_2\x15\n"
        "%mor:\tdet|the\n\tn|girl .\n*PAR:\t0 [=! nods] .\n@End\n"
    )
    path = write_file(text, "p1.cha")
    expected = "um the boy the girl fell because of the ice cream."
    assert get_column(read_sources(path, speaker="PAR"), "text") == [expected]


@pytest.mark.parametrize(
    "text",
    [
        "3/14/24, 09:05 - Woke up late.\n3/14/24, 12:00 - Lunch: soup.\n3/14/24, 18:00 - Walked home.",
        "@ann look at this\n*sighs: again\n*sighs: and again",
    ],
)
def test_split_turns_ignores_similar_writing(text):
    assert split_turns(text) == []


@pytest.mark.parametrize(
    ("tag", "name"),
    [("Di Moss (she/her)", "Di Moss"), ("Di Moss | Sales", "Di Moss"), ("Di", "Di"), ("di's iPhone", "di's iPhone")],
)
def test_resolve_speaker_name_stores_no_display_name(tag, name):
    turns = [(tag, "How was it?"), ("Client", "Fine.")] * 2
    cues = format_turns("00:0{n}.000 --> 00:0{n}.900\n{speaker}: {text}\n\n", turns)
    documents = read_sources(write_file("WEBVTT\n\n" + cues, "call.vtt"), speaker="all").documents
    assert documents["author_id"].tolist() == [make_pseudonym(name, SALT), "call:Client"]
    assert name not in documents.to_csv()


@pytest.mark.parametrize("template", ["{speaker}: {text}\n", "{speaker}   0:0{n}\n{text}\n"])
def test_split_turns_keeps_speech_that_resembles_notice(template):
    turns = [("Therapist", "Then she left the meeting"), ("Client", "I stopped transcription")] * 2
    assert split_turns(format_turns(template, turns) + "Di Moss left the meeting\n") == turns

"""The `speaker` option selects speakers, in transcripts and in tables of turns."""

import json
from pathlib import Path

import pytest

from hyperpersona_dgl.corpus.columns.pii import make_pseudonym
from hyperpersona_dgl.exceptions import InputError, OptionError
from tests.support.corpora import (
    SALT,
    TEXTS,
    get_column,
    get_label_values,
    get_metadata,
    has_note,
    make_rows,
    read_sources,
    write_file,
)
from tests.support.transcripts import CLIENT_TEXT, TRANSCRIPTS, format_turns

TURN_TABLE_LAYOUTS = [
    ("interview", "speaker", ["Therapist", "Client"]),
    ("id", "role", ["interviewer", "interviewee"]),
    ("participant", "Speaker", ["T", "C"]),
    ("Gespräch", "Sprecher", ["Beraterin", "Ratsuchende"]),
    ("session_id", "speaker", ["Speaker 1", "Speaker 2"]),
]
GUESTS = ["Ann Lee", "Bo Park", "Ann Lee"]


def make_turn_rows(interview_column, speaker_column, roles):
    """Return 12 interviews of 4 turns, with the text in the last column."""
    rows = make_rows(48, **{interview_column: [f"i{index // 4}" for index in range(48)], speaker_column: roles})
    return [[interview, speaker, text] for text, interview, speaker in rows]


@pytest.fixture
def interview_directory():
    """Return a directory of two interviews, the second of them in two formats."""
    write_file(TRANSCRIPTS["plain.txt"], "interviews/p1.txt")
    write_file(TRANSCRIPTS["plain.txt"], "interviews/p2.txt")
    write_file(TRANSCRIPTS["zoom.vtt"], "interviews/p2.vtt")
    return Path("interviews")


@pytest.fixture
def call_directory():
    """Return a directory with one call between the same host and each of `GUESTS`."""
    for index, guest in enumerate(GUESTS):
        turns = [("Di Moss", "How was it?"), (guest, TEXTS[index])]
        cues = format_turns("00:0{n}.000 --> 00:0{n}.900\n{speaker}: {text}\n\n", turns)
        write_file("WEBVTT\n\n" + cues, f"calls/{index}.vtt")
    return Path("calls")


@pytest.mark.parametrize("name", TRANSCRIPTS)
def test_speaker_filter_requires_option_for_several_speakers(name):
    with pytest.raises(InputError, match=r"several speakers: Therapist, Client\. Give speaker="):
        read_sources(write_file(TRANSCRIPTS[name], name))


@pytest.mark.parametrize("name", TRANSCRIPTS)
def test_speaker_filter_rejects_absent_speaker(name):
    with pytest.raises(OptionError, match=r'no speaker "Coach"\. Its speakers: Therapist, Client'):
        read_sources(write_file(TRANSCRIPTS[name], name), speaker="Coach")


def test_split_transcripts_uses_interview_as_author_of_role(interview_directory):
    corpus = read_sources(interview_directory, speaker="Client", labels="id,cNEU\np1,y\np2,n\n")
    assert get_column(corpus, "author_id") == ["p1", "p2"]
    assert get_label_values(corpus) == {"N": [1, 0]}


def test_split_transcripts_all_makes_each_role_an_author(interview_directory):
    corpus = read_sources(interview_directory, speaker="all")
    assert get_column(corpus, "author_id") == ["p1:Therapist", "p1:Client", "p2:Therapist", "p2:Client"]
    assert get_metadata(corpus)[1] == {"speaker": "Client"}


def test_split_transcripts_none_keeps_text_unchanged(interview_directory):
    assert get_column(read_sources(interview_directory, speaker="none"), "text") == [TRANSCRIPTS["plain.txt"]] * 2


def test_is_person_name_links_full_name_across_interviews(call_directory):
    corpus = read_sources(call_directory, speaker="not Di Moss")
    assert get_column(corpus, "author_id") == [make_pseudonym(name, SALT) for name in GUESTS]
    assert get_column(corpus, "text") == TEXTS[:3]


def test_split_transcripts_stores_no_full_name(call_directory):
    assert "Ann" not in read_sources(call_directory, speaker="all").documents.to_csv()


def test_split_transcripts_in_table_cells():
    rows = [
        ["participant", "transcript"],
        ["p1", TRANSCRIPTS["plain.txt"]],
        ["p1", TRANSCRIPTS["one line.txt"]],
        ["p2", "Therapist: Hi."],
    ]
    corpus = read_sources(rows, speaker="Client")
    assert corpus.documents[["author_id", "text"]].to_numpy().tolist() == [["p1", CLIENT_TEXT]] * 2
    assert has_note(corpus, "1 row with no text by that speaker")


@pytest.mark.parametrize(("interview_column", "speaker_column", "roles"), TURN_TABLE_LAYOUTS)
def test_find_speaker_column_detects_table_of_turns(interview_column, speaker_column, roles):
    with pytest.raises(InputError, match=f"several speakers: {roles[0]}, {roles[1]}"):
        read_sources(make_turn_rows(interview_column, speaker_column, roles))


@pytest.mark.parametrize(("interview_column", "speaker_column", "roles"), TURN_TABLE_LAYOUTS)
def test_speaker_filter_keeps_turns_of_one_role(interview_column, speaker_column, roles):
    rows = make_turn_rows(interview_column, speaker_column, roles)
    corpus = read_sources(rows, speaker=roles[1])
    assert get_column(corpus, "author_id") == [f"i{index // 2}" for index in range(24)]
    assert get_column(corpus, "text") == [row[2] for row in rows[2::2]]


@pytest.mark.parametrize(("interview_column", "speaker_column", "roles"), TURN_TABLE_LAYOUTS)
def test_speaker_filter_all_keeps_turns_of_each_role(interview_column, speaker_column, roles):
    corpus = read_sources(make_turn_rows(interview_column, speaker_column, roles), speaker="all")
    assert corpus.documents["author_id"].nunique() == 24


def test_find_interview_column_skips_turn_and_session_numbers():
    roles = ["Therapist", "Client"]
    rows = make_rows(
        8, turn_id=[1, 1, 2, 2, 3, 3, 4, 4], session=[1, 1, 2, 2], case=["k1"] * 4 + ["k2"] * 4, speaker=roles
    )
    assert get_column(read_sources(rows, speaker="Client"), "author_id") == ["k1", "k1", "k2", "k2"]


def test_derive_interview_id_uses_file_stem():
    rows = make_rows(4, speaker=["Interviewer", "Participant"])
    assert get_column(read_sources(rows, rows, speaker="Participant"), "author_id") == ["study0"] * 2 + ["study1"] * 2


def test_derive_interview_id_adds_directory_to_shared_stem():
    rows = make_rows(4, speaker=["Interviewer", "Participant"])
    files = [write_file(rows, f"{person}/turns.csv") for person in ("p1", "p2")]
    assert set(get_column(read_sources(*files, speaker="Participant"), "author_id")) == {"p1/turns", "p2/turns"}


def test_find_speaker_column_ignores_column_of_people():
    assert get_column(read_sources(make_rows(speaker=["s01", "s02", "s03"])), "author_id") == ["s01", "s02", "s03"] * 2


def test_find_speaker_column_ignores_role_covariate():
    assert len(read_sources(make_rows(participant=["a", "b", "c"], role=["teacher", "student"])).documents) == 6


@pytest.mark.parametrize("speaker", ["all", "Client", "not Di Moss"])
def test_speaker_filter_rejects_text_without_speakers(speaker):
    with pytest.raises(OptionError, match="has no speakers"):
        read_sources(make_rows(), speaker=speaker)


@pytest.mark.parametrize(("id_field", "expected"), [("problem", "chats-{}"), ("chat_id", "c{}")])
def test_find_interview_column_uses_outer_record(id_field, expected):
    turns = [{"speaker": "seeker", "content": TEXTS[0]}, {"speaker": "helper", "content": TEXTS[1]}]
    records = [{id_field: f"c{number}", "dialog": turns} for number in (1, 2, 3)]
    path = write_file(json.dumps({"chats": records}), "chats.json")
    assert get_column(read_sources(path, speaker="seeker"), "author_id") == list(map(expected.format, (1, 2, 3)))
    with pytest.raises(InputError, match="several speakers: seeker, helper"):
        read_sources(path)


def test_assign_turn_authors_keeps_interview_of_named_speakers():
    names = ["Al", "Bo", "Bo", "Cy", "Cy", "Al"]
    corpus = read_sources(make_rows(dialogue_id=[1, 1, 2, 2, 3, 3], speaker=names), speaker="all")
    assert get_column(corpus, "author_id") == [make_pseudonym(name, SALT) for name in names]
    assert get_metadata(corpus)[2] == {"dialogue_id": "2", "speaker": make_pseudonym("Bo", SALT)}
    assert has_note(corpus, "author from speaker")


def test_read_corpus_reads_directory_of_turn_tables():
    for person in (301, 302):
        write_file(make_rows(4, speaker=["Ellie", "Participant"]), f"turns/{person}_TRANSCRIPT.csv")
    scores = write_file("Participant_ID,phq\n301,4\n302,15\n", "turns/scores.csv")
    corpus = read_sources(Path("turns"), speaker="Participant", labels=scores, label="phq")
    assert get_column(corpus, "author_id") == ["301_TRANSCRIPT"] * 2 + ["302_TRANSCRIPT"] * 2
    assert get_label_values(corpus) == {"phq": [4, 4, 15, 15]}
    with pytest.raises(InputError, match="turns of a conversation, give speaker="):
        read_sources(Path("turns"))

"""Pin the digests, ids and pseudonyms that stores hold.

The expected values were computed by the release that wrote store format 0002. A failure means that existing stores
would no longer recognize withdrawn participants or their own rows: fix the code, never the expected value.
"""

import pandas as pd
import pytest

from hyperpersona_dgl.corpus.columns.pii import make_pseudonym
from hyperpersona_dgl.corpus.document_ids import add_id_suffix, generate_row_ids, hash_normalized_text, hash_text
from hyperpersona_dgl.corpus.loader import read_corpus
from hyperpersona_dgl.options.reading import ReadOptions
from hyperpersona_dgl.sync.responses import Answer, ResponseRow, build_stored_rows, is_distinctive, iter_incoming_tables
from hyperpersona_dgl.sync.tombstones import TombstoneSet

SALT = "0123456789abcdef0123456789abcdef"
ORIGIN = "0a1b2c3d4e"
LONG_TEXT = "I couldn’t sleep, so I walked to the café and read until dawn."
SHORT_TEXT = "Fine, thanks!"


def make_row(row_id, author_id):
    """Return a row with a long answer to Q1 and a short answer to Q2."""
    answers = [
        Answer(f"{row_id}:{question}", question, hash_normalized_text(text), hash_text(text), text, True, "{}", {})
        for question, text in (("Q1", LONG_TEXT), ("Q2", SHORT_TEXT))
    ]
    return ResponseRow(row_id, author_id, author_id != row_id, ORIGIN, 1, answers)


def hash_deletion(row, answers, is_withdrawal):
    return sorted(set(TombstoneSet([], SALT).hash_deleted_answers(row, answers, is_withdrawal=is_withdrawal)))


def test_author_digest_is_pinned():
    assert TombstoneSet([], SALT).hash_author(" P01 ") == -89647672399783454


def test_withdrawn_row_digests_are_pinned():
    row = make_row("R1", "P01")
    assert hash_deletion(row, row.answers, is_withdrawal=True) == [
        -7510621022800922096,
        -3436110713952317542,
        -1198410658633341129,
        3045293237123997996,
        5706359475231062232,
        6068905137144377641,
        6274095800207451864,
        7703413868876115774,
    ]


def test_deleted_anonymous_row_digests_are_pinned():
    row = make_row(f"{ORIGIN}-1", f"{ORIGIN}-1")
    assert hash_deletion(row, row.answers, is_withdrawal=False) == [
        -7510621022800922096,
        -4198799461148400746,
        1093250232122929434,
        1968507868080988570,
        2752184231127906888,
        3045293237123997996,
        5985744714473387328,
        8673832819921991690,
    ]


def test_deleted_long_answer_digests_are_pinned():
    row = make_row("R1", "P01")
    assert hash_deletion(row, row.answers[:1], is_withdrawal=False) == [
        -5396222576865633533,
        -4958175852009011662,
        -1198410658633341129,
        -1080126456877370995,
        1581947168590912828,
        4376629074549521376,
    ]


def test_deleted_anonymous_long_answer_digests_are_pinned():
    row = make_row(f"{ORIGIN}-1", f"{ORIGIN}-1")
    assert hash_deletion(row, row.answers[:1], is_withdrawal=False) == [
        -1810049556141858477,
        1922891706585591648,
        2752184231127906888,
        4023491748840800027,
        4345875453715003712,
        8939935362661495604,
    ]


def test_deleted_short_answer_digests_are_pinned():
    row = make_row("R1", "P01")
    assert hash_deletion(row, row.answers[1:], is_withdrawal=False) == [
        -6369500990272281430,
        -1198410658633341129,
        4194940613755846476,
        7902592946137236640,
        8013142324623348336,
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a " * 7, False),
        ("a " * 8, True),
        ("字" * 59, False),
        ("字" * 60, True),
        (" " * 185 + "a " * 8, True),
        (" " * 186 + "a " * 8, False),
    ],
)
def test_distinctive_text_thresholds_are_pinned(text, expected):
    assert is_distinctive(text) == expected


def test_pseudonyms_are_pinned():
    identifiers = ["Ann@Example.org ", "Ann  van Dyke", "+44 (20) 7946-0000"]
    assert [make_pseudonym(identifier, SALT) for identifier in identifiers] == [
        "anon-07efee657b59073c",
        "anon-abdf1770738a1947",
        "anon-564c761bb02e2e3e",
    ]


def test_text_hash_is_pinned():
    assert hash_text(LONG_TEXT) == "2359709cb107db308e60f179fa45fc8e"


def test_normalized_text_hash_is_pinned():
    assert hash_normalized_text("\ufeff Fine,\r\n thanks! ") == "04776aef5ddfc8a149ad8274395a2d63"


def test_generated_ids_are_pinned():
    assert generate_row_ids([["", "P01"], [LONG_TEXT, "Fine,\r\nthanks!"]], 2) == ["ac45c6cd37-1", "ac45c6cd37-2"]


def test_suffixed_id_is_pinned():
    assert add_id_suffix("R1", hash_text(LONG_TEXT)) == "R1~2359709c"


def test_document_ids_authors_and_meta_are_pinned():
    table = pd.DataFrame({"id": ["r1", "p2"], "participant": ["p2", ""], "Q1": [LONG_TEXT, "No"], "Q2": ["Yes", ""]})
    documents = read_corpus([table], ReadOptions(text_column=("Q1", "Q2"))).documents
    assert documents[["doc_id", "author_id", "meta"]].to_numpy().tolist() == [
        ["r1:Q1", "p2", '{"question": "Q1"}'],
        ["r1:Q2", "p2", '{"question": "Q2"}'],
        ["p2:Q1", "of p2", '{"question": "Q1"}'],
    ]


def test_origin_of_table_with_ids_is_pinned():
    corpus = read_corpus([pd.DataFrame({"id": ["r1", "r2"], "text": [LONG_TEXT, SHORT_TEXT]})], ReadOptions())
    (rows,) = iter_incoming_tables(corpus.documents, corpus.labels)
    assert [row.origin for row in rows] == ["658aaea8e2", "658aaea8e2"]


def test_origins_of_rows_stored_without_one_are_pinned():
    row_ids = ["r1", "r1~00000002", f"{ORIGIN}-3"]
    columns = {"doc_id": row_ids, "row_id": row_ids, "author_id": "p1", "origin": None, "question": None}
    documents = pd.DataFrame(columns | {"wording": "", "text_hash": "", "opening": "", "meta": "{}"})
    assert [row.origin for row in build_stored_rows(documents, pd.DataFrame())] == ["first", "later", "0a1b2c3d4e"]

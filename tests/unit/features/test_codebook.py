import pandas as pd
import pytest

from hyperpersona_dgl.exceptions import InputError
from hyperpersona_dgl.features.codebook import read_codebook


def get_own_texts(items):
    return items.texts[: items.own_count]


def test_read_codebook_splits_examples_and_matches_names_loosely(capsys):
    rows = [
        ("low pay", "Wages; benefits.", "I earn little.; No raise."),
        ("", "", "Rent is too high."),
        ("codes_Commute", "Travel to work.", ""),
        ("Noise", "A loud office.", ""),
    ]
    table = pd.DataFrame(rows, columns=["Code", "Definition", "Example 1"])
    codebook = read_codebook(table, "codes", ["Low_Pay", "Commute", "Other"])
    assert {code: get_own_texts(items) for code, items in codebook.items()} == {
        "Commute": ["Travel to work."],
        "Low_Pay": ["Wages; benefits.", "I earn little.", "No raise.", "Rent is too high."],
    }
    assert "describes Noise" in capsys.readouterr().err


def test_read_codebook_reads_counterexamples():
    table = pd.DataFrame({"code": "Pay", "text": ["I earn little.", "I earn plenty."], "key": ["", "-"]})
    assert read_codebook(table, "codes", ["Pay"])["Pay"].signs.tolist() == [1, -1]


@pytest.mark.parametrize(
    ("columns", "message"),
    [({"code": ["Pay"], "notes": ["Wages."]}, "no column named"), ({"code": ["X"], "text": ["Wages."]}, "none of")],
)
def test_read_codebook_rejects_unusable_table(columns, message):
    with pytest.raises(InputError, match=message):
        read_codebook(pd.DataFrame(columns), "codes", ["Pay"])

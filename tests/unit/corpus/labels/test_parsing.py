"""Label cells are parsed as classes or numbers, and ambiguous cells are rejected."""

import pytest

from hyperpersona_dgl.exceptions import InputError
from tests.support.corpora import make_rows, read_sources


@pytest.mark.parametrize(
    ("cells", "options", "classes"),
    [
        (
            ["Very calm", "very  calm ", "angry", "", "NA", "VeryCalm"],
            {"label": "mood"},
            ["Very calm", "Very calm", "angry", None, None, "Very calm"],
        ),
        (["none", "mild", "severe"], {"label": "mood"}, ["none", "mild", "severe"]),
        (["low", "medium", "high"], {"label": "mood"}, ["low", "medium", "high"]),
        (["m", "f"], {"label": "mood"}, ["m", "f"]),
        ([1, "2.0", 2, 9], {"categorical": "mood", "missing": 9}, ["1", "2", "2", None]),
    ],
)
def test_parse_label_column_reads_classes(cells, options, classes):
    corpus = read_sources(make_rows(len(cells), mood=cells), **options)
    assert corpus.labels["category"].tolist() == classes
    assert corpus.labels["value"].isna().all()
    assert corpus.traits["mood"].kind == "categorical"


def test_parse_label_column_keeps_row_for_empty_cell():
    labels = read_sources(make_rows(3, id="abc", cNEU=["y", "", 9]), missing=9).labels
    assert labels["doc_id"].tolist() == list("abc")
    assert labels["value"].isna().tolist() == [False, True, True]


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        ([1, 2, 3, "often"], {}, 'mood is "often"'),
        (["yes", "no"] * 19 + ["yse", "no"], {}, 'mood is "yse"'),
        ([f"kind {index}" for index in range(60)], {}, "limit of 50 classes"),
        (["3.5 pts", "2 pts", "4 pts"], {}, 'a number with "pts"'),
        ([3, 30], {"scale": "mood=0-27"}, 'outside scale="0-27"'),
        ([1e40, 2], {}, "past the limit"),
    ],
)
def test_parse_label_column_rejects_invalid_cell(cells, options, message):
    with pytest.raises(InputError, match=message):
        read_sources(make_rows(max(len(cells), 6), mood=cells), label="mood", **options)

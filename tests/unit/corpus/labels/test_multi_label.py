"""Cells that list codes become one yes/no label for each code, and are never read as numbers or classes."""

import pandas as pd
import pytest

from hyperpersona_dgl.exceptions import InputError
from tests.support.corpora import get_label_values, has_note, make_rows, read_sources


@pytest.mark.parametrize(
    "cells",
    [
        ["a", "a;b", "b", "none"],
        ["a", " A , b", "b", "None"],
        ["a", "b|a", "b;", "none"],
        ["a", "a\nb", "b", "none"],
        ["a;", "a, b", "b", "none"],
        ['["a"]', "['a', 'b']", "[b]", "[]"],
    ],
)
def test_parse_code_column_splits_each_spelling(cells):
    corpus = read_sources(make_rows(4, codes=cells), multi_label="codes")
    assert get_label_values(corpus) == {"codes_a": [1, 1, 0, 0], "codes_b": [0, 1, 1, 0]}
    assert {schema.label_group for schema in corpus.traits.values()} == {"codes"}


@pytest.mark.parametrize(
    "options", [{"multi_label": "tag=codes"}, {"label": "tag=codes", "multi_label": "codes"}], ids=["pair", "label"]
)
def test_parse_code_column_names_numeric_codes(options):
    corpus = read_sources(make_rows(3, codes=["4,27", "4.0", "27 3"]), **options)
    assert get_label_values(corpus) == {"tag_27": [1, 0, 1], "tag_3": [0, 0, 1], "tag_4": [1, 1, 0]}


def test_parse_code_column_keeps_comma_inside_code():
    corpus = read_sources(make_rows(2, codes=["Loss, grief;Work", "Work"]), multi_label="codes")
    assert set(corpus.traits) == {"codes_Loss grief", "codes_Work"}


@pytest.mark.parametrize(
    ("cells", "empty_codes", "expected"),
    [
        (["a", "b", "", ""], None, [1, 0]),
        (["a", "", "none", "b"], None, [1, 0, 0]),
        (["a", "", "b", ""], "uncoded", [1, 0]),
        (["a", "", "b", ""], "none", [1, 0, 0, 0]),
    ],
)
def test_parse_code_column_reads_empty_cells(cells, empty_codes, expected):
    corpus = read_sources(make_rows(4, codes=cells), multi_label="codes", empty_codes=empty_codes)
    assert get_label_values(corpus)["codes_a"] == expected
    assert corpus.labels["value"].notna().all()  # an empty row would delete a stored label


def test_parse_code_column_rejects_ambiguous_empty_cell():
    with pytest.raises(InputError, match=r"line 3: codes is empty.*empty_codes="):
        read_sources(make_rows(3, codes=["a", "", "b"]), multi_label="codes")


def test_expand_label_groups_joins_sources_with_different_codes():
    first = make_rows(2, id=["p1", "p2"], codes=["Work", "Home"])
    second = make_rows(1, id=["p3"], codes=["work;Money"])
    labels = get_label_values(read_sources(first, second, multi_label="codes"))
    assert labels == {"codes_Home": [0, 1, 0], "codes_Money": [0, 0, 1], "codes_Work": [1, 0, 1]}


def test_join_label_file_skips_text_of_sheet():
    stored = pd.DataFrame({"doc_id": ["d1", "d2"], "author_id": ["p1", "p2"]})
    corpus = read_sources(labels=make_rows(2, doc_id=["d1", "d2"], codes=["a", ""]), stored=stored, multi_label="codes")
    assert corpus.covariates.empty
    assert has_note(corpus, "1 empty cell taken as not coded yet")


@pytest.mark.parametrize(
    "cells",
    [
        ["3", "1,4", "2", "3,12"],
        ["1", "4,1", "4", "2"],
        ["1", "1,2,3", "2", "3"],
        ["1", "1;2", "2", "3"],
        ["[1]", "[2]", "[1]", "[3]"],
        ["Work", "Work;Home", "Money", "Work"],
        ["Work", "Work, Home", "Home", "Money"],
    ],
)
def test_find_code_list_rejects_label(cells):
    with pytest.raises(InputError, match=r"list of codes.*multi_label="):
        read_sources(make_rows(4, mood=cells), label="mood")


@pytest.mark.parametrize(
    ("cells", "options", "kind"),
    [
        (["3", "1,5", "2,5", "4"], {}, "continuous"),
        (["3", "4,2", "3,8", "2,2"], {}, "continuous"),
        (["3", "1,4", "2", "3,6"], {"scale": "mood=1-7"}, "continuous"),
        (["Yes, often", "Yes, rarely", "No", "Yes"], {}, "categorical"),
        (["Work", "Work;Home", "Home", "Work"], {"categorical": "mood"}, "categorical"),
    ],
)
def test_find_code_list_accepts_fractions_and_classes(cells, options, kind):
    assert read_sources(make_rows(4, mood=cells), label="mood", **options).traits["mood"].kind == kind


def test_parse_code_column_rejects_name_cut_at_its_commas():
    with pytest.raises(InputError, match='"or pain" looks like the end of a name'):
        read_sources(make_rows(2, codes=["Health, fatigue, or pain", "Work"]), multi_label="codes")

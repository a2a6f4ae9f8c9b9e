"""Dictionaries are read in the layouts in which they are published. All terms and weights here are made up."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from hyperpersona_dgl.exceptions import InputError, OptionError
from hyperpersona_dgl.features.lexicon import Dictionary
from hyperpersona_dgl.features.lexicon_readers import read_dictionary
from hyperpersona_dgl.features.tokenizer import tokenize_texts

TEXT = "glad glad grim day"
FLAG_ROWS = "glad\tfear\t0\nglad\tjoy\t1\ngrim\tfear\t1\ngrim\tjoy\t0\nword\tfear\t0\nword\tjoy\t0\n"
LICENCE = "".join(f"Clause {number}: use it for research, and cite it.\n" for number in range(15)) + "......\n\n"
NORMS = "Word,Valence,Arousal,POS\nglad,8,0,Adj\ngrim,2,NA,Adj\nsun,5,3,Noun\n"


def read_content(name, content, aggregate="auto"):
    Path(name).write_text(content)
    return read_dictionary(name, aggregate=aggregate)


def score_content(name, content, aggregate="auto", text=TEXT):
    dictionary = read_content(name, content, aggregate)
    return dict(zip(dictionary.categories, dictionary.compute_scores(tokenize_texts([text]))[0], strict=True))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("nrc.txt", FLAG_ROWS),
        ("nrc.txt", LICENCE + FLAG_ROWS),
        ("nrc.csv", FLAG_ROWS.replace("\t", ",")),
        ("nrc.tsv", "Word\tEmotion\tScore\n" + FLAG_ROWS),
        ("nrc.tsv", "term\tcategory\tassociation\n" + FLAG_ROWS),
        ("nrc.tsv", "Begriff\tGefühl\tWert\n" + FLAG_ROWS),
        ("nrc.txt", "English Word\tfear\tjoy\tDanish Word\nhappy\t0\t1\tglad\nugly\t1\t0\tgrim\n"),
        ("nrc.csv", "English (en),Danish (da),fear,joy\nglad,a,0,1\ngrim,b,1,0\n"),
        ("tidy.csv", "word,sentiment\nglad,joy\ngrim,fear\n"),
        ("pairs.txt", "glad\tjoy\nsun\tjoy\ngrim\tfear\n"),
        ("years.csv", "Word,Word Count,fear,joy\nGLAD,7,0,2009\nGRIM,9,2011,-2020\nSUN,3,0,0\n"),
        ("a.yml", "mood:\n  joy: [gla*, no]\n  fear:\n    - grim\n"),
        ("a.cat", "joy\n\tGLA* (1)\nbad\n\tfear\n\t\tGRIM (1)\n\t\tDARK_DAY (1)\n\t\t@RULE [A NEAR B] (1)\n"),
    ],
)
def test_read_dictionary_reads_membership_layout(name, content):
    assert score_content(name, content) == {"fear": 25, "joy": 50}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("tone.txt", "glad\t3\ngrim\t-2\nnot good\t-2\n"),
        ("tone.txt", "glad 3\ngrim -2\nnot good -2\n"),
        ("tone.csv", "glad;3,0\ngrim;-2\n"),
        ("tone.txt", '":)\t1.0\t0.4\t[1, 1]\nglad\t3.0\t0.5\t[2, 4]\ngrim\t-2.0\t0.5\t[-1, -3]\n'),
        ("tone.tsv", '"glad"\t"3"\n"grim"\t"-2"\n'),
        ("tone.csv", "glad,3\n,\ngrim,-2\n"),
        ("tone.yml", "glad: 3\ngrim: -2\n"),
    ],
    ids=["afinn", "spaces", "decimal comma", "vader", "quoted", "empty row", "yaml"],
)
def test_read_dictionary_reads_signed_weights_as_rate(name, content):
    assert score_content(name, content) == {"tone": 1}


@pytest.mark.parametrize(
    "content", ["glad\nsunny day\n", ";;;;\n; Cite me, please.\n;\n\nglad\nsun\n", "word\nglad\n", "sun, glad, fine\n"]
)
def test_read_dictionary_names_list_after_file(content):
    assert score_content("cheer.txt", content) == {"cheer": 50}


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("norms.csv", NORMS, {"Valence": 6, "Arousal": 0}),
        ("NRC-VAD.txt", "glad\t.8\t.5\t.5\ngrim\t.2\t.5\t.5\n", {"valence": 0.6, "arousal": 0.5, "dominance": 0.5}),
        ("tags.txt", "joy\tglad\t0.8\njoy\tgrim\t0.2\n", {"joy": 0.6}),
        ("old.txt", LICENCE + "term\tscore\tAffectDimension\nglad\t0.8\tjoy\ngrim\t0.2\tjoy\n", {"joy": 0.6}),
    ],
)
def test_read_dictionary_averages_weights_only_on_request(name, content, expected):
    with pytest.raises(OptionError, match='aggregate="mean"'):
        read_content(name, content)
    assert score_content(name, content, "mean") == pytest.approx(expected)


def test_read_dictionary_reads_spreadsheet_without_header():
    pd.DataFrame([["glad", 3], ["grim", -2]]).to_excel("tone.xlsx", header=False, index=False)
    assert read_dictionary("tone.xlsx").weights == [[(0, 3)], [(0, -2)]]


def test_read_dictionary_names_unread_column(capsys):
    read_content("norms.csv", NORMS, "mean")
    assert "left out POS" in capsys.readouterr().err


def test_read_dictionary_keeps_rate_of_unit_weights():
    assert score_content("a.csv", "term,category,weight\nglad,joy,1\n") == {"joy": 0.5}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", "glad\t3\ngrim\nsun\t1\nfog\t-1\n", "line 2: .* not 2 cells"),
        ("a.csv", "good,bad\nglad,grim\nsun,fog\n", "cannot tell what its columns hold"),
        ("a.csv", "term,category,f,g\nglad,joy,1,2\n", "each of f, g could hold the weights"),
        ("a.txt", "%\n1\tjoy\n%\nglad\t1\n", "must end in .dic"),
        ("a.yml", "joy: [*ful]", "not valid YAML"),
        ("a.yml", "a: &x [glad]\nb: [*x, *x]", "alias"),
        ("a.cat", "GLAD (1)\n", "has no category"),
    ],
)
def test_read_dictionary_rejects_unclear_file(name, content, message):
    with pytest.raises(InputError, match=message):
        read_content(name, content)


def test_compute_scores_pools_means_by_matches():
    dictionary = read_content("norms.csv", NORMS, "mean")
    scores = dictionary.compute_scores(tokenize_texts(["glad glad and", "grim", "fog"]), np.array([0, 0, 1]))
    np.testing.assert_array_equal(scores, [[6, 0], [np.nan, np.nan]])


@pytest.mark.parametrize(
    ("term", "text", "expected"),
    [
        ("親切*", "親切な人", 50),
        ("*快乐", "我很快乐", 50),
        ("peur*", "j’ai l'impression d'avoir peur", 100 / 7),
        ("angoiss*", "par l’angoisse qu'il a", 100 / 6),
        ("j'", "j'ai faim", 100 / 3),
        ("c'est", "c'est l'eau", 50),
        ("ansia", "un po' dell'ansia", 25),
        ("all", "all's well", 0),
    ],
)
def test_compute_scores_matches_inside_unspaced_or_elided_words(term, text, expected):
    assert score_content("a.dic", f"%\n1\tmood\n%\n{term}\t1\n", text=text) == {"mood": pytest.approx(expected)}


def test_from_dict_keeps_meaning_of_released_dictionary():
    serialized = {"categories": ["a"], "terms": [[["l'eau"], [], []]], "weights": [[[0, 1.0]]], "intercepts": None}
    assert Dictionary.from_dict(serialized).compute_scores(tokenize_texts(["de l'eau"])).item() == 50


def test_read_dictionary_skips_lines_of_any_white_space():
    Path("plain.txt").write_text("cat\ndog\n", "utf-8")
    Path("spaced.txt").write_text("cat\n\N{NO-BREAK SPACE}\n\v\ndog\n", "utf-8")
    assert read_dictionary("spaced.txt").terms == read_dictionary("plain.txt").terms

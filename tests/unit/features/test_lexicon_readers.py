import pytest

from hyperpersona_dgl.exceptions import InputError
from tests.support.features import SAMPLE_DIC, score_texts

TEXT = "I'm kind of crying, and I don't know"
WIDE_TABLE = "DicTerm,self,sad,hedge\ni,X,,\ni'm,X,,\ndon't,,,X\ncr*,,X,\nkind of,,,x\nkind,,X,\n"
LONG_TABLE = "Word;Category\ni;self\ni'm;self\ncr*;sad\ndon't;hedge\nkind of;hedge\n"


def test_read_dictionary_accepts_uppercase_utf16_with_blank_lines():
    content = "\n" + SAMPLE_DIC.upper().replace("\n", "\t\t\r\n\r\n")
    expected = {name.upper(): scores for name, scores in score_texts(SAMPLE_DIC, TEXT).items()}
    assert score_texts(content, TEXT, encoding="utf-16") == expected


def test_read_dictionary_accepts_spaces_for_tabs():
    assert score_texts(SAMPLE_DIC.replace("\t", "   "), TEXT, encoding="utf-8-sig") == score_texts(SAMPLE_DIC, TEXT)


@pytest.mark.parametrize(
    ("name", "content"),
    [("mine.dicx", WIDE_TABLE), ("mine.csv", WIDE_TABLE), ("mine.csv", LONG_TABLE)],
    ids=["dicx", "wide", "long"],
)
def test_read_dictionary_table_equals_dic(name, content):
    assert score_texts(content, TEXT, name=name) == score_texts(SAMPLE_DIC, TEXT)


def test_read_dictionary_names_single_category_after_file():
    assert score_texts("word;score\ngood;0,5\nbad;-2\n", "good good bad day", name="tone.csv") == {"tone": [-0.25]}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.dic", "1\tself\n%\ni\t1\n", "line 1: .* starts with a line that holds only %"),
        ("a.dic", "%\n1\tself\ni\t1\n", "line 3: .* among the categories"),
        ("a.dic", "%\n1\tself\n1\tother\n%\ni\t1\n", "line 3: .* already"),
        ("a.dic", "%\n1\tself\n%\ni\t1\n\nme\t7\n", 'line 6: "7" is not the number of a category'),
        ("a.dic", "%\n1\tself\n%\ni\tself\n", 'line 4: "self" is not the number'),
        ("a.dic", "%\n1\tself\n%\ni\t1\nme\n", 'line 5: "me" has no category'),
        ("a.dic", "%\n1\tn_words\n%\ni\t1\n", "line 2: a category cannot be named"),
        ("a.dic", "%\n1\tself\n", "line 2: the file ends"),
        ("a.dic", "%\n1\tself\n%\n", "has no terms"),
        ("a.dicx", "DicTerm,self\ni,X\nme,maybe\n", 'line 3: "me" has "maybe" for self'),
        ("a.csv", "term,category,weight\ni,self,1\nme,self,inf\n", "line 3: .* Give a number"),
        ("a.csv", "term,category,weight\ni,self,1\n,self,2\n", "line 3: the term has 0"),
        ("a.csv", "a,b\n1,2\n", "needs a column named term"),
    ],
)
def test_read_dictionary_error_names_line(name, content, message):
    with pytest.raises(InputError, match=message):
        score_texts(content, "I", name=name)

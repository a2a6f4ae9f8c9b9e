import pandas as pd
import pytest

from hyperpersona_dgl.analysis.validation.text_parts import allocate_words, split_halves


def test_allocate_words_takes_texts_in_order():
    documents = pd.DataFrame({"unit": list("aaab"), "question": None, "n_words": [6, 6, 6, 4]})
    assert allocate_words(documents, 10).tolist() == [6, 4, 0, 4]


def test_allocate_words_keeps_share_of_each_question():
    documents = pd.DataFrame({"unit": "a", "question": ["long", "short"], "n_words": [80, 20]})
    assert allocate_words(documents, 10).tolist() == [8, 2]


@pytest.mark.slow
def test_split_halves_ignores_distant_sentence_boundary():
    halves = split_halves(["Yes. I walked to work in the rain again today", "so tired"], "en")
    assert halves == [("Yes. I walked to work", "in the rain again today"), ("so", "tired")]

import numpy as np
import pandas as pd
import pytest

from hyperpersona_dgl.corpus.columns.pii import make_pseudonym
from hyperpersona_dgl.datasets.leakage_groups import assign_leakage_groups
from tests.support.near_duplicates import EDITS, PROMPT, make_random_texts


def assign_groups(texts, author_ids=None, salt=""):
    doc_ids = list(map(str, range(len(texts))))
    documents = pd.DataFrame({"doc_id": doc_ids, "author_id": author_ids or doc_ids, "text": texts})
    return assign_leakage_groups(documents.assign(unit=pd.factorize(documents["author_id"])[0]), salt)


@pytest.mark.parametrize("prefix", ["", PROMPT], ids=["plain", "prompt"])
@pytest.mark.parametrize(("word_count", "edit_text"), EDITS)
def test_assign_leakage_groups_links_near_duplicates_only(word_count, edit_text, prefix):
    texts = make_random_texts(50, word_count)
    groups = assign_groups([prefix + text for text in (*texts, *map(edit_text, texts))])
    assert len(set(groups[:50])) == 50
    assert np.mean(groups[:50] == groups[50:]) >= 0.98


@pytest.mark.parametrize("word_count", [1, 3, 10])
def test_assign_leakage_groups_ignores_shared_prompt(word_count):
    texts = dict.fromkeys(PROMPT + text for text in make_random_texts(60, word_count))
    assert len(set(assign_groups(list(texts)))) == len(texts)


def test_assign_leakage_groups_links_many_variants_of_one_text():
    texts = [f"{text} copy{number}" for text in make_random_texts(30, 30) for number in range(10)]
    assert assign_groups(texts).tolist() == np.repeat(range(30), 10).tolist()


@pytest.mark.parametrize("stock_answer", ["none", "I would rather not say anything about this one"])
def test_assign_leakage_groups_ignores_stock_answer(stock_answer):
    author_ids = [f"p{number}" for number in range(100)]
    texts = [*make_random_texts(100, 30), *[stock_answer] * 8]
    assert len(set(assign_groups(texts, author_ids + author_ids[:8]))) == 100


def test_assign_leakage_groups_links_people_with_same_short_answers():
    answers = make_random_texts(6, 2)
    assert assign_groups(answers + answers[:3], list("aaabbbccc")).tolist() == [0, 1, 0]


def test_assign_leakage_groups_keeps_opposite_short_answers_apart():
    assert assign_groups(["I feel very sad today", "I feel very happy today"]).tolist() == [0, 1]


def test_assign_leakage_groups_links_text_without_spaces():
    text = "今天早上我去公园散步看见很多人在跑步"
    assert assign_groups([text, text[:9] + "还" + text[9:], text[::-1]]).tolist() == [0, 0, 1]


def test_assign_leakage_groups_links_forms_of_one_id():
    author_ids = ["ann@example.org", make_pseudonym("ann@example.org", "salt"), "P1", "p1", "p2"]
    assert assign_groups(make_random_texts(5, 10), author_ids, "salt").tolist() == [0, 0, 1, 1, 2]

import json
import re
from fnmatch import fnmatchcase

import numpy as np
import pandas as pd
import pytest

from hyperpersona_dgl.features.lexicon import Dictionary, Term
from tests.support.features import SAMPLE_DIC, score_texts
from tests.support.paths import SAMPLE_PATH

CONTEXT_HEADER = "%\n01\tpronoun (Pronouns)\n\t2\tdiscrep\n3\tposemo\n4\tfiller\n%\ni\t1\nwould\t2\n"
CONTEXT_TEXTS = ("I like it", "so like it", "would like it", "kind of it", "kind to it")
ONE_THIRD = pytest.approx(100 / 3)


def test_compute_scores_counts_most_specific_term():
    scores = score_texts(SAMPLE_DIC, "I’m crying. I don't like cream, kind of. Kind! Of", "kind :(", "of course")
    assert scores["self"] == [20, 0, 0]
    assert scores["sad"] == [20, 200, 0]  # no phrase crosses punctuation, or continues into the next text
    assert scores["hedge"] == [40, 0, 0]


def test_compute_scores_is_nan_without_words():
    assert np.isnan(score_texts(SAMPLE_DIC, "of course", "...")["self"][1])


def test_compute_scores_applies_liwc2015_context():
    scores = score_texts(CONTEXT_HEADER + "(i) like*\t3\n(discrep) like\t3\nlike\t4\n", *CONTEXT_TEXTS)
    assert scores["posemo"] == [ONE_THIRD, 0, ONE_THIRD, 0, 0]
    assert scores["pronoun"][0] == ONE_THIRD


def test_compute_scores_applies_liwc2007_rules():
    scores = score_texts(CONTEXT_HEADER + "like\t(01 2)3/4\nkind\t<of>4/3\n", *CONTEXT_TEXTS)
    assert scores["posemo"] == [ONE_THIRD, 0, ONE_THIRD, 0, ONE_THIRD]
    assert scores["filler"] == [0, ONE_THIRD, 0, ONE_THIRD, 0]


def test_compute_scores_adds_every_weight_and_intercept():
    lexicon = "term,category,weight\n_intercept,age,20\nmy,age,4\nmy son,age,40\nlol,age,-8\nlol,joy,2\n"
    assert score_texts(lexicon, "My son, lol lol", name="a.csv") == {"age": [27], "joy": [1]}


def sample_terms(rng, tokenized_texts):
    """Return random terms from the texts, some with wildcards, each with its set of categories."""
    categories_by_term = {}
    for _ in range(150):
        tokens = tokenized_texts[rng.integers(len(tokenized_texts))]
        start = rng.integers(len(tokens) - 3)
        words = tokens[start : start + rng.choice([1, 1, 2, 3])]
        if all(map(str.isalpha, words)):
            last_word = words[-1]
            pattern = [last_word, f"{last_word[:3]}*", f"*{last_word[-3:]}*"][rng.integers(3)]
            categories_by_term[(*words[:-1], pattern)] = set(rng.integers(4, size=2).tolist())
    return categories_by_term


def compute_reference_scores(tokens, categories_by_term):
    """Count one text a token at a time."""
    terms_by_priority = sorted(
        categories_by_term, key=lambda term: (-len(term), "*" in term[-1], -len("".join(term).replace("*", "")))
    )
    counts = np.zeros(4)
    position = 0
    while position < len(tokens):
        remaining = tokens[position:]
        matches = (
            term
            for term in terms_by_priority
            if len(term) <= len(remaining) and all(map(fnmatchcase, remaining, term, strict=False))
        )
        term = next(matches, ())
        counts[list(categories_by_term.get(term, ()))] += len(term)
        position += len(term) or 1
    return 100 * counts / sum(token[0].isalnum() for token in tokens)


@pytest.mark.parametrize("seed", range(5))
def test_compute_scores_matches_reference(seed):
    texts = pd.read_csv(SAMPLE_PATH)["text"][:25].tolist()
    tokenized_texts = [re.findall(r"\w+(?:'\w+)*|\S", text.lower()) for text in texts]
    categories_by_term = sample_terms(np.random.default_rng(seed), tokenized_texts)
    lines = ["\t".join([" ".join(term), *map(str, categories)]) for term, categories in categories_by_term.items()]
    scores = score_texts("%\n0 a\n1 b\n2 c\n3 d\n%\n" + "\n".join(lines), *texts)
    expected = [compute_reference_scores(tokens, categories_by_term) for tokens in tokenized_texts]
    np.testing.assert_allclose(pd.DataFrame(scores), expected, atol=1e-5)


def test_to_dict_uses_stored_keys():
    dictionary = Dictionary(["joy"], [Term(("like*",), before=(0,), after=("it",))], [[(0, 2.0)]], [1.0])
    assert json.loads(json.dumps(dictionary.to_dict())) == {
        "categories": ["joy"],
        "terms": [[["like*"], [0], ["it"]]],
        "weights": [[[0, 2.0]]],
        "intercepts": [1.0],
        "aggregate": "rate",
        "splits_elisions": False,
    }

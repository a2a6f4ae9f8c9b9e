import pandas as pd
import pytest

from hyperpersona_dgl.datasets.filters import has_min_words, mask_questions, resolve_questions
from hyperpersona_dgl.exceptions import OptionError

CATALOG = pd.DataFrame(
    {"question": ["Q1", "Q10", "Diary", None], "author_id": ["a", "a", "b", "c"], "n_words": [3, 4, 6, 7]}
)


@pytest.mark.parametrize(
    ("names", "expected"), [(["q1"], ["Q1"]), (["dia", "DIARY", "Q10"], ["Diary", "Q10"]), ([], [])]
)
def test_resolve_questions_matches_name_or_unique_prefix(names, expected):
    assert resolve_questions(CATALOG, names) == expected


@pytest.mark.parametrize(("name", "message"), [("Q", "several .*: Q1, Q10"), ("Q9", "none .*: Q1, Q10, Diary")])
def test_resolve_questions_rejects_ambiguous_or_unknown_name(name, message):
    with pytest.raises(OptionError, match=message):
        resolve_questions(CATALOG, [name])


@pytest.mark.parametrize(("questions", "expected"), [(["Q1"], [True, False, False, False]), ([], [True] * 4)])
def test_mask_questions_selects_named_or_all(questions, expected):
    assert mask_questions(CATALOG, questions).tolist() == expected


def test_has_min_words_sums_over_author():
    assert has_min_words(CATALOG, 7).tolist() == [True, True, False, True]

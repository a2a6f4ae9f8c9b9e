"""Labels from several sources become one trait only if their kinds and scales agree."""

import pytest

from hyperpersona_dgl.exceptions import HyperPersonaError
from tests.support.corpora import make_rows, read_sources


@pytest.mark.parametrize(
    ("first_columns", "second_columns", "message"),
    [
        ({"mood": "yn"}, {"mood": [1, 3, 5]}, "yes/no labels with scores from 1 to 5"),
        ({"mood": [1, 3, 5]}, {"mood": [20, 55, 90]}, "scores from 1 to 5 with scores from 20 to 90"),
        ({"mood": ["calm", "sad"]}, {"mood": [1, 3]}, "categories with scores"),
        ({"mood": [1], "neuroticism": [2, 4]}, {"emotional_stability": [2, 4]}, "negated stability"),
    ],
)
def test_find_label_conflict_rejects_mixed_labels(first_columns, second_columns, message):
    with pytest.raises(HyperPersonaError, match=message):
        read_sources(make_rows(**first_columns), make_rows(**second_columns), label="mood")


def test_merge_label_types_treats_few_zeros_and_ones_as_scores():
    corpus = read_sources(make_rows(2, mood=[0, 1]), make_rows(mood=[0, 7, 20]), label="mood")
    assert corpus.traits["mood"].kind == "continuous"

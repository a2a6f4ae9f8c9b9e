"""The shipped model, used without a store."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from hyperpersona_dgl import Study
from tests.support.paths import SAMPLE_PATH
from tests.support.results import get_metric


def test_evaluate_tests_shipped_model_without_store():
    table = pd.read_csv(SAMPLE_PATH)[:40]
    metrics = Study().evaluate(test=table.assign(O=(table["O"] == "y") * 2 + np.arange(40) / 40))
    assert get_metric(metrics, "auc", trait="N").value > 0.7
    assert get_metric(metrics, "r", trait="O").value > 0.2
    assert "rmse" not in set(metrics["metric"])
    assert list(Path().iterdir()) == []


@pytest.mark.parametrize(
    ("trait", "high_text", "low_text"),
    [
        ("E", "I love parties and I am always surrounded by friends.", "I hate everyone and never leave my room."),
        ("N", "I get anxious about the smallest things.", "Nothing ever bothers me, I am always calm."),
        ("C", "I make a list every morning and never miss a deadline.", "I leave everything to the last minute."),
        ("O", "I adore philosophy, modern art and strange new ideas.", "I prefer my usual routine to anything new."),
    ],
)
def test_predict_orders_self_descriptions(trait, high_text, low_text):
    high_score, low_score = Study().predict([high_text, low_text], trait=trait)["score"]
    assert high_score > low_score


def test_predict_withholds_label_for_neutral_text():
    (row,) = Study().predict("The bus comes at ten past eight.", trait="N").itertuples()
    assert row.label is None
    assert "too little evidence" in row.note
    assert 0.45 < row.score < 0.55

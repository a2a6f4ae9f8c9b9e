import numpy as np
import pandas as pd
import pytest

from hyperpersona_dgl.analysis.text_sampling import draw_random_texts, draw_uncertain_texts
from hyperpersona_dgl.datasets.coding_samples import find_random_ids, find_selected_ids

DOC_IDS = pd.Series([f"d{index}" for index in range(200)])
UNCERTAIN_IDS = set(DOC_IDS[:80])


def draw_after_uncertain_sample(seed):
    uncertain = pd.DataFrame({"doc_id": sorted(UNCERTAIN_IDS), "strategy": "uncertain", "sample_id": 1})
    random = draw_random_texts(DOC_IDS, UNCERTAIN_IDS, 40, seed).assign(sample_id=2)
    return pd.concat([uncertain, random], ignore_index=True), random["doc_id"][random["strategy"] == "random"]


@pytest.mark.parametrize("coded_count", [40, 20])
def test_find_random_ids_represents_uncertain_texts_in_proportion(coded_count):
    shares = []
    for seed in range(30):
        samples, sheet_ids = draw_after_uncertain_sample(seed)
        assert len(sheet_ids) == 40
        random_ids = find_random_ids(samples, UNCERTAIN_IDS | set(sheet_ids[:coded_count]))
        shares.append(len(random_ids & UNCERTAIN_IDS) / len(random_ids))
    assert np.mean(shares) == pytest.approx(80 / 200, abs=0.03)


def test_find_selected_ids_keeps_all_if_random_sheet_is_never_coded():
    samples, _ = draw_after_uncertain_sample(0)
    assert find_random_ids(samples, UNCERTAIN_IDS) == set()
    assert find_selected_ids(samples, UNCERTAIN_IDS) == UNCERTAIN_IDS


def test_draw_uncertain_texts_sums_codes_and_classes():
    predictions = pd.DataFrame(
        {
            "doc_id": ["a", "b", "c"] * 2,
            "trait": ["code"] * 3 + ["emotion"] * 3,
            "score": [0.01, 0.5, 0.3, 0.9, 0.9, 0.45],
            "probabilities": [None] * 3 + [[0.9, 0.05, 0.05], [0.9, 0.05, 0.05], [0.45, 0.45, 0.1]],
        }
    )
    assert draw_uncertain_texts(predictions, 2)["doc_id"].tolist() == ["c", "b"]

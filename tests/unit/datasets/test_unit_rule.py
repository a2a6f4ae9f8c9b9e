import numpy as np
import pandas as pd
import pytest

from hyperpersona_dgl.datasets.unit_rule import infer_unit

DOCUMENTS = pd.DataFrame({"author_id": np.arange(200) // 2, "row_id": np.arange(200)})
AUTHOR_LABELS = pd.Series(DOCUMENTS["author_id"] % 7, dtype=float)


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        pytest.param(AUTHOR_LABELS, "author", id="constant within authors"),
        pytest.param(AUTHOR_LABELS.mask(AUTHOR_LABELS.index < 5, 99), "author", id="few disagreements"),
        pytest.param(AUTHOR_LABELS.mask(AUTHOR_LABELS.index % 3 == 0, 99), "row", id="many disagreements"),
        pytest.param(pd.Series(np.arange(200) % 25 == 0, dtype=float), "row", id="rare outcome of a row"),
    ],
)
def test_infer_unit_by_disagreement_rate(labels, expected):
    assert infer_unit(DOCUMENTS, labels) == expected

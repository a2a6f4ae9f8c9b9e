import numpy as np
import pandas as pd
import pytest

from hyperpersona_dgl.core.outcomes import Outcome, Outcomes
from hyperpersona_dgl.datasets.units import Units
from hyperpersona_dgl.evaluation.cross_fitting import check_split
from hyperpersona_dgl.exceptions import InsufficientDataError


@pytest.mark.parametrize(
    ("folds", "message"),
    [
        ([0, 0, 0, 0, 0, 1, 1, 1], "has 3 labeled authors for trait y; at least 4"),
        ([0, 1, 0, 1, 0, 1, 0, 1], "has a constant label for trait y"),
    ],
)
def test_check_split_rejects_untrainable_split(folds, message):
    values = np.arange(8.0)[:, None] % 2
    units = Units(pd.DataFrame(), Outcomes((Outcome("y", "binary"),)), values, np.ones((8, 1), bool), np.arange(8))
    with pytest.raises(InsufficientDataError, match=message):
        check_split(units, np.array(folds), fold=0)

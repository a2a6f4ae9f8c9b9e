"""Estimate what the feature mask costs, with a linear model that is quick to fit on any subset of the features."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge
from sklearn.preprocessing import scale

from hyperpersona_dgl.utils.arrays import Array
from pretraining.corpora import CORPORA
from pretraining.dataset import CorpusEncoder

_PROBED_CORPORA = ("affect_essays", "brighter_en", "sad_stress", "tydip_politeness")  # small, with graded labels
_RIDGE_PENALTY = 1_000  # on standardized features
_RANDOM_MASK_COUNT = 5


def estimate_mask_cost(is_kept: Array, tables: Mapping[str, pd.DataFrame], encoder: CorpusEncoder) -> dict[str, float]:
    """Return the mean development r of ridge regression on all features, the kept ones, and as many random ones."""
    rng = np.random.default_rng(0)
    masks = [("all", np.ones_like(is_kept)), ("kept", is_kept)]
    masks += [("random", rng.permutation(is_kept)) for _ in range(_RANDOM_MASK_COUNT)]
    results = []
    for corpus in CORPORA:
        if corpus.name not in _PROBED_CORPORA:
            continue
        table = tables[corpus.name]
        vectors = scale(encoder.encode(corpus.name, table).docs.vectors.astype(float))
        labels = table[list(corpus.labels)].to_numpy(float)
        is_training = (table["part"] == "train").to_numpy()
        for name, mask in masks:
            ridge = Ridge(_RIDGE_PENALTY).fit(vectors[is_training][:, mask], labels[is_training])
            scores = pd.DataFrame(ridge.predict(vectors[~is_training][:, mask]))
            results.append((name, scores.corrwith(pd.DataFrame(labels[~is_training])).mean()))
    return pd.DataFrame(results, columns=["mask", "r"]).groupby("mask")["r"].mean().round(3).to_dict()

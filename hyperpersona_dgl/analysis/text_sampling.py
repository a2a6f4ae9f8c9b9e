"""Choose the texts to code next: at random, or where a model is least sure.

Each `draw_` function returns the columns doc_id and strategy, as `save_sample` stores them.
"""

from collections.abc import Collection

import numpy as np
import pandas as pd

from hyperpersona_dgl.storage.samples import PRECODED_STRATEGY, RANDOM_STRATEGY, UNCERTAIN_STRATEGY
from hyperpersona_dgl.utils.arrays import Array


def draw_random_texts(doc_ids: pd.Series, coded_ids: Collection[str], count: int, seed: int) -> pd.DataFrame:
    """Draw from `doc_ids` in random order until `count` uncoded documents have come up.

    Coded documents that come up meanwhile are part of the sample, with `PRECODED_STRATEGY`. Without them, it would
    represent only the texts that were left after a model had selected the difficult ones.
    """
    drawn_ids = doc_ids.sample(frac=1, random_state=np.random.default_rng(seed))
    is_uncoded = ~drawn_ids.isin(coded_ids)
    preceding_uncoded_counts = is_uncoded.cumsum() - is_uncoded
    sample = pd.DataFrame({"doc_id": drawn_ids, "strategy": np.where(is_uncoded, RANDOM_STRATEGY, PRECODED_STRATEGY)})
    return sample[preceding_uncoded_counts < count]


def draw_uncertain_texts(predictions: pd.DataFrame, count: int) -> pd.DataFrame:
    """Return the `count` documents with the greatest uncertainty, summed over the traits.

    `predictions` has a row for each scored document and trait, with the columns doc_id, trait, score and probabilities.
    """
    uncertainties = []
    for _, rows in predictions.groupby("trait"):
        is_categorical = rows["probabilities"].notna().all()
        scores = np.stack(rows["probabilities"].tolist()) if is_categorical else rows[["score"]].to_numpy()
        uncertainties.append(pd.Series(compute_uncertainty(scores), rows["doc_id"]))
    totals = pd.concat(uncertainties).groupby(level=0, sort=False).sum()
    return pd.DataFrame({"doc_id": totals.nlargest(count).index, "strategy": UNCERTAIN_STRATEGY})


def compute_uncertainty(scores: Array) -> Array:
    """Map one trait's probabilities [cases, columns] to uncertainties [cases], from 0 (certain) to 1 (a tie).

    That of a yes/no trait is proportional to its variance. That of classes is the ratio of the second greatest
    probability to the greatest.
    """
    if scores.shape[1] == 1:
        return 4 * scores[:, 0] * (1 - scores[:, 0])
    sorted_scores = np.sort(scores, axis=1)
    return sorted_scores[:, -2] / sorted_scores[:, -1]

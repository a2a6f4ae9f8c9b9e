"""Decide which coded documents represent the store, from the record of `hp sample`.

In every function `samples` is the result of `read_samples`, and `coded_ids` holds the doc_id of each coded document.
"""

from collections.abc import Collection

import pandas as pd

from hyperpersona_dgl.core.outcomes import Outcomes
from hyperpersona_dgl.storage.samples import RANDOM_STRATEGY, UNCERTAIN_STRATEGY

_MIN_SAMPLED_FRACTION = 0.5  # a questionnaire score overlaps a sample too, but most of its documents lie outside it


def find_coded_traits(outcomes: Outcomes, labels: pd.DataFrame, samples: pd.DataFrame) -> list[str]:
    """Return the traits that were coded text by text: the multi-label ones, and those that came back on a sheet.

    `labels` has the columns doc_id and trait.
    """
    sampled_fractions = labels["doc_id"].isin(samples["doc_id"]).groupby(labels["trait"]).mean()
    return [
        outcome.name
        for outcome in outcomes
        if outcome.label_group or sampled_fractions.get(outcome.name, 0) > _MIN_SAMPLED_FRACTION
    ]


def find_random_ids(samples: pd.DataFrame, coded_ids: Collection[str]) -> set[str]:
    """Return the coded documents that together form a simple random sample of the store.

    A random draw can hit a document that is coded for another reason. If only part of the sheet was coded, only the
    same part of these hits counts, since they would otherwise be overrepresented.
    """
    is_uncertain = samples["strategy"] == UNCERTAIN_STRATEGY
    draws = samples[~is_uncertain].sample(frac=1, random_state=0)  # an order that is unrelated to the labels
    draws = draws.assign(
        is_coded=draws["doc_id"].isin(coded_ids),
        is_hit=(draws["strategy"] != RANDOM_STRATEGY) | draws["doc_id"].isin(samples["doc_id"][is_uncertain]),
    )
    random_ids: set[str] = set()
    for _, sample in draws.groupby("sample_id"):
        sheet = sample[~sample["is_hit"]]
        hits = sample[sample["is_hit"] & sample["is_coded"]]
        coded_fraction = sheet["is_coded"].mean() if len(sheet) else 1.0
        random_ids.update(sheet["doc_id"][sheet["is_coded"]], hits["doc_id"][: round(coded_fraction * len(hits))])
    return random_ids


def find_selected_ids(samples: pd.DataFrame, coded_ids: Collection[str]) -> set[str]:
    """Return the documents that a model selected as uncertain, except those that a random draw also hit."""
    uncertain_ids = set(samples["doc_id"][samples["strategy"] == UNCERTAIN_STRATEGY])
    return uncertain_ids - find_random_ids(samples, coded_ids)

"""Infer whether a trait's label describes an author or one row, such as a wave of a survey."""

import numpy as np
import pandas as pd

from hyperpersona_dgl.core.outcomes import OutcomeUnit

# The share of authors whose rows may disagree, as through a typo or a birthday between waves.
_MAX_DISAGREEMENT_RATE = 0.1
# A rare outcome seldom differs between any two rows, so the rate must also be well below that expected by chance.
_MAX_RATIO_TO_CHANCE = 0.25


def infer_unit(documents: pd.DataFrame, values: pd.Series) -> OutcomeUnit:
    """Return "author" if nearly every author with several labeled rows has one value, and otherwise "row".

    Parameters
    ----------
    documents : DataFrame
        Each document's `author_id` and `row_id`.
    values : Series
        Each document's label or NaN, with the index of `documents`.
    """
    rows = documents[["author_id", "row_id"]].assign(value=values).dropna().drop_duplicates()
    repeated_authors = rows.groupby("author_id")["value"].agg(["size", "nunique"]).query("size > 1")
    if repeated_authors.empty:
        return "author"

    value_shares = rows["value"].value_counts(normalize=True).to_numpy()
    row_count_shares = repeated_authors["size"].value_counts(normalize=True)
    chance_agreement = sum(share * np.sum(value_shares**row_count) for row_count, share in row_count_shares.items())
    max_rate = min(_MAX_DISAGREEMENT_RATE, _MAX_RATIO_TO_CHANCE * (1 - chance_agreement))
    disagreement_rate = (repeated_authors["nunique"] > 1).mean()
    return "author" if disagreement_rate <= max_rate else "row"

"""Record which documents were drawn for coding, and by which strategy."""

import pandas as pd

from hyperpersona_dgl.storage.store import Store

# The stored values of `_samples.strategy`, which must never change.
RANDOM_STRATEGY = "random"
UNCERTAIN_STRATEGY = "uncertain"
PRECODED_STRATEGY = "precoded"  # drawn at random, but left off the sheet because it already had labels


def read_samples(store: Store) -> pd.DataFrame:
    """Return the columns sample_id, doc_id and strategy, with a row for each document of each sample."""
    with store.open() as session:
        return session.fetch_dataframe("select sample_id, doc_id, strategy from _samples order by sample_id, doc_id")


def save_sample(store: Store, sample: pd.DataFrame) -> None:
    """Store the columns doc_id and strategy of `sample` under a new sample id."""
    with store.open(write=True) as session:
        sample_id = session.execute("select coalesce(max(sample_id), 0) + 1 from _samples").scalar_one()
        session.insert_rows("_samples", sample.assign(sample_id=sample_id).reset_index(drop=True))

"""Small surveys, and functions that ingest them and read the store, for tests of a study that changes."""

import json

import pandas as pd
import pytest

from hyperpersona_dgl import HyperPersonaError, Study
from tests.support.factories import make_synthetic_corpus
from tests.support.results import hash_store_views

SHORT_ANSWERS = ["fine", "tired", "fine", "sad", "happy", "fine", "calm", "bored", "tired", "worried", "angry", "well"]

parametrize_text_length = pytest.mark.parametrize("short", [False, True], ids=["long", "short"])


def make_survey(row_count=12, seed=0, short=False, **columns):
    """Return a survey with a participant, text, age and neuroticism score in each row, plus `columns`."""
    if short:
        texts = pd.Series(SHORT_ANSWERS).sample(frac=1, random_state=seed)
    else:
        texts = make_synthetic_corpus(row_count, seed, sentence_count=2)["text"]
    default_columns = {
        "participant": [f"p{index:02}" for index in range(row_count)],
        "text": list(texts)[:row_count],
        "age": range(20, 20 + row_count),
        "neuroticism": [1 + (index + seed) % 5 for index in range(row_count)],
    }
    return pd.DataFrame(default_columns | columns)


def ingest_tables(*tables, **options):
    """Ingest into the default store, assert that a repeat would change nothing, and return the nonzero counts."""
    counts = Study().ingest(*tables, **options).iloc[0].to_dict()
    repeat_counts = Study().ingest(*tables, dry_run=True, **options).iloc[0]
    assert not repeat_counts[["new", "relabelled", "moved", "updated"]].any(), repeat_counts
    return {name: count for name, count in counts.items() if count and name != "labels"}


def assert_ingest_rejected(*tables, **options):
    """Assert that an ingest fails and leaves the store unchanged, and return its error message."""
    views_before = hash_store_views(Study().path)
    with pytest.raises(HyperPersonaError, match="Nothing was stored") as error:
        ingest_tables(*tables, **options)
    assert hash_store_views(Study().path) == views_before
    return str(error.value)


def read_stored_answers(trait="N"):
    """Return each stored document's row, author, question, text, metadata and label, indexed by `doc_id`."""
    answers = Study().sql(
        "select doc_id, row_id, author_id, question, text, meta, value from answers join documents using (doc_id, "
        f"author_id) left join (from labels where trait = '{trait}') using (doc_id) order by doc_id"
    )
    return answers.assign(meta=answers["meta"].map(json.loads)).set_index("doc_id")


def replace_cells(table, row, **cells):
    """Return a copy of `table` with the named cells of one row replaced."""
    table = table.astype({name: object for name in cells if name in table})
    for name, cell in cells.items():
        table.loc[row, name] = cell
    return table

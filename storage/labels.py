"""Present the stored labels as users wrote them."""

import pandas as pd

from hyperpersona_dgl.storage import documents
from hyperpersona_dgl.storage.store import Store

# Equality to four decimals survives a spreadsheet. A label with under three decimals could equal a score by chance.
_SELECT_PREDICTED_TRAITS = """
with scores as (
    select doc_id, trait, score from _predictions
    union all select doc_id, trait, score from _row_predictions join _documents using (row_id)
    union all select doc_id, trait, score from _author_predictions join _documents using (author_id)
)
select trait from new_labels left join scores using (doc_id, trait) group by trait
having 2 * count(distinct doc_id) filter (abs(score - value) < 1e-4 and value <> round(value, 2))
    > count(distinct doc_id)
order by trait
"""


def read_label_table(store: Store) -> pd.DataFrame:
    """Return one column per trait, indexed by the doc_id of the labeled documents. Classes appear by name."""
    table = documents.read_labels(store).pivot(index="doc_id", columns="trait", values="value")
    for outcome in documents.read_outcomes(store):
        if outcome.kind == "categorical":
            table[outcome.name] = table[outcome.name].map(dict(enumerate(outcome.classes)))
    return table.rename_axis(columns=None)


def find_predicted_traits(store: Store, labels: pd.DataFrame) -> list[str]:
    """Return the traits for which most of `labels` (doc_id, trait, value) equal a model's stored score of that text."""
    if labels.empty or not store.exists():
        return []
    with store.open() as session:
        session.register_table("new_labels", labels[["doc_id", "trait", "value"]].dropna().reset_index(drop=True))
        return list(session.execute(_SELECT_PREDICTED_TRAITS).scalars())

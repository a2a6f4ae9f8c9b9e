"""The store's small tables, for SQLAlchemy Core. Migrations create them, and tables with vectors go through Arrow."""

from sqlalchemy import TableClause, column, table

# The tables whose rows belong to a run, and are deleted with it.
RUN_TABLE_NAMES = (
    "_runs",
    "_folds",
    "_metrics",
    "_outdated",
    "_predictions",
    "_row_predictions",
    "_author_predictions",
)
# The tables of scores that are pooled over several documents, each with its id column.
POOLED_PREDICTION_ID_COLUMNS = {"_row_predictions": "row_id", "_author_predictions": "author_id"}

# The stored values of `_outdated.reason`, which must never change.
REASON_LABELS_CHANGED = "labels"
REASON_TEXTS_REPLACED = "texts"
REASON_TEXTS_DELETED = "deleted"


def _declare_table(name: str, column_names: str) -> TableClause:
    return table(name, *map(column, column_names.split()))


settings = _declare_table("_settings", "name value")
labels = _declare_table("_labels", "doc_id trait value")
traits = _declare_table("_traits", "trait kind classes low high reversal composite_items alpha label_group")
tombstones = _declare_table("_withdrawn", "digest")
outdated_runs = _declare_table("_outdated", "run_id trait reason")
runs = _declare_table("_runs", "run_id created_at kind model config traits outcomes experiment weights record")
current_runs = _declare_table("current_runs", "trait run_id")
fold_checkpoints = _declare_table("_finished_folds", "job number scores")
feature_definitions = _declare_table("_feature_sources", "source name definition arrays")

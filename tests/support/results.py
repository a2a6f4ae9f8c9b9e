"""Read results and stores for assertions."""

import duckdb

_COMPARED_VIEWS = ("documents", "sentences", "words", "labels", "predictions", "author_predictions", "metrics")


def get_metric(metrics, metric, model="hyperpersona", trait="mean"):
    """Return the only row of a metrics table with this metric, model and trait."""
    is_match = (metrics.model == model) & (metrics.trait == trait) & (metrics.metric == metric)
    (row,) = metrics[is_match].itertuples()
    return row


def hash_store_views(path):
    """Return the row count and hash of each public view, to compare two stores."""
    with duckdb.connect(str(path), read_only=True) as connection:
        return {
            view: connection.sql(f"select count(*), sum(hash({view})) from {view}").fetchall()
            for view in _COMPARED_VIEWS
        }

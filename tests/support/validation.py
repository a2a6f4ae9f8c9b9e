"""Build validation samples from arrays, with no store."""

from unittest.mock import Mock

import numpy as np
import pandas as pd

from hyperpersona_dgl.analysis.validation.sample import Target, ValidationSample
from hyperpersona_dgl.analysis.validation.scorers import MeasureScorer, RunScorer
from hyperpersona_dgl.core.outcomes import Outcome


def make_validation_sample(scores, labels, *, name="trait", kind="continuous", is_measure=False, **unit_columns):
    """Return a sample with one row for each score. `unit_columns` may give `author_id`, `fold` and `group`."""
    scores, labels = (np.asarray(values, float).reshape(len(values), -1) for values in (scores, labels))
    units = pd.DataFrame({"author_id": np.arange(len(scores)), "fold": -1} | unit_columns)
    catalog = units.assign(doc_id=units.index, row_id=units.index)
    outcome = Outcome(name, kind, tuple("abc") if kind == "categorical" else ())
    target = Target(name, Mock(MeasureScorer if is_measure else RunScorer, catalog=catalog), name, outcome, "row")
    return ValidationSample(target, "row", units, scores, labels, outcome.to_decisions(scores).astype(float))


def index_rows(rows, group=None):
    """Return the rows of one group by their metric."""
    return {row.metric: row for row in rows if row.group == group}

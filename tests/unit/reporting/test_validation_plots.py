from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit, softmax

from hyperpersona_dgl.analysis.validation.accuracy import estimate_accuracy
from hyperpersona_dgl.analysis.validation.result import Validation, build_table
from hyperpersona_dgl.reporting.plots.validation import save_validation_figure
from tests.support.validation import make_validation_sample


@pytest.mark.slow
def test_save_validation_figure_draws_binary_and_categorical_labels():
    rng = np.random.default_rng(0)
    labels = np.eye(3)[rng.integers(3, size=150)]
    logits = labels + rng.normal(size=labels.shape)
    samples = [
        make_validation_sample(expit(logits[:, 0]), labels[:, 0], name="relapse", kind="binary"),
        make_validation_sample(softmax(logits, axis=1), labels, name="topic", kind="categorical"),
    ]
    table = build_table([row for sample in samples for row in estimate_accuracy(sample, seed=0)], ["relapse", "topic"])
    save_validation_figure(Validation(table, samples, [], {}), "scatter", Path("figure.svg"))
    svg = Path("figure.svg").read_text("utf-8")
    assert [text for text in ("AUC = .", "% of the class", "Observed") if text not in svg] == []

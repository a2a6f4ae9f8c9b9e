"""The calibration of texts that are shorter than the training texts."""

import numpy as np
import pytest
import torch

from hyperpersona_dgl.model.kinds.hyperpersona.short_texts import LengthCalibration, extract_excerpt, sample_rows

CALIBRATION = LengthCalibration(np.array([4.0, 100.0]), np.array([[1.0], [0.0]]), np.array([[0.2], [1.0]]))


@pytest.mark.parametrize(("word_count", "expected"), [(0, 3.0), (4, 3.0), (20, 6.5), (100, 10.0), (5000, 10.0)])
def test_calibrate_logits_interpolates_in_log_length(word_count, expected):
    assert CALIBRATION.calibrate_logits(torch.tensor([[10.0]]), np.array([word_count])).item() == pytest.approx(
        expected
    )


@pytest.mark.parametrize(
    ("text", "fraction", "first_paragraph", "expected"),
    [
        ("one two six ten", 0.5, 0, "one two"),
        ("one two six ten", 0.01, 3, "one"),
        ("one two\n\nsix ten", 0.7, 1, "six ten one"),
        ("一二三四五六七八", 0.5, 0, "一二三四"),
    ],
)
def test_extract_excerpt_ends_at_word_boundary(text, fraction, first_paragraph, expected):
    assert extract_excerpt(text, fraction, first_paragraph) == expected


def test_sample_rows_coincides_between_folds():
    all_rows = np.arange(100)
    even_rows = all_rows[::2]
    sample = all_rows[sample_rows(all_rows, 100, 10)]
    assert set(sample[sample % 2 == 0]) <= set(even_rows[sample_rows(even_rows, 100, 10)])

import numpy as np

from hyperpersona_dgl.model.calibration import fit_calibration


def test_fit_calibration_separates_rare_class_with_strong_signal():
    labels = (np.arange(1500) < 30) * 1.0
    for seed in range(30):
        scores = 0.6 * (labels - 0.02) + np.random.default_rng(seed).normal(0, 0.1, 1500)
        intercept, slope = fit_calibration(scores, labels, True)
        assert ((intercept + slope * scores > 0) == labels).mean() > 0.995

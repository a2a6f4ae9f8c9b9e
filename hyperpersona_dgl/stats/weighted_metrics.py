"""Compute metrics under many weightings of the same rows, so that a thousand resamples are a few matrix products.

In every function `weights` has the shape [resamples, rows], and each returned metric has the shape [resamples].
"""

import numpy as np

from hyperpersona_dgl.utils.arrays import Array

# A variance below this share of the whole sample's variance is rounding error, and counts as zero.
_VARIANCE_TOLERANCE = 1e-10


def compute_binary_metrics(
    y_true: Array, y_score: Array, weights: Array, is_predicted: Array | None = None
) -> dict[str, Array]:
    """Compute the metrics of a yes/no trait.

    Parameters
    ----------
    y_true : array [rows]
        Labels of 0 and 1.
    y_score : array [rows]
        Probabilities.
    weights : array [resamples, rows]
    is_predicted : bool array [rows], optional
        The rows that are predicted to be 1. By default, those with a score of 0.5 or more.

    Returns
    -------
    dict of array [resamples]
        `accuracy`, `precision`, `recall`, `f1`, `macro_f1`, `auc`, `brier`, `kappa` and `balanced_accuracy`.
    """
    is_positive = y_true == 1
    if is_predicted is None:
        is_predicted = y_score >= 0.5
    row_statistics = [
        is_positive & is_predicted,
        ~is_positive & is_predicted,
        is_positive & ~is_predicted,
        ~is_positive & ~is_predicted,
        (y_score - y_true) ** 2,
    ]
    sums = weights @ np.column_stack(row_statistics)
    true_positives, false_positives, false_negatives, true_negatives, squared_error = sums.T
    total = true_positives + false_positives + false_negatives + true_negatives
    positive_f1 = _divide_safely(2 * true_positives, 2 * true_positives + false_positives + false_negatives)
    negative_f1 = _divide_safely(2 * true_negatives, 2 * true_negatives + false_positives + false_negatives)
    return {
        "accuracy": _divide_safely(true_positives + true_negatives, total, default=np.nan),
        "precision": _divide_safely(true_positives, true_positives + false_positives),
        "recall": _divide_safely(true_positives, true_positives + false_negatives),
        "f1": positive_f1,
        "macro_f1": (positive_f1 + negative_f1) / 2,
        "auc": _compute_auc(is_positive, y_score, weights),
        "brier": _divide_safely(squared_error, total, default=np.nan),
        **compute_agreement(is_positive[:, None], is_predicted[:, None], weights),
    }


def compute_categorical_metrics(
    y_true: Array, y_score: Array, weights: Array, is_predicted: Array | None = None
) -> dict[str, Array]:
    """Compute the metrics of a categorical trait.

    Parameters
    ----------
    y_true : array [rows, classes]
        One-hot labels.
    y_score : array [rows, classes]
        Probabilities.
    weights : array [resamples, rows]
    is_predicted : bool array [rows, classes], optional
        The one-hot predictions. By default, the most probable class.

    Returns
    -------
    dict of array [resamples]
        `accuracy`; `macro_f1`, which as in scikit-learn averages over the classes that occur or are predicted;
        `auc`, the mean one-versus-rest AUC of the classes that occur; `kappa`; and `balanced_accuracy`.
    """
    class_count = y_true.shape[1]
    is_actual = y_true == 1
    if is_predicted is None:
        is_predicted = np.eye(class_count, dtype=bool)[y_score.argmax(axis=1)]
    correct_counts = weights @ (is_actual & is_predicted).astype(float)
    actual_counts = weights @ is_actual.astype(float)
    predicted_counts = weights @ is_predicted.astype(float)
    class_f1s = _divide_safely(2 * correct_counts, actual_counts + predicted_counts, default=np.nan)
    class_aucs = [_compute_auc(is_actual[:, index], y_score[:, index], weights) for index in range(class_count)]
    return {
        "accuracy": _divide_safely(correct_counts.sum(axis=1), actual_counts.sum(axis=1), default=np.nan),
        "macro_f1": _average_classes(class_f1s),
        "auc": _average_classes(np.column_stack(class_aucs)),
        **compute_agreement(is_actual, is_predicted, weights),
    }


def compute_agreement(is_actual: Array, is_predicted: Array, weights: Array) -> dict[str, Array]:
    """Compute Cohen's `kappa`, and `balanced_accuracy`, which is the mean recall of the classes that occur.

    `is_actual` and `is_predicted` are one-hot masks [rows, classes]. A yes/no trait may be given as one column.
    """
    if is_actual.shape[1] == 1:
        is_actual = np.hstack([~is_actual, is_actual])
        is_predicted = np.hstack([~is_predicted, is_predicted])
    correct_counts = weights @ (is_actual & is_predicted).astype(float)
    actual_counts = weights @ is_actual.astype(float)
    predicted_counts = weights @ is_predicted.astype(float)
    total = actual_counts.sum(axis=1)
    chance_pairs = (actual_counts * predicted_counts).sum(axis=1)
    kappa = _divide_safely(total * correct_counts.sum(axis=1) - chance_pairs, total**2 - chance_pairs, default=np.nan)
    recalls = _divide_safely(correct_counts, actual_counts, default=np.nan)
    return {"kappa": kappa, "balanced_accuracy": _average_classes(recalls)}


def compute_continuous_metrics(y_true: Array, y_score: Array, weights: Array) -> dict[str, Array]:
    """Compute the metrics of a continuous trait.

    Parameters
    ----------
    y_true, y_score : array [rows]
    weights : array [resamples, rows]

    Returns
    -------
    dict of array [resamples]
        `r`, `rmse` and `r2`. Constant scores have an `r` of 0. Constant labels have NaN for `r` and `r2`.
    """
    scale = max(np.abs(y_true).max(), np.abs(y_score).max()) or 1.0  # so that no square overflows
    y_true = y_true / scale
    y_score = y_score / scale
    mean_squared_error = _divide_safely(weights @ (y_true - y_score) ** 2, weights.sum(axis=1), default=np.nan)
    covariances = _compute_covariances([y_true, y_score], weights)
    relative_label_variance = covariances[:, 0, 0]
    return {
        "r": np.where(relative_label_variance > 0, _compute_correlation(covariances), np.nan),
        "rmse": np.sqrt(mean_squared_error) * scale,
        "r2": 1 - _divide_safely(mean_squared_error, relative_label_variance * y_true.var(), default=np.nan),
    }


def _compute_auc(is_positive: Array, y_score: Array, weights: Array) -> Array:
    """Return the weighted share of positive-negative pairs that the scores order correctly. A tie counts as half."""
    negative_rows = np.flatnonzero(~is_positive)[np.argsort(y_score[~is_positive])]
    cumulative_weights = np.zeros((len(weights), len(negative_rows) + 1))
    np.cumsum(weights[:, negative_rows], axis=1, out=cumulative_weights[:, 1:])

    negative_scores = y_score[negative_rows]
    positive_scores = y_score[is_positive]
    weight_below = cumulative_weights[:, np.searchsorted(negative_scores, positive_scores, "left")]
    weight_at_or_below = cumulative_weights[:, np.searchsorted(negative_scores, positive_scores, "right")]

    positive_weights = weights[:, is_positive]
    concordant_weight = np.einsum("ij,ij->i", positive_weights, (weight_below + weight_at_or_below) / 2)
    pair_weight = positive_weights.sum(axis=1) * cumulative_weights[:, -1]
    return _divide_safely(concordant_weight, pair_weight, default=np.nan)


def _compute_covariances(columns: list[Array], weights: Array) -> Array:
    """Return the covariances [resamples, columns, columns] of `columns`, standardized on the unweighted sample."""
    row_count = len(columns[0])
    values = np.column_stack([np.ones(row_count), *map(_standardize_column, columns)])
    size = values.shape[1]
    products = (values[:, :, None] * values[:, None, :]).reshape(row_count, -1)
    sums = (weights @ products).reshape(-1, size, size)
    # The leading column of ones puts the total weight at [0, 0], and the means in the first row and column.
    moments = _divide_safely(sums, sums[:, :1, :1], default=np.nan)
    return moments[:, 1:, 1:] - moments[:, 1:, :1] * moments[:, :1, 1:]


def _standardize_column(values: Array) -> Array:
    """Return z-scores, or zeros if `values` is constant."""
    value_range = np.ptp(values)
    if value_range == 0:
        return np.zeros(len(values))
    centered = (values - values.mean()) / value_range
    return centered / centered.std()


def _compute_correlation(covariances: Array) -> Array:
    """Return the correlation of the first two columns from `covariances` [resamples, columns, columns]."""
    variances = covariances[:, [0, 1], [0, 1]]
    variances = np.where(variances > _VARIANCE_TOLERANCE, variances, 0)
    return _divide_safely(covariances[:, 0, 1], np.sqrt(variances.prod(axis=1))).clip(-1, 1)


def _average_classes(values: Array) -> Array:
    """Average `values` [resamples, classes] over the classes that are not NaN. `np.nanmean` would warn if all are."""
    return _divide_safely(np.nansum(values, axis=1), (~np.isnan(values)).sum(axis=1), default=np.nan)


def _divide_safely(numerator: Array, denominator: Array, default: float = 0.0) -> Array:
    """Divide elementwise, with `default` where `denominator` is not positive."""
    return np.divide(numerator, denominator, out=np.full(np.shape(numerator), default), where=denominator > 0)

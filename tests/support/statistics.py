"""Simulated scores and settings for the tests of statistics."""

from hypothesis import HealthCheck, settings

seeded = settings(derandomize=True, max_examples=20, deadline=None, suppress_health_check=list(HealthCheck))


def simulate_cross_validation(features, labels, folds):
    """Return out-of-fold scores of a kernel smoother that follows the training mean.

    That is the worst case for pooling bias and for variance.
    """
    is_other_fold = folds[:, None] != folds
    training_means = is_other_fold @ labels / is_other_fold.sum(axis=1, keepdims=True)
    kernel = features @ features.T * is_other_fold / features.size
    return training_means + kernel @ labels - kernel.sum(axis=1, keepdims=True) * training_means

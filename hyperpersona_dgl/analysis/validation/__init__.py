"""The evidence that `validate` gives for held-out scores: accuracy, reliability, validity, fairness and sample size."""

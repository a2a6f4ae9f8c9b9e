"""Analyses of scores and features: group comparisons, correlations and explanations."""

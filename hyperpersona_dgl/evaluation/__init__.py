"""Split units into folds, fit models on them, and summarize their held-out performance."""

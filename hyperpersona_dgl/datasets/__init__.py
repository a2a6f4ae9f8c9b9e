"""From the store to a `Problem`: cases, units of analysis, covariates and training data."""

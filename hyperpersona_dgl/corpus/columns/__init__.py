"""Identify the columns of a table that hold texts, ids, authors, covariates and personal identifiers."""

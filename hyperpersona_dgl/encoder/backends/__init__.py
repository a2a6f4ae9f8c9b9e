"""Implementations of `TokenModel`, and the choice between them."""

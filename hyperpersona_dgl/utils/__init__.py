"""Helpers that know nothing of studies: console output, messages, files, arrays and caching."""

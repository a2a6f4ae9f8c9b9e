"""Namespaces in a flat mapping of arrays, such as "network.output.weight"."""

from collections.abc import Mapping

from hyperpersona_dgl.utils.arrays import Array


def add_key_prefix(arrays: Mapping[str, Array], prefix: str) -> dict[str, Array]:
    """Return `arrays` with `prefix` before each key."""
    return {prefix + key: array for key, array in arrays.items()}


def select_by_key_prefix(arrays: Mapping[str, Array], prefix: str) -> dict[str, Array]:
    """Return the arrays whose keys start with `prefix`, with that prefix removed."""
    return {key.removeprefix(prefix): array for key, array in arrays.items() if key.startswith(prefix)}

"""Import DGL with its PyTorch backend. Every other module takes `dgl` from here."""

import torch  # noqa: F401  (imported first, so that the override below does not undo torch's own variables)

from hyperpersona_dgl.utils.environment import override_environment

__all__ = ["dgl"]

# DGL reads this variable once, on import. Without it, DGL prints a notice and writes to the home directory.
with override_environment(DGLBACKEND="pytorch"):
    import dgl

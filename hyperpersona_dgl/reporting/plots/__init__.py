"""Matplotlib figures. Importing this package alone does not import Matplotlib."""

FIGURE_SUFFIXES = (".svg", ".pdf", ".png")

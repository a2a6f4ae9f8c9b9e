"""Sphinx configuration of the manual. Build it with `make docs`."""

from hyperpersona_dgl import __version__

project = "HyperPersona"
release = __version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]

myst_heading_anchors = 4  # pages link to headings as GitHub does, so the Markdown reads the same there
autodoc_member_order = "bysource"
autodoc_typehints = "none"  # the docstrings give the types
napoleon_google_docstring = False
napoleon_use_ivar = True

html_theme = "furo"
html_title = f"HyperPersona {release}"
html_show_copyright = False
html_copy_source = False

"""Inspect SVG files."""

from xml.etree import ElementTree


def read_svg_labels(path):
    """Return the content of every `text` element."""
    return [element.text for element in ElementTree.parse(path).iterfind(".//{*}text")]

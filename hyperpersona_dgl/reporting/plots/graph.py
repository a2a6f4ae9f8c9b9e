"""Draw some sentences of a document as its hypergraph or its hierarchy (the paper's Figures 6 and 7).

Coordinates are in inches, from the top left corner.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.text import Text

from hyperpersona_dgl.encoded import Encoded
from hyperpersona_dgl.reporting.plots.figure import MUTED_COLOR, TEXT_COLOR, format_label, save_figure, use_chart_style
from hyperpersona_dgl.utils.arrays import Array, get_segment_starts

MAX_WORDS_PER_SENTENCE = 80  # the remaining words are drawn as one "(+N more)" node
_MAX_WORD_LENGTH = 18  # characters; a longer label would overlap its neighbors
_SENTENCE_COLORS = ("#2a6fbb", "#d9730d", "#2e8b57", "#a64ca6", "#b8433a", "#0e8a96")
_MAX_LINE_WIDTH = 7.0  # a journal's page
_LEFT_MARGIN = 1.05  # leaves space for the names of the hyperedges
_ANCHOR_RADIUS = 0.17  # from a word's center to its edge
_OUTLINE_SPACING = 0.09  # from that edge to each outline around it
_DOCUMENT_EDGE = "document"


class _Word(NamedTuple):
    """A word's label, and its cosine with its sentence."""

    label: str
    weight: float


@dataclass(frozen=True)
class _Sentence:
    """A sentence's index in its document, its cosine with the document, and its words."""

    index: int
    weight: float
    words: list[_Word]

    @property
    def name(self) -> str:
        return f"s{self.index}"

    @property
    def color(self) -> str:
        return _SENTENCE_COLORS[self.index % len(_SENTENCE_COLORS)]


class _Node(NamedTuple):
    """A word of the hypergraph: the visible dot, and the invisible circle that the outlines enclose."""

    dot_position: tuple[float, float]
    dot_radius: float
    anchor_position: Array
    anchor_radius: float
    color: str


def save_graph_drawing(encoded: Encoded, text: str, doc_id: str, kind: str, sentence_range: range, path: Path) -> None:
    """Draw a range of one document's sentences as a "hypergraph" or a "hierarchy", and save the figure."""
    sentences = list(_iter_sentences(encoded, text, sentence_range))
    title = (
        f"{format_label(doc_id, 50)}: sentences {sentence_range[0]} to {sentence_range[-1]} "
        f"of 0 to {len(encoded.sents) - 1}"
    )
    with use_chart_style(), mpl.rc_context({"font.size": 9}):
        figure = Figure()
        axes = figure.add_axes((0, 0, 1, 1))
        axes.set_axis_off()
        if kind == "hypergraph":
            width, height = _HypergraphDrawing(axes).draw(sentences)
        else:
            width, height = _draw_hierarchy(axes, sentences)
        axes.text(0.25, 0.22, title, va="center", color=TEXT_COLOR, fontsize=11, fontweight="bold")
        axes.set(xlim=(0, width), ylim=(height, 0))
        figure.set_size_inches(width, height)
        save_figure(figure, path)


def _iter_sentences(encoded: Encoded, text: str, sentence_range: range) -> Iterator[_Sentence]:
    assert encoded.words is not None
    word_counts = encoded.sents.n_words
    word_offsets = get_segment_starts(word_counts)
    for index in sentence_range:
        drawn_count = min(word_counts[index], MAX_WORDS_PER_SENTENCE)
        encoded_words = encoded.words.take(slice(word_offsets[index], word_offsets[index] + drawn_count))
        words = [
            _Word(format_label(text[start:end], _MAX_WORD_LENGTH), weight)
            for (start, end), weight in zip(encoded_words.spans, encoded_words.weights, strict=True)
        ]
        if word_counts[index] > drawn_count:
            words.append(_Word(f"(+{word_counts[index] - drawn_count} more)", 0.0))
        yield _Sentence(index, encoded.sents.weights[index], words)


class _HypergraphDrawing:
    """Draw words as dots in reading order, with an outline around each sentence and one around the document."""

    def __init__(self, axes: Axes) -> None:
        self.axes = axes
        self.renderer = FigureCanvasAgg(axes.get_figure(root=True)).get_renderer()
        self.nodes: dict[str, _Node] = {}
        self.nodes_by_edge: dict[str, list[str]] = {}
        self.color_by_edge = {_DOCUMENT_EDGE: MUTED_COLOR}
        self.y = 1.0  # where the next line starts
        self.width = 5.6  # at least that of the caption

    def draw(self, sentences: list[_Sentence]) -> tuple[float, float]:
        """Draw the sentences, and return the drawing's width and height."""
        for sentence in sentences:
            if sentence.words:
                self._add_sentence(sentence)
        if self.nodes:
            self._draw_outlines_and_dots()
        self.axes.text(_LEFT_MARGIN, 0.66, _DOCUMENT_EDGE, va="center", color=MUTED_COLOR, fontweight="bold")
        caption = "Outlines are hyperedges. A larger dot is a word closer to its sentence."
        self.axes.text(0.25, self.y + 0.2, caption, color=MUTED_COLOR)
        return self.width, self.y + 0.4

    def _add_sentence(self, sentence: _Sentence) -> None:
        """Wrap a sentence's words into lines of about equal width."""
        self.nodes_by_edge[sentence.name] = [f"{sentence.name}.{index}" for index in range(len(sentence.words))]
        self.color_by_edge[sentence.name] = sentence.color
        labels = [self.axes.text(0, 0, word.label, ha="center", va="center") for word in sentence.words]
        widths = np.array([self._measure_label(label) for label in labels])
        line_count = np.ceil(widths.sum() / _MAX_LINE_WIDTH)
        line_indices = (np.cumsum(widths) - widths / 2) * line_count // widths.sum()
        for line_index in np.unique(line_indices):
            word_indices = np.flatnonzero(line_indices == line_index)
            self._add_line(sentence, word_indices, widths[word_indices], labels)
        self.y += 2 * _OUTLINE_SPACING

    def _measure_label(self, label: Text) -> float:
        """Return the width that a word needs, with padding."""
        return max(0.3, label.get_window_extent(self.renderer).width / self.axes.figure.dpi + 0.16)

    def _add_line(self, sentence: _Sentence, word_indices: Array, widths: Array, labels: list[Text]) -> None:
        """Position one line of a sentence. `widths` are those of the words `word_indices`."""
        centers = _LEFT_MARGIN + np.cumsum(widths) - widths / 2
        anchor_xs = centers.copy()
        radius = _ANCHOR_RADIUS
        if len(word_indices) == 1:
            radius = max(_ANCHOR_RADIUS, widths[0] / 2 - _OUTLINE_SPACING)
        else:  # the outermost anchors are at the line's edges, so that no outline crosses a word
            anchor_xs[0] = _LEFT_MARGIN + _ANCHOR_RADIUS
            anchor_xs[-1] = _LEFT_MARGIN + widths.sum() - _ANCHOR_RADIUS
        y = self.y + radius
        if word_indices[0] == 0:
            self.axes.text(0.75, y, sentence.name, ha="right", va="center", color=sentence.color, fontweight="bold")
        for word_index, x, anchor_x in zip(word_indices, centers, anchor_xs, strict=True):
            labels[word_index].set_position((x, y + 0.09))
            dot_radius = 0.02 + 0.045 * sentence.words[word_index].weight
            node_name = self.nodes_by_edge[sentence.name][word_index]
            self.nodes[node_name] = _Node((x, y - 0.1), dot_radius, np.array([anchor_x, y]), radius, sentence.color)
        self.y = y + radius + 0.1
        self.width = max(self.width, 1.5 + widths.sum())

    def _draw_outlines_and_dots(self) -> None:
        import hypernetx
        from hypernetx.drawing.rubber_band import draw_hyper_edges, draw_hyper_nodes

        # An invisible extra node, on top of the first, keeps the document's outline outside that of its only sentence.
        first_node = next(iter(self.nodes.values()))
        nodes = self.nodes | {"+": first_node._replace(dot_radius=0, color=MUTED_COLOR)}
        graph = hypernetx.Hypergraph({_DOCUMENT_EDGE: list(nodes)} | self.nodes_by_edge)
        fill_colors = [
            to_rgba(self.color_by_edge[edge], 0.03 if edge == _DOCUMENT_EDGE else 0.09) for edge in graph.edges
        ]
        draw_hyper_edges(
            graph,
            {name: node.anchor_position for name, node in nodes.items()},
            self.axes,
            {name: node.anchor_radius for name, node in nodes.items()},
            dr=_OUTLINE_SPACING,
            edgecolors=[self.color_by_edge[edge] for edge in graph.edges],
            facecolors=fill_colors,
        )
        draw_hyper_nodes(
            graph,
            {name: node.dot_position for name, node in nodes.items()},
            {name: node.dot_radius for name, node in nodes.items()},
            r0=_ANCHOR_RADIUS,
            ax=self.axes,
            facecolors=[nodes[name].color for name in graph.nodes],
        )


def _draw_hierarchy(axes: Axes, sentences: list[_Sentence]) -> tuple[float, float]:
    """Draw the document (a circle) inside rings of sentences (squares) and words (diamonds), and return the size."""
    # The outer ring has a slot for each word, and an empty slot after each sentence.
    slot_count = sum(max(1, len(sentence.words)) + 1 for sentence in sentences)
    radius = max(2.2, slot_count * 0.165 / (2 * np.pi))
    side_length = 2 * radius + 2.6
    center = np.array([side_length / 2, side_length / 2 + 0.3])

    def locate_slot(slot: float, distance: float) -> Array:
        angle = 2 * np.pi * slot / slot_count
        return center + distance * np.array([np.sin(angle), -np.cos(angle)])

    edges = []  # each has its end points, line width and color
    first_slot = 0
    for sentence in sentences:
        word_slot_count = max(1, len(sentence.words))
        sentence_position = locate_slot(first_slot + (word_slot_count - 1) / 2, radius * 0.48)
        edges.append(([center, sentence_position], 0.3 + 2.4 * sentence.weight**2, sentence.color))
        axes.plot(*sentence_position, "s", ms=19, color=sentence.color, zorder=3)
        x, y = sentence_position
        axes.text(x, y, sentence.name, ha="center", va="center", color="white", fontsize=8, zorder=4)
        for slot, word in enumerate(sentence.words, start=first_slot):
            word_position = locate_slot(slot, radius)
            edges.append(([sentence_position, word_position], 0.2 + 1.8 * word.weight**2, sentence.color))
            axes.plot(*word_position, "D", ms=4.5, color=sentence.color, zorder=3)
            _draw_radial_label(axes, word.label, locate_slot(slot, radius + 0.1), 90 - 360 * slot / slot_count)
        first_slot += word_slot_count + 1

    segments, line_widths, colors = zip(*edges, strict=True)
    axes.add_collection(LineCollection(segments, linewidths=line_widths, colors=colors, alpha=0.55))
    axes.plot(*center, "o", ms=32, color=TEXT_COLOR, zorder=3)
    axes.text(center[0], center[1], "doc", ha="center", va="center", color="white", zorder=4)
    axes.text(0.25, side_length + 0.35, "A thicker edge is a higher cosine with the parent.", color=MUTED_COLOR)
    return side_length, side_length + 0.55


def _draw_radial_label(axes: Axes, label: str, position: Array, rotation: float) -> None:
    """Draw a label that points outward. On the left half it is flipped, so that it is not upside down."""
    alignment = "left"
    if rotation < -90:
        rotation += 180
        alignment = "right"
    x, y = position
    axes.text(x, y, label, rotation=rotation, rotation_mode="anchor", ha=alignment, va="center", color=TEXT_COLOR)

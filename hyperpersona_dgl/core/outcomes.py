"""What a model predicts: each trait's kind and scale, and its columns in a matrix of labels or scores."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from hyperpersona_dgl.utils.arrays import Array

OutcomeKind = Literal["binary", "continuous", "categorical"]
OutcomeUnit = Literal["author", "row"]

DEFAULT_THRESHOLD = 0.5  # in all of a trait's columns, it selects the most probable class
# The rarest class of a balanced trait has at least this fraction of an equal share: 45% for a yes/no trait.
_MIN_BALANCED_SHARE_RATIO = 0.9


def is_balanced(shares: Array) -> bool:
    """Return whether a trait's classes are about equally frequent, from the mean label [columns] of its columns."""
    class_shares = shares if len(shares) > 1 else np.append(shares, 1 - shares)
    return bool(class_shares.min() * len(class_shares) >= _MIN_BALANCED_SHARE_RATIO)


@dataclass(frozen=True)
class Outcome:
    """One predicted trait.

    Attributes
    ----------
    name : str
        The trait's name.
    kind : {"binary", "continuous", "categorical"}
        The type of its labels.
    classes : tuple of str
        The classes of a categorical trait. A categorical label is an index into them.
    low, high : float or None
        The limits of a continuous trait's scale, if the user stated one.
    unit : {"author", "row"}
        Whether a label describes a person, or the occasion that one row of the input file records.
    label_group : str or None
        The multi-label column that a yes/no trait is one code of.
    """

    name: str
    kind: OutcomeKind
    classes: tuple[str, ...] = ()
    low: float | None = None
    high: float | None = None
    unit: OutcomeUnit = "author"
    label_group: str | None = None

    @classmethod
    def from_json(cls, item: Mapping[str, Any]) -> Outcome:
        """Build an outcome from the result of `as_json`."""
        return cls(
            name=item["name"],
            kind=item["kind"],
            classes=tuple(item["classes"]),
            low=item.get("low"),
            high=item.get("high"),
            unit=item.get("unit", "author"),
            label_group=item.get("label_group"),
        )

    def as_json(self) -> dict[str, Any]:
        """Return the stored form. Its keys and their order are part of the store and model file formats."""
        item = {
            "name": self.name,
            "kind": self.kind,
            "classes": self.classes,
            "low": self.low,
            "high": self.high,
            "unit": self.unit,
        }
        return item | {"label_group": self.label_group} if self.label_group else item

    @property
    def width(self) -> int:
        """The number of matrix columns: one per class for a categorical trait, and otherwise one."""
        return len(self.classes) if self.kind == "categorical" else 1

    @property
    def column_names(self) -> list[str]:
        """The name of each matrix column: the trait's own, or TRAIT_CLASS for each class."""
        return [f"{self.name}_{class_name}" for class_name in self.classes] if self.width > 1 else [self.name]

    def to_decisions(self, scores: Array, thresholds: Array | float = DEFAULT_THRESHOLD) -> Array:
        """Return whether each column is predicted, for `scores` and `thresholds` of shape (n_rows, width).

        A yes/no trait is predicted where its score reaches the threshold. A categorical trait gets the one class
        whose score is the greatest multiple of its threshold.
        """
        if self.kind != "categorical":
            return scores >= thresholds
        class_indices = np.nan_to_num(scores / thresholds).argmax(axis=1)
        return np.eye(self.width, dtype=bool)[class_indices]


@dataclass(frozen=True)
class Outcomes:
    """The traits that a model predicts, and their columns in a matrix of shape (n_rows, n_columns).

    A categorical trait is learned as one binary column per class, so a model only needs to know whether each column
    is `binary`. Iterating yields each `Outcome`, and indexing takes a trait's name.
    """

    traits: tuple[Outcome, ...]

    @classmethod
    def from_json(cls, items: Sequence[Mapping[str, Any]]) -> Outcomes:
        """Build the outcomes from the result of `as_json`."""
        return cls(tuple(map(Outcome.from_json, items)))

    @classmethod
    def from_binary_flags(cls, names: Sequence[str], binary_flags: Sequence[bool]) -> Outcomes:
        """Build the outcomes from the first file formats, which stored only whether each trait is binary."""
        outcomes = [
            Outcome(name, "binary" if is_binary else "continuous")
            for name, is_binary in zip(names, binary_flags, strict=True)
        ]
        return cls(tuple(outcomes))

    def as_json(self) -> list[dict[str, Any]]:
        """Return the stored form of each outcome."""
        return [outcome.as_json() for outcome in self]

    def __iter__(self) -> Iterator[Outcome]:
        return iter(self.traits)

    def __len__(self) -> int:
        return len(self.traits)

    def __getitem__(self, name: str) -> Outcome:
        return self.traits[self.names.index(name)]

    @cached_property
    def names(self) -> list[str]:
        """The traits' names, in column order."""
        return [outcome.name for outcome in self]

    @property
    def width(self) -> int:
        """The total number of matrix columns."""
        return sum(outcome.width for outcome in self)

    @cached_property
    def binary(self) -> Array:
        """A mask of shape (n_columns,): whether a column's labels are 0 or 1, so that its scores are probabilities."""
        return np.repeat([outcome.kind != "continuous" for outcome in self], [outcome.width for outcome in self])

    def get_column_slice(self, name: str) -> slice:
        """Return the matrix columns of the trait called `name`."""
        preceding_outcomes = self.traits[: self.names.index(name)]
        start = sum(outcome.width for outcome in preceding_outcomes)
        return slice(start, start + self[name].width)

    def expand_labels(self, values: Array) -> Array:
        """One-hot encode the categorical traits, from shape (n_rows, n_traits) to (n_rows, n_columns).

        A missing label is NaN in all columns of its trait.
        """
        blocks = []
        for outcome, trait_values in zip(self, values.T, strict=True):
            block = trait_values[:, None]
            if outcome.kind == "categorical":
                block = np.where(np.isnan(block), np.nan, block == np.arange(outcome.width))
            blocks.append(block)
        return np.hstack(blocks, dtype=float)

    def compute_bounds(self, labels: Array) -> Array:
        """Return the minimum and maximum model output of each column, with shape (2, n_columns).

        A binary column is unbounded. A continuous one is bounded by its stated scale, or else by the range of
        `labels`, which has shape (n_rows, n_columns).
        """
        label_range = [np.nanmin(labels, axis=0), np.nanmax(labels, axis=0)]
        bounds = np.where(self.binary, [[-np.inf], [np.inf]], label_range)
        for outcome in self:
            if outcome.low is not None:
                bounds[:, self.get_column_slice(outcome.name)] = [[outcome.low], [outcome.high]]
        return bounds

    def to_scores(self, logits: Array) -> Array:
        """Convert model outputs of shape (n_rows, n_columns) to scores of the same shape.

        Binary columns become probabilities, which sum to 1 over a categorical trait's classes. Continuous columns
        are clipped to their stated scale.
        """
        from scipy.special import expit

        scores = np.where(self.binary, expit(logits), logits)
        for outcome in self:
            trait_scores = scores[:, self.get_column_slice(outcome.name)]  # a view, which is updated in place
            if outcome.kind == "categorical":
                trait_scores /= np.maximum(trait_scores.sum(axis=1, keepdims=True), np.finfo(float).tiny)
            elif outcome.low is not None:
                trait_scores.clip(outcome.low, outcome.high, out=trait_scores)
        return scores

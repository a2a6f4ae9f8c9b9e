"""Score a construct from statements for and against it, and check that those statements agree."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from hyperpersona_dgl.features.items import ConstructItems, normalize_rows
from hyperpersona_dgl.utils.arrays import Array

_MIN_RELIABILITY_TEXTS = 20  # a reliability from fewer texts is mostly noise
_SPLIT_COUNT = 200  # random splits, enough for a mean that is reported to two decimals


@dataclass(frozen=True)
class Measure:
    """A construct's statements and their vectors (items, width). No label and no other text affects a score."""

    items: ConstructItems
    vectors: Array

    @property
    def can_split_halves(self) -> bool:
        """Whether each side has at least two statements."""
        signs = self.items.signs
        return bool((signs > 0).sum() >= 2 and (signs < 0).sum() >= 2)

    def compute_similarities(self, text_vectors: Array) -> Array:
        """Return the cosine of each text (texts, width) with each statement, of shape (texts, items)."""
        return normalize_rows(text_vectors) @ normalize_rows(self.vectors).T

    def compute_scores(self, similarities: Array) -> Array:
        """Return each text's mean cosine with the positive statements minus its mean with the negative ones."""
        return similarities @ self._compute_contrast_weights(np.ones(len(self.vectors), bool))

    def compute_direction(self) -> Array:
        """Return the vector (width,) whose dot product with a text's unit vector is its score."""
        return self.compute_scores(normalize_rows(self.vectors).T)

    def find_misplaced_items(self) -> list[str]:
        """Return the user's statements that, when scored by all the others, are nearer to the opposite side."""
        similarities = self.compute_similarities(self.vectors)
        misplaced_texts = []
        for index, text in enumerate(self.items.texts[: self.items.own_count]):
            weights = self._compute_contrast_weights(np.arange(len(similarities)) != index)
            scores = similarities @ weights
            midpoint = np.abs(weights) @ scores / 2  # between the two sides' mean scores
            if self.items.signs[index] * (scores[index] - midpoint) < 0:
                misplaced_texts.append(text)
        return misplaced_texts

    def estimate_reliability(self, similarities: Array) -> float | None:
        """Return Guttman's split-half reliability, averaged over random halves of each side's statements.

        `similarities` has shape (texts, items). The result is None if there are too few texts or statements.
        Cronbach's alpha does not suit cosines, which all rise and fall together with a text's subject.
        """
        if not self.can_split_halves or len(similarities) < _MIN_RELIABILITY_TEXTS:
            return None
        rng = np.random.default_rng(0)
        covariance = np.cov(similarities.T)
        coefficients = []
        for _ in range(_SPLIT_COUNT):
            in_first_half = np.zeros(len(covariance), bool)
            for sign in (1, -1):
                shuffled_items = rng.permutation(np.flatnonzero(self.items.signs == sign))
                in_first_half[shuffled_items[::2]] = True
            first_weights = self._compute_contrast_weights(in_first_half)
            second_weights = self._compute_contrast_weights(~in_first_half)
            total_weights = first_weights + second_weights
            total_variance = max(total_weights @ covariance @ total_weights, 1e-30)
            coefficients.append(4 * (first_weights @ covariance @ second_weights) / total_variance)
        return float(np.mean(coefficients))

    def _compute_contrast_weights(self, item_mask: Array) -> Array:
        """Return weights (items,) that subtract the mean of the selected negative items from that of the positive."""
        is_positive = item_mask & (self.items.signs == 1)
        is_negative = item_mask & (self.items.signs == -1)
        return is_positive / is_positive.sum() - is_negative / is_negative.sum()


def average_similarities(similarities: Array, group_ids: pd.Index) -> Array:
    """Average `similarities` (texts, items) within each group, in order of first appearance, ignoring NaN."""
    return pd.DataFrame(similarities).groupby(group_ids, sort=False).mean().to_numpy()

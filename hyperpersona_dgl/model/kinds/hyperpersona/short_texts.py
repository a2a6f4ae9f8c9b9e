"""Calibration of the scores of texts that are shorter than a model's training texts.

A calibrated score of a whole text is the expected label. The expected label given a part of the text is therefore the
expected whole-text score given that part, which a regression on truncated training texts estimates without any label.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from hyperpersona_dgl.encoded import Encoded
from hyperpersona_dgl.model.interface import Batch, Problem
from hyperpersona_dgl.utils.arrays import Array

_SHORT_TEXT_QUANTILE = 0.1  # a text shorter than this quantile of the training texts is calibrated
_EXCERPT_WORD_COUNTS = (3, 9, 27, 81)  # evenly spaced on the logarithmic scale, on which the calibration interpolates
_MAX_RELATIVE_LENGTH = 0.5  # of that quantile; longer excerpts are slow to encode, and interpolation covers them
_MAX_SAMPLE_SIZE = 64  # cases; sampling error then costs under 0.005 of R squared
_MAX_WORD_CHARACTERS = 20  # an excerpt ends at the next space within this distance, since some scripts have no spaces
_SLOPE_RANGE = (0.02, 1.5)  # a positive slope preserves the order of texts of one length
_MIN_VARIANCE = 1e-12  # of the excerpts' logits, which are constant if all texts start alike


@dataclass(frozen=True)
class LengthCalibration:
    """Maps the logit of a text of n words to `intercept(n) + slope(n) * logit`.

    Both functions are linear in log n between the knots, and constant outside them. The last knot is the identity.

    Attributes
    ----------
    word_counts : Array of shape [knots]
        The positions of the knots, in ascending order.
    intercepts, slopes : Array of shape [knots, columns]
        The values at the knots.
    """

    word_counts: Array
    intercepts: Array
    slopes: Array

    @classmethod
    def create_identity(cls, column_count: int, word_count: float = 1) -> LengthCalibration:
        """Create a calibration that changes no logit, with one knot at `word_count`."""
        return cls(np.array([word_count], float), np.zeros((1, column_count)), np.ones((1, column_count)))

    def to_arrays(self) -> dict[str, Array]:
        """Return the fields by their keys in model files, which must not change."""
        return {"length.words": self.word_counts, "length.intercepts": self.intercepts, "length.slopes": self.slopes}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> LengthCalibration:
        """Invert `to_arrays`."""
        return cls(arrays["length.words"], arrays["length.intercepts"], arrays["length.slopes"])

    def calibrate_logits(self, logits: Tensor, word_counts: Array) -> Tensor:
        """Return the calibrated `logits` [cases, columns] of texts with `word_counts` [cases]."""
        return self._interpolate(self.intercepts, word_counts) + self.get_slopes(word_counts) * logits

    def get_slopes(self, word_counts: Array) -> Tensor:
        """Return the slopes [cases, columns] for texts with `word_counts` [cases]."""
        return self._interpolate(self.slopes, word_counts)

    def _interpolate(self, knot_values: Array, word_counts: Array) -> Tensor:
        positions = np.log(np.maximum(word_counts, 1))
        columns = [np.interp(positions, np.log(self.word_counts), values) for values in knot_values.T]
        return torch.tensor(np.column_stack(columns), dtype=torch.float32)


class ExcerptEncoder:
    """Encodes excerpts of a problem's cases on demand, each once for all folds.

    An excerpt must be encoded again, since the stored vector of a word also depends on the text that the excerpt omits.
    """

    def __init__(self, problem: Problem) -> None:
        from hyperpersona_dgl.encoder.pipeline import EncodingPipeline

        signature = problem.signature
        self._pipeline = EncodingPipeline(signature.spec, signature.precision, problem.settings.device)
        self._cases = problem.cases
        self._encoded_by_text: dict[str, Encoded] = {}

    def encode_excerpts(self, rows: Array, word_count: int) -> Batch:
        """Return an excerpt of about `word_count` words of each case in `rows`."""
        case_word_counts = self._cases.pooled.n_words
        texts = [extract_excerpt(self._cases.texts[row], word_count / case_word_counts[row], row) for row in rows]
        new_texts = [text for text in dict.fromkeys(texts) if text not in self._encoded_by_text]
        if new_texts:
            self._encoded_by_text.update(zip(new_texts, self._pipeline.encode(new_texts).split(), strict=True))
        encoded = Encoded.concatenate([self._encoded_by_text[text] for text in texts])
        return Batch(texts, encoded.docs, np.full(len(texts), None), np.ones(len(texts), np.int64), encoded)


def extract_excerpt(text: str, fraction: float, first_paragraph: int) -> str:
    """Return about `fraction` of `text`, starting at the paragraph with the index `first_paragraph`, cyclically.

    The documents of a case are its paragraphs, so the excerpts of many cases cover every question of a survey.
    """
    paragraphs = text.split("\n\n")
    start = first_paragraph % len(paragraphs)
    rotated = " ".join(" ".join(paragraphs[start:] + paragraphs[:start]).split())
    end = max(round(fraction * len(rotated)), 1)
    space_index = rotated.find(" ", end - 1, end + _MAX_WORD_CHARACTERS)
    return rotated[: space_index if space_index > 0 else end]


def sample_rows(rows: Array, case_count: int, sample_size: int) -> Array:
    """Return indices into `rows` of a random sample. All folds draw in one order, so their samples mostly coincide."""
    priorities = np.random.default_rng(0).random(case_count)
    return np.argsort(priorities[rows])[:sample_size]


def fit_length_calibration(
    problem: Problem, rows: Array, logits: Array, compute_logits: Callable[[Batch], Array]
) -> LengthCalibration:
    """Regress the logits of training cases on the logits of their excerpts, at each of several lengths.

    Parameters
    ----------
    problem : Problem
        The cases.
    rows : Array of int
        The member's training cases.
    logits : Array of shape [rows, columns]
        The member's logits for them.
    compute_logits : callable
        Returns the member's logits [cases, columns] for a batch, without any calibration for length.

    Returns
    -------
    LengthCalibration
        It is the identity for texts that are as long as nine in ten of the training cases.
    """
    word_counts = problem.cases.pooled.n_words[rows]
    short_word_count = max(np.quantile(word_counts, _SHORT_TEXT_QUANTILE), 1)
    sample_indices = sample_rows(rows, len(problem.cases), _MAX_SAMPLE_SIZE)
    sample_indices = sample_indices[word_counts[sample_indices] > 0]
    knots = [LengthCalibration.create_identity(logits.shape[1], short_word_count)]
    for word_count in reversed(_EXCERPT_WORD_COUNTS):
        if word_count > _MAX_RELATIVE_LENGTH * short_word_count:
            continue
        excerpts = problem.shared(ExcerptEncoder).encode_excerpts(rows[sample_indices], word_count)
        nonempty_indices = np.flatnonzero(excerpts.pooled.n_words)
        if len(nonempty_indices) > 1:
            excerpts = excerpts.take(nonempty_indices)
            knots.append(_fit_knot(excerpts, compute_logits(excerpts), logits[sample_indices[nonempty_indices]]))
    return _merge_knots(knots)


def _fit_knot(excerpts: Batch, excerpt_logits: Array, whole_logits: Array) -> LengthCalibration:
    """Fit each column's line by least squares. Both arrays are [cases, columns]."""
    centered = excerpt_logits - excerpt_logits.mean(axis=0)
    covariances = (centered * (whole_logits - whole_logits.mean(axis=0))).mean(axis=0)
    slopes = np.clip(covariances / np.maximum(centered.var(axis=0), _MIN_VARIANCE), *_SLOPE_RANGE)
    intercepts = whole_logits.mean(axis=0) - slopes * excerpt_logits.mean(axis=0)
    return LengthCalibration(np.array([np.median(excerpts.pooled.n_words)]), intercepts[None], slopes[None])


def _merge_knots(knots: Sequence[LengthCalibration]) -> LengthCalibration:
    """Join calibrations of one knot each. A knot beyond the first, which is the identity, is dropped."""
    word_counts, indices = np.unique([knot.word_counts[0] for knot in knots], return_index=True)
    is_kept = word_counts <= knots[0].word_counts[0]
    kept_knots = [knots[index] for index in indices[is_kept]]
    return LengthCalibration(
        word_counts=word_counts[is_kept],
        intercepts=np.concatenate([knot.intercepts for knot in kept_knots]),
        slopes=np.concatenate([knot.slopes for knot in kept_knots]),
    )

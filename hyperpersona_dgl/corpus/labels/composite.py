"""Score a questionnaire's scale from its items."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from hyperpersona_dgl.corpus.labels.parsing import CompositeItem, LabelColumn, ParsedLabels, parse_item_column
from hyperpersona_dgl.corpus.types import LabelValue, TraitSchema
from hyperpersona_dgl.exceptions import OptionError
from hyperpersona_dgl.readers.table import Table
from hyperpersona_dgl.utils.arrays import Array
from hyperpersona_dgl.utils.formatting import format_list, pluralize_count
from hyperpersona_dgl.utils.messages import format_option

_MIN_ANSWERED_FRACTION = 0.8  # of the items, for a prorated score; the usual rule in scoring manuals
_MIN_ROWS_FOR_ALPHA = 3  # any two rows correlate perfectly
_DECIMALS = 10  # removes rounding error, so that equal answers give equal scores in every file


class _ItemStatistics(NamedTuple):
    """Cronbach's alpha, and whether each item covaries negatively with the sum of the others."""

    alpha: float | None
    is_negative: list[bool]


def score_composite(table: Table, trait: str, label_column: LabelColumn) -> ParsedLabels:
    """Return the prorated sum of each row's items, and add a note with its range and Cronbach's alpha to `table`.

    Raises
    ------
    InputError
        If an answer is not a number, or is outside the item scale.
    OptionError
        If an item or the whole composite is to be reversed, and there is no item scale.
    """
    items = label_column.items
    answers = _read_keyed_answers(table, trait, label_column)
    answer_counts = np.isfinite(answers).sum(axis=1)
    is_scored = answer_counts / len(items) >= _MIN_ANSWERED_FRACTION
    scores = np.round(np.nansum(answers, axis=1) * len(items) / np.maximum(answer_counts, 1), _DECIMALS)
    complete_answers = answers[answer_counts == len(items)]
    statistics = _compute_item_statistics(complete_answers)

    message = f"label {trait} from the sum of {format_list(format_items(items), 30)}: "
    if is_scored.any():
        message += f"continuous, {scores[is_scored].min():g} to {scores[is_scored].max():g}, n = {is_scored.sum():,}"
    else:
        message += "no values"
    if prorated_count := int(is_scored.sum()) - len(complete_answers):
        message += f" ({prorated_count:,} prorated)"
    if statistics.alpha is not None:
        message += f"; Cronbach's alpha = {statistics.alpha:.2f}"
    if unscored_count := int((~is_scored).sum()):
        message += f"; no score for {pluralize_count(unscored_count, 'row')} with under 80% of the items"
    table.add_note(
        f"{message}." + (" It is emotional stability, stored as N reversed." if label_column.reverse else "")
    )
    _note_negative_items(table, trait, items, statistics.is_negative)

    item_scale = label_column.item_scale
    schema = TraitSchema(
        "continuous",
        scale=(item_scale[0] * len(items), item_scale[1] * len(items)) if item_scale else None,
        reversal="reflected" if label_column.reverse else "not",
        is_kind_certain=bool(is_scored.any()),
        composite_items=tuple(format_items(items)),
        alpha=statistics.alpha,
    )
    values: list[LabelValue] = np.where(is_scored, scores.astype(object), np.array(None)).tolist()
    return ParsedLabels(values, schema)


def format_items(items: Iterable[CompositeItem]) -> list[str]:
    """Return each item's column, after a minus sign if it is reversed. `_traits.composite_items` has this form."""
    return [f"-{item.column}" if item.is_reversed else item.column for item in items]


def _read_keyed_answers(table: Table, trait: str, label_column: LabelColumn) -> Array:
    """Return the answers (rows, items), with NaN where there is none, and reflected where the item is reversed."""
    is_reflected = np.array([item.is_reversed != label_column.reverse for item in label_column.items])
    item_scale = label_column.item_scale
    if is_reflected.any() and item_scale is None:
        raise OptionError(
            f"{trait} has a reversed item, which needs the range of possible answers. State it, as in "
            f"{format_option('item_scale', '1-5')}."
        )
    columns = [
        parse_item_column(table, trait, label_column._replace(column=item.column)) for item in label_column.items
    ]
    answers = np.array(columns, float).T
    return np.where(is_reflected, sum(item_scale or ()) - answers, answers)


def _compute_item_statistics(answers: Array) -> _ItemStatistics:
    """Return the statistics of complete `answers` (rows, items). Alpha is None without variance in their sums."""
    row_count, item_count = answers.shape
    if row_count < _MIN_ROWS_FOR_ALPHA or item_count < 2 or np.ptp(answers.sum(axis=1).round(_DECIMALS)) == 0:
        return _ItemStatistics(None, [False] * item_count)
    centered = answers - answers.mean(axis=0)
    totals = centered.sum(axis=1)
    item_squares = (centered**2).sum(axis=0)
    alpha = item_count / (item_count - 1) * (1 - item_squares.sum() / (totals @ totals))
    return _ItemStatistics(float(alpha), (np.round(totals @ centered - item_squares, _DECIMALS) < 0).tolist())


def _note_negative_items(table: Table, trait: str, items: Iterable[CompositeItem], is_negative: list[bool]) -> None:
    columns = [item.column for item, negative in zip(items, is_negative, strict=True) if negative]
    if columns:
        table.add_note(
            f"items that correlate negatively with the rest of {trait}: {format_list(columns, 30)}. Check which items "
            f"need a leading - in {format_option('composite')}, and whether the file has reversed them already."
        )

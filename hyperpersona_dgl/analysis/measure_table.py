"""Build the rows of `hp measure`, and log what a reader needs in order to judge them."""

import logging
from collections.abc import Sequence

import numpy as np
import pandas as pd

from hyperpersona_dgl.features.constructs import average_similarities
from hyperpersona_dgl.features.items import ConstructItems
from hyperpersona_dgl.inference.measure_selection import SelectedMeasure
from hyperpersona_dgl.inference.measures import NOTE_IN_SAMPLE, NOTE_OTHER_LANGUAGE, MeasureScores
from hyperpersona_dgl.model.domain_check import warn_if_shifted
from hyperpersona_dgl.model.pretrained import cards
from hyperpersona_dgl.utils.arrays import Array
from hyperpersona_dgl.utils.formatting import pluralize_count, quote_value
from hyperpersona_dgl.utils.messages import format_option

logger = logging.getLogger(__name__)

MEASURE_COLUMNS = ["measure", "score", "n_words", "note"]
_MAX_LOGGED_CARDS = 4  # more would push the scores off the screen


def build_measure_table(measures: Sequence[SelectedMeasure], scores: MeasureScores, ids: pd.Series) -> pd.DataFrame:
    """Return a row for each distinct value of `ids` [texts] and each measure, with the mean of its texts' scores.

    For a single own measure, `attrs` has `misplaced` and `reliability` where they are defined.
    """
    group_ids = pd.Index(ids)
    mean_scores = scores.scores.groupby(group_ids, sort=False).mean()
    is_in_sample = (scores.notes == NOTE_IN_SAMPLE).groupby(group_ids, sort=False).any()
    is_other_language = (scores.notes == NOTE_OTHER_LANGUAGE).groupby(group_ids, sort=False).any()
    first_notes = scores.notes[~group_ids.duplicated()].to_numpy(object)
    reasons = np.where(is_other_language, NOTE_OTHER_LANGUAGE, first_notes)
    notes = np.where(is_in_sample, NOTE_IN_SAMPLE, np.where(mean_scores.isna(), reasons, np.array(None)))
    word_counts = pd.Series(scores.n_words).groupby(group_ids, sort=False).sum()
    columns = {
        ids.name: mean_scores.index.repeat(len(measures)),
        "measure": np.tile(mean_scores.columns, len(mean_scores)),
        "score": mean_scores.to_numpy().ravel(),
        "n_words": word_counts.to_numpy().repeat(len(measures)),
        "note": notes.ravel(),
    }
    table = pd.DataFrame(columns)

    own_measures = [measure for measure in measures if not measure.is_shipped]
    for measure in own_measures:
        consistency = _check_consistency(measure, average_similarities(scores.similarities[measure.name], group_ids))
        if len(own_measures) == 1:
            table.attrs = consistency
    if own_measures:
        logger.info(
            "A score is the similarity to these statements. "
            "Validate it against an established measure before you use it."
        )
    if len(own_measures) < len(measures):
        log_shipped_cards([measure for measure in measures if measure.is_shipped])
        warn_about_texts(scores)
    return table


def log_shipped_cards(measures: Sequence[SelectedMeasure]) -> None:
    """Log the validity, reference sample and limitations of a few measures, and what their scores mean."""
    if len(measures) <= _MAX_LOGGED_CARDS:
        for measure in measures:
            card = cards.get_card(measure.name, measure.language)
            logger.info(
                f"{measure.name}: {cards.format_validity(card)}. Reference: {card['reference']}. {card['limitations']}"
            )
    logger.info(
        "A score is in standard deviations of the measure's reference sample. It is no diagnosis, and no "
        "questionnaire's scale. `hp measure NAME --list` gives the evidence."
    )


def warn_about_texts(scores: MeasureScores) -> None:
    """Warn about texts in other languages, pretraining texts, and a corpus that is unlike the pretraining texts."""
    is_other_language = (scores.notes == NOTE_OTHER_LANGUAGE).any(axis=1).to_numpy()
    if is_other_language.any():
        logger.warning(
            f"No score for {pluralize_count(int(is_other_language.sum()), 'text')} in another language. "
            f"Name the texts' language, as in {format_option('language', 'de')}."
        )
    in_sample_count = int((scores.notes == NOTE_IN_SAMPLE).any(axis=1).sum())
    if in_sample_count:
        logger.warning(
            f"The pretrained network learned from {in_sample_count:,} of these texts. Their scores are marked "
            "in-sample, and are neither stored nor used by other commands."
        )
    warn_if_shifted(scores.distances[(scores.n_words > 0) & ~is_other_language])


def _check_consistency(measure: SelectedMeasure, similarities: Array) -> dict[str, object]:
    """Log how well an own measure's statements agree, and return `misplaced` and `reliability` where defined."""
    statements = measure.statements
    assert statements is not None
    misplaced_texts = statements.find_misplaced_items() if statements.can_split_halves else None
    reliability = statements.estimate_reliability(similarities[~np.isnan(similarities).any(axis=1)])
    logger.info(_describe_consistency(measure.name, statements.items, misplaced_texts, reliability))
    consistency = {"misplaced": misplaced_texts, "reliability": reliability}
    return {key: value for key, value in consistency.items() if value is not None}


def _describe_consistency(
    name: str, items: ConstructItems, misplaced_texts: list[str] | None, reliability: float | None
) -> str:
    signs = items.signs[: items.own_count]
    message = f"{name}: {(signs > 0).sum()} statements for it and {(signs < 0).sum()} against."
    if items.background_count:
        message += f" The other side is {items.background_count} bundled statements on many subjects."
    if misplaced_texts is None:
        return f"{message} Estimating their consistency requires two or more on each side."
    item_count = items.own_count
    message += f" Scored by the others, {item_count - len(misplaced_texts)} of {item_count} fall on their own side."
    if reliability is not None:
        message += f" Their consistency (split-half reliability) here is {reliability:.2f}."
    for text in misplaced_texts:
        message += f"\n  Nearer to the other side: {quote_value(text)}"
    return message

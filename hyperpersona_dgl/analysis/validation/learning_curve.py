"""Estimate accuracy with fewer training authors, and with fewer words from each, to plan the next study."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from hyperpersona_dgl.analysis.validation.accuracy import compute_metrics
from hyperpersona_dgl.analysis.validation.result import MetricRow
from hyperpersona_dgl.analysis.validation.sample import ValidationSample
from hyperpersona_dgl.analysis.validation.scorers import RunScorer
from hyperpersona_dgl.analysis.validation.text_parts import count_unit_words, score_openings
from hyperpersona_dgl.datasets.training_data import load_training_data
from hyperpersona_dgl.datasets.units import Units
from hyperpersona_dgl.evaluation.cross_fitting import Split, cross_fit, make_training_splits, prepare_kinds
from hyperpersona_dgl.evaluation.splits import assign_stratified_folds
from hyperpersona_dgl.model.kinds import get_model_class
from hyperpersona_dgl.options.training import TrainOptions
from hyperpersona_dgl.stats.bootstrap import make_original_block
from hyperpersona_dgl.stats.psychometrics import MIN_AUTHORS, Interval, resample_statistics, subtract_group_means
from hyperpersona_dgl.utils.arrays import Array

logger = logging.getLogger(__name__)

# Each size is about twice the last, so that all the refits together cost at most twice one training.
_AUTHOR_COUNTS = (10, *(25 * 2**power for power in range(12)))
_WORD_LIMITS = (5, 10, *(25 * 2**power for power in range(8)))
_MAX_AUTHOR_POINTS = 6
_MAX_WORD_POINTS = 3  # each encodes the texts again
_MAX_SHARE_OF_MEDIAN_WORDS = 0.6  # a higher limit costs the most to encode, and leaves many texts whole
_MAX_SHARE_OF_FULL_SIZE = 0.8  # a larger size says nothing that the full one does not
_MIN_USEFUL_AUTHORS = 25  # a smaller size is added only if the curve would otherwise have fewer than three points
_VALIDATION_PARTS = 8  # as in training, one of these validates
_CURVE_RANGES = {"auc": (0, 1), "r": (-1, 1)}


def estimate_word_curve(samples: Sequence[ValidationSample], seed: int, *, all_texts: bool) -> list[MetricRow]:
    """Score each labeled unit from its first words, and last from all. `samples` share a scorer and a level."""
    samples = [sample.labeled for sample in samples if sample.labeled.author_count >= MIN_AUTHORS]
    if not samples:
        return []
    median_count = count_unit_words(samples).median()
    word_limits = [limit for limit in _WORD_LIMITS if limit <= _MAX_SHARE_OF_MEDIAN_WORDS * median_count][
        -_MAX_WORD_POINTS:
    ]
    if not word_limits:
        logger.warning(f"The median case has {median_count:g} words, which is too few for a curve by words.")
        return []
    openings = score_openings(samples, word_limits, seed, all_texts=all_texts)
    rows = []
    for sample in samples:
        for word_limit, scores in openings.select_scores(sample).items():
            rows += _estimate_point(replace(sample, scores=scores), f"words={word_limit}", seed)
        is_drawn = sample.units.index.isin(openings.keys.get_level_values("unit"))
        rows += _estimate_point(sample.take(is_drawn), f"words={median_count:.0f}", seed)
    return rows


def estimate_author_curve(scorer: RunScorer, samples: Sequence[ValidationSample], seed: int) -> list[MetricRow]:
    """Refit the run's model on random subsets of each fold's training authors, and test it on that whole fold."""
    config = scorer.run.config
    kind = get_model_class(config.get("kind", scorer.run.model), config.get("recipe", "default"))
    settings = config.get("settings", {})
    if not kind.cross_fitted or settings.get("items") or settings.get("dictionary"):
        logger.warning(
            f"Run {scorer.run.run_id} has no curve by authors: it was trained on a single split, or with a file of "
            "statements or a dictionary, which the store does not keep."
        )
        return []
    options = TrainOptions(
        trait=[sample.target.score_name for sample in samples],
        question=config.get("questions"),
        levels=config.get("levels"),
        epochs=settings.get("epochs"),
        min_words=config.get("min_words", 1),
        device=scorer.device,
    )

    data = load_training_data(scorer.store, options, kind)
    units = data.units
    folds, full_splits = make_training_splits(kind, units, config.get("seed", 0))
    subsets = _draw_training_subsets(units, full_splits, seed)
    prepare_kinds([kind], data.problem, len(full_splits))

    rows = []
    for splits in subsets:
        scores = np.full(units.labels.shape, np.nan)
        for result in cross_fit(kind, data.problem, units.labels, splits, seed, is_selected=data.is_selected):
            scores[result.split.test] = result.predict_test_units(data.problem)
        for sample in samples:
            refitted = _replace_scores(sample.labeled, units, scores, folds)
            rows += _estimate_point(refitted, _name_author_point(units, splits, sample), seed)
    for sample in samples:
        rows += _estimate_point(sample.labeled, _name_author_point(units, full_splits, sample), seed)
    return rows


def _draw_training_subsets(units: Units, full_splits: Sequence[Split], seed: int) -> list[list[Split]]:
    """Return a split of every fold for each size at which all can be trained. A smaller subset is within a larger."""
    full_count = min(len(np.unique(units.groups[split.fit_indices])) for split in full_splits)
    sizes = [size for size in _AUTHOR_COUNTS if size <= _MAX_SHARE_OF_FULL_SIZE * full_count]
    useful_sizes = [size for size in sizes if size >= _MIN_USEFUL_AUTHORS]
    sizes = useful_sizes[-_MAX_AUTHOR_POINTS:] if len(useful_sizes) >= 2 else sizes

    subsets = []
    for size in sizes:
        splits = [_subsample_split(units, split, size, seed) for split in full_splits]
        if all(_has_variation(units.labels[split.train]) for split in splits):
            subsets.append(splits)
        else:
            logger.info(f"The curve has no point at {size} authors, among whom some label or class does not vary.")
    return subsets


def _subsample_split(units: Units, split: Split, author_count: int, seed: int) -> Split:
    fit_indices = split.fit_indices
    rng = np.random.default_rng([seed, split.fold])
    selected_groups = rng.permutation(np.unique(units.groups[fit_indices]))[:author_count]
    indices = np.sort(fit_indices[np.isin(units.groups[fit_indices], selected_groups)])
    parts = assign_stratified_folds(units.labels[indices], units.groups[indices], _VALIDATION_PARTS, [seed, split.fold])
    return replace(split, train=indices[parts > 0], validation=indices[parts == 0])


def _has_variation(labels: Array) -> bool:
    return bool((pd.DataFrame(labels).nunique() > 1).all())


def _name_author_point(units: Units, splits: Sequence[Split], sample: ValidationSample) -> str:
    """Name a point by the mean number of training authors who have this trait's label."""
    is_labeled = ~np.isnan(units.values[:, units.outcomes.names.index(sample.target.score_name)])
    counts = [len(np.unique(units.groups[split.fit_indices][is_labeled[split.fit_indices]])) for split in splits]
    return f"authors={np.mean(counts):.0f}"


def _replace_scores(sample: ValidationSample, units: Units, scores: Array, folds: Array) -> ValidationSample:
    """Give the sample the `scores` [units, columns] and `folds` [units] of the training units with the same ids."""
    trait = sample.target.score_name
    is_trait_unit = units.is_trait_unit[:, units.outcomes.names.index(trait)]
    ids = units.cases.get_first_values(f"{sample.level}_id")[is_trait_unit]
    table = pd.DataFrame(scores[is_trait_unit, units.outcomes.get_column_slice(trait)], ids)
    table = table.assign(fold=folds[is_trait_unit]).groupby(level=0).first().reindex(sample.units.index)
    return replace(sample, units=sample.units.assign(fold=table.pop("fold")), scores=table.to_numpy())


def _estimate_point(sample: ValidationSample, group: str, seed: int) -> list[MetricRow]:
    """Return `r` and `auc` of a labeled sample, with the scores of every fold given one mean and scale.

    Members that were trained on few authors differ in their means and scales, and pooling those would understate the
    accuracy of any one of them. The interval also spans that of the mean over folds, since only the differences
    between folds show how much the choice of training authors matters.
    """
    sample = sample.take(~np.isnan(sample.scores[:, 0]))
    if sample.author_count < MIN_AUTHORS:
        return []
    deviations = subtract_group_means(sample.scores, sample.folds)
    stds = np.sqrt(pd.DataFrame(deviations**2).groupby(sample.folds).transform("mean").to_numpy())
    z_scores = deviations / np.where(stds > 0, stds, 1)
    sample = replace(sample, scores=sample.scores.mean(axis=0) + deviations.std(axis=0) * z_scores)

    values = resample_statistics(
        lambda block: compute_metrics(block, sample), sample.authors, seed, is_cross_validated=sample.is_cross_validated
    )
    original_block = make_original_block(sample.authors, is_cross_validated=False)
    fold_metrics = pd.DataFrame(
        {metric: value[0] for metric, value in compute_metrics(original_block, sample, sample.folds == fold).items()}
        for fold in np.unique(sample.folds)
    )
    rows = []
    for metric in [metric for metric in values if metric in _CURVE_RANGES]:
        value, low, high = Interval.from_resamples(values[metric])
        margin = np.nan_to_num(stdtrit(fold_metrics[metric].count() - 1, 0.975) * fold_metrics[metric].sem())
        low, high = np.clip([min(low, value - margin), max(high, value + margin)], *_CURVE_RANGES[metric])
        rows.append(MetricRow(sample.name, metric, group, value, low, high, len(sample)))
    return rows

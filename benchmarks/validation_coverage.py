"""Measure how often the 95% intervals of `hp validate` cover known values, and how often it finds a group bias.

    python benchmarks/validation_coverage.py [--studies 200] [--authors 40] [--tests-only]

Scores and labels are simulated, so no store and no encoder is needed.
"""

import argparse
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pandas as pd
from scipy.special import expit

from hyperpersona_dgl.analysis.validation.accuracy import compare_groups, estimate_accuracy
from hyperpersona_dgl.analysis.validation.construct_validity import correlate_other_labels, estimate_discriminant_gaps
from hyperpersona_dgl.analysis.validation.reliability import estimate_reliability, estimate_stability
from hyperpersona_dgl.analysis.validation.result import MetricRow
from hyperpersona_dgl.analysis.validation.sample import Target, ValidationSample
from hyperpersona_dgl.analysis.validation.scorers import RunScorer
from hyperpersona_dgl.core.outcomes import Outcome, OutcomeKind
from hyperpersona_dgl.utils.arrays import Array

MINORITY_SHARE = 0.3
PLANTED_BIAS = 0.5  # in standard deviations of the error
OCCASION_COUNTS = np.arange(2, 9)
_R = 0.5 / np.sqrt(0.75 * 1.25)
_MEAN_RECIPROCAL_COUNT = np.mean(1 / OCCASION_COUNTS)
# These follow from the variances in `simulate_survey` and `simulate_diary`.
TRUE_VALUES = {
    "r": _R,
    "r2": 0.2,
    "rmse": 1.0,
    "bias": 0.0,
    "auc": 0.5 + 2 / np.pi * np.arcsin(_R / np.sqrt(2)),
    "kappa": 2 / np.pi * np.arcsin(_R),
    "r_disattenuated": _R / np.sqrt(0.8),
    "reliability": 0.5 / 0.75,
    "r_with_second": 0.4 * _R,
    "discriminant_gap": 0.35 / 0.75 - 0.4 / 1.25,
    "icc": 0.5,
    "r_within": 0.3,
    "r_between": (0.6 + 0.3 * _MEAN_RECIPROCAL_COUNT) / (1 + _MEAN_RECIPROCAL_COUNT),
    **{f"{metric}_difference": 0.0 for metric in ("r", "rmse", "bias", "intercept", "slope", "auc", "kappa")},
}


def make_sample(
    name: str, scores: Array, labels: Array, authors: Array, kind: OutcomeKind = "continuous"
) -> ValidationSample:
    """Return a sample of a fixed model's scores, whose intervals are narrower than those of cross-validated ones."""
    ids = np.arange(len(scores))
    catalog = pd.DataFrame({"doc_id": ids, "row_id": ids, "author_id": authors})
    target = Target(name, Mock(RunScorer, catalog=catalog), name, Outcome(name, kind), "row")
    groups = np.where(ids < MINORITY_SHARE * len(ids), "minority", "majority")
    units = pd.DataFrame({"author_id": authors, "fold": -1, "group": groups})
    return ValidationSample(target, "row", units, scores[:, None], labels[:, None], 1.0 * (scores[:, None] >= 0.5))


def draw_correlated(rng: np.random.Generator, correlation: float, count: int) -> Array:
    """Return standard normal pairs [count, 2]."""
    return rng.multivariate_normal([0, 0], [[1, correlation], [correlation, 1]], count)


def compare_minority(sample: ValidationSample, seed: int) -> list[MetricRow]:
    """Return the differences between the two groups."""
    return [row for row in compare_groups(sample, ["majority", "minority"], seed) if "_difference" in row.metric]


def simulate_survey(rng: np.random.Generator, author_count: int, seed: int) -> list[MetricRow]:
    """Validate two traits, each scored from three answers that also share the author's style."""
    authors = np.arange(author_count)
    traits = draw_correlated(rng, 0.4, author_count)
    labels = traits + rng.normal(0, 0.5, traits.shape)
    styles = rng.normal(0, 0.5, (author_count, 1, 1))
    parts = 0.5 * traits[:, :, None] + styles + rng.normal(0, np.sqrt(0.75), (author_count, 2, 3))
    scores = parts.mean(axis=2)
    first = make_sample("first", scores[:, 0], labels[:, 0], authors)
    second = make_sample("second", scores[:, 1], labels[:, 1], authors)
    binary = make_sample("binary", expit(scores[:, 0]), 1.0 * (labels[:, 0] > 0), authors, "binary")
    binary_rows = [*estimate_accuracy(binary, seed), *compare_minority(binary, seed)]
    return [
        *estimate_accuracy(first, seed, label_reliability=0.8),
        *estimate_reliability(first, parts[:, :1], seed),
        *correlate_other_labels(first, pd.DataFrame({"second": labels[:, 1]}), seed),
        *(row for row in estimate_discriminant_gaps([first, second], seed) if row.trait == "first"),
        *compare_minority(first, seed),
        *(row for row in binary_rows if row.metric.startswith(("auc", "kappa"))),
    ]


def simulate_diary(rng: np.random.Generator, author_count: int, seed: int) -> list[MetricRow]:
    """Validate a trait of which each author has two to eight rows."""
    authors: Array = np.repeat(np.arange(author_count), rng.choice(OCCASION_COUNTS, author_count))
    values = draw_correlated(rng, 0.6, author_count)[authors] + draw_correlated(rng, 0.3, len(authors))
    return estimate_stability(make_sample("mood", values[:, 0], values[:, 1], authors), seed)


def simulate_trained_model(rng: np.random.Generator, author_count: int, seed: int) -> dict[tuple[str, str], bool]:
    """Return whether each test finds a difference in a cross-validated ridge model, with and without a planted one."""
    features = rng.normal(size=(author_count, 10))
    labels = features[:, :4].sum(axis=1) / 2 + rng.normal(size=author_count)
    folds: Array = np.arange(author_count) % 5
    scores = np.empty(author_count)
    for fold in range(5):
        training = features[folds != fold]
        weights = np.linalg.solve(training.T @ training + 10 * np.eye(10), training.T @ labels[folds != fold])
        scores[folds == fold] = features[folds == fold] @ weights

    is_minority = np.arange(author_count) < MINORITY_SHARE * author_count
    scenarios = {
        "no difference": scores,
        "scores shifted": scores + PLANTED_BIAS * is_minority,
        "scores shuffled": np.where(is_minority, rng.permutation(scores), scores),
    }
    findings: dict[tuple[str, str], bool] = {}
    for scenario, scenario_scores in scenarios.items():
        sample = make_sample("trait", scenario_scores, labels, np.arange(author_count))
        sample = replace(sample, units=sample.units.assign(fold=folds))
        findings |= {(scenario, row.metric): row.p < 0.05 for row in compare_minority(sample, seed)}
    return findings


def main() -> None:
    """Print the coverage of each interval, and the rate at which each test finds a difference."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=200)
    parser.add_argument("--authors", type=int, default=40)
    parser.add_argument("--tests-only", action="store_true", help="skip the coverage of intervals")
    arguments = parser.parse_args()
    rows = []
    findings = []
    for seed in range(arguments.studies):
        rng = np.random.default_rng([arguments.authors, seed])
        if not arguments.tests_only:
            rows += simulate_survey(rng, arguments.authors, seed) + simulate_diary(rng, arguments.authors, seed)
        findings.append(pd.Series(simulate_trained_model(rng, arguments.authors, seed)))
    if rows:
        table = pd.DataFrame(rows).query("metric in @TRUE_VALUES")
        is_covered = table["metric"].map(TRUE_VALUES).between(table["low"], table["high"])
        print("Coverage", is_covered.groupby(table["metric"], sort=False).mean().round(3).to_string(), sep="\n")
    rates = pd.DataFrame(findings).mean().rename_axis(["scenario", "test"])
    print("Share of studies with p < 0.05", rates.round(3).to_string(), sep="\n")


if __name__ == "__main__":
    main()

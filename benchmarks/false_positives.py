"""Measure how often `compare`, `correlate` and `evaluate --control` reach significance, without and with an effect.

    python benchmarks/false_positives.py [--results FILE]

Every design is crossed with a rare, a skewed and a tied outcome. In all of them a site, coded 1 to 5, affects the
group, the labels, the vectors and the word rates in an order that a line cannot fit, and is given as the control.
Vectors are synthetic; the scores come from the `linear` model's ridge regression in five folds. Ten studies share each
sample of authors: they have independent labels or, in `correlate`, independent words.
The analysis
`chance` is the test against chance, whose null studies give each author the vectors of another.

With --results, a finished cell is not run again.
"""

import argparse
import itertools
import logging
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from hyperpersona_dgl.analysis.comparison_sample import build_sample
from hyperpersona_dgl.analysis.feature_correlation import build_observations, compute_correlations
from hyperpersona_dgl.core.outcomes import Outcome, Outcomes
from hyperpersona_dgl.datasets.control_design import stack_controls
from hyperpersona_dgl.datasets.covariates import parse_covariates
from hyperpersona_dgl.evaluation.incremental_validity import build_control_design, predict_with_controls
from hyperpersona_dgl.evaluation.partial_association import estimate_partial_association
from hyperpersona_dgl.exceptions import InsufficientDataError
from hyperpersona_dgl.features.extractor import FeatureMatrix
from hyperpersona_dgl.model.linear.ridge import make_standardized_ridge_solver
from hyperpersona_dgl.stats.robust_ols import Regression
from hyperpersona_dgl.stats.significance import compute_chance_p_value
from hyperpersona_dgl.utils.arrays import Array

SEED = 0
STUDIES_PER_SAMPLE = 10
SAMPLE_COUNTS = {False: 40, True: 10}  # by whether there is an effect: 400 null studies, and 100 for the power
MAX_NULL_RATES = {0.05: 0.08, 0.001: 0.0075}  # by significance level
OUTCOME_KINDS = ("rare", "skewed", "tied")
RARE_SHARE = 0.12
FOLD_COUNT = 5
VECTOR_WIDTH = 16
SITE_EFFECTS = np.array([0.6, -0.6, 0.0, -0.6, 0.6])  # uncorrelated with the codes 1 to 5
GROUP_DIFFERENCE = 1.2  # in standard deviations of the trait, which is half of the labels' variance apart from the site


class Design(NamedTuple):
    """The authors in each group and the rows of each. With `is_within`, the same authors are in both groups."""

    name: str
    group_sizes: tuple[int, int]
    rows_per_author: int = 1
    is_within: bool = False


DESIGNS = (
    Design("10 and 10", (10, 10)),
    Design("10 and 150", (10, 150)),
    Design("150 and 150", (150, 150)),
    Design("10 and 10, 3 rows each", (10, 10), 3),
    Design("10 and 150, 3 rows each", (10, 150), 3),
    Design("30 at 3 waves", (30, 30), 3, is_within=True),
)


@dataclass(frozen=True)
class Sample:
    """A sample of authors. `labels` and `word_counts` are [rows, studies]; `author_order` is random."""

    catalog: pd.DataFrame
    metadata: pd.DataFrame
    vectors: Array
    labels: Array
    word_counts: Array
    author_order: Array

    @property
    def authors(self) -> Array:
        """Each row's author."""
        return self.catalog["author_id"].to_numpy()

    @property
    def folds(self) -> Array:
        """Each row's fold."""
        return (self.author_order % FOLD_COUNT)[self.authors]


def draw_sample(design: Design, outcome_kind: str, rng: np.random.Generator, *, has_effect: bool) -> Sample:
    """Draw a sample. Without an effect, its groups, labels, vectors and words are independent given the site."""
    author_count = design.group_sizes[0] if design.is_within else sum(design.group_sizes)
    authors: Array = np.repeat(np.arange(author_count), design.rows_per_author)
    row_ids = np.arange(len(authors))

    def draw_noise(column_count: int) -> Array:
        """Return standard normal columns, half of whose variance belongs to the author."""
        author_noise = rng.normal(size=(author_count, column_count))[authors]
        return (author_noise + rng.normal(size=(len(authors), column_count))) / np.sqrt(2)

    is_treated = row_ids % design.rows_per_author == 0 if design.is_within else authors < design.group_sizes[0]
    site_preferences = np.outer(is_treated, SITE_EFFECTS) + rng.gumbel(size=(len(authors), len(SITE_EFFECTS)))
    sites = site_preferences.argmax(axis=1)
    if not design.is_within:
        sites = sites[authors * design.rows_per_author]
    site_effects = SITE_EFFECTS[sites, None]
    trait = has_effect * (draw_noise(1) + GROUP_DIFFERENCE * is_treated[:, None])

    vectors = draw_noise(VECTOR_WIDTH) + (site_effects + trait) * rng.normal(0, 0.5, VECTOR_WIDTH)
    labels = convert_to_labels(site_effects + trait + draw_noise(STUDIES_PER_SAMPLE), outcome_kind)
    lengths = rng.lognormal(4.5, 0.5, len(authors)).astype(int) + 1
    rates = 0.005 * np.exp(site_effects + 0.5 * trait + 0.5 * draw_noise(STUDIES_PER_SAMPLE))
    return Sample(
        catalog=pd.DataFrame({"row_id": row_ids, "author_id": authors, "n_words": lengths}),
        metadata=pd.DataFrame({"group": np.where(is_treated, "treated", "control"), "site": (sites + 1).astype(str)}),
        vectors=vectors,
        labels=labels,
        word_counts=rng.poisson(rates * lengths[:, None]),
        author_order=rng.permutation(author_count),
    )


def convert_to_labels(latent: Array, outcome_kind: str) -> Array:
    """Convert normal values [rows, studies] to yes/no labels, log-normal ones, or a scale of 0 to 3 with a floor."""
    if outcome_kind == "rare":
        return 1.0 * (latent > np.quantile(latent, 1 - RARE_SHARE, axis=0))
    return np.exp(latent) if outcome_kind == "skewed" else np.round(latent).clip(0, 3)


def iter_samples(design: Design, outcome_kind: str, *, has_effect: bool) -> Iterator[Sample]:
    """Yield a cell's samples."""
    rng = np.random.default_rng([SEED, DESIGNS.index(design), OUTCOME_KINDS.index(outcome_kind), has_effect])
    for _ in range(SAMPLE_COUNTS[has_effect]):
        yield draw_sample(design, outcome_kind, rng, has_effect=has_effect)


def predict_from_vectors(sample: Sample, vectors: Array) -> Array:
    """Return the held-out scores [rows, studies] of ridge regression on `vectors`."""
    scores = np.empty(sample.labels.shape)
    solver = make_standardized_ridge_solver(vectors, sample.labels, sample.authors)
    for fold in range(FOLD_COUNT):
        is_test = sample.folds == fold
        weights, vector_mean, _ = solver(np.flatnonzero(~is_test), np.arange(STUDIES_PER_SAMPLE))
        scores[is_test] = (vectors[is_test] - vector_mean) @ weights + sample.labels[~is_test].mean(axis=0)
    return scores


def run_evaluate(sample: Sample, text_scores: Array, outcome_kind: str) -> list[float]:
    """Return each study's p-value of `partial_r`."""
    kind = "binary" if outcome_kind == "rare" else "continuous"
    outcomes = Outcomes(tuple(Outcome(f"y{index}", kind) for index in range(STUDIES_PER_SAMPLE)))
    design = build_control_design(sample.metadata, ["site"], sample.catalog["row_id"].to_numpy(), sample.authors)
    control_scores = np.empty(sample.labels.shape)
    for fold in range(FOLD_COUNT):
        is_test = sample.folds == fold
        control_scores[is_test] = predict_with_controls(
            design.features,
            sample.labels,
            outcomes,
            sample.authors,
            train_indices=np.flatnonzero(~is_test),
            test_indices=np.flatnonzero(is_test),
            train_text_scores=np.full_like(text_scores[~is_test], np.nan),  # skips the combined model
            test_text_scores=text_scores[is_test],
        ).controls_only
    scores = np.array([text_scores, control_scores])[:, None]
    associations = [
        estimate_partial_association(
            scores[..., [study]], sample.labels[:, [study]], design.matrix, sample.authors, is_cross_validated=True
        )
        for study in range(STUDIES_PER_SAMPLE)
    ]
    return [association.p_value if association else np.nan for association in associations]


def run_chance_test(sample: Sample, scores: Array) -> list[float]:
    """Return each study's p-value against chance."""
    return [
        compute_chance_p_value(sample.labels[:, [study]], scores[None, :, [study]], sample.authors, sample.folds[None])
        for study in range(STUDIES_PER_SAMPLE)
    ]


def run_compare(sample: Sample, values: Array, *, length_control: bool) -> Array | float:
    """Return the p-value of each column of `values`, from the design of `compare`, which is decomposed only once."""
    covariates = parse_covariates(sample.metadata, ["group", "site"])
    observations = build_sample(sample.catalog, covariates, "row", None, length_control=length_control)
    controls = stack_controls(observations.controls, observations.predictor.index)
    regression = Regression.from_design(
        observations.terms.to_numpy(), controls, sample.authors, within_authors=observations.within_authors
    )
    return np.nan if regression is None else regression.test_term(sparse.csr_array(values)).p_value


def run_correlate(sample: Sample, design: Design) -> pd.Series:
    """Return the p-value of each study's word with the first label."""
    counts = sparse.csr_array(sample.word_counts)
    names = [f"word{index}" for index in range(STUDIES_PER_SAMPLE)]
    features = FeatureMatrix(names, counts, sample.catalog["n_words"].to_numpy(), cap_rates=True)
    observations = build_observations(
        sample.catalog,
        pd.Series(sample.labels[:, 0], name="y"),
        parse_covariates(sample.metadata, ["site"]),
        length_control=False,
        level="within" if design.is_within else "pooled",
    )
    return compute_correlations(features, [observations], min_authors=1).set_index("feature")["p"].reindex(names)


def simulate_sample(sample: Sample, design: Design, outcome_kind: str, *, has_effect: bool) -> pd.DataFrame:
    """Return each study's p-value in each analysis, with NaN where the analysis refuses the sample."""
    scores = predict_from_vectors(sample, sample.vectors)
    author_vectors = sample.vectors.reshape(-1, design.rows_per_author, VECTOR_WIDTH)
    other_vectors = author_vectors[np.random.default_rng(sample.author_order).permutation(len(author_vectors))].reshape(
        sample.vectors.shape
    )
    p_values = pd.DataFrame(
        {
            "chance": run_chance_test(sample, scores if has_effect else predict_from_vectors(sample, other_vectors)),
            "compare scores": run_compare(sample, scores, length_control=True),
            "compare labels": run_compare(sample, sample.labels, length_control=False),
            "correlate": np.nan,
            "evaluate": run_evaluate(sample, scores, outcome_kind),
        }
    )
    with suppress(InsufficientDataError):
        p_values["correlate"] = run_correlate(sample, design).to_numpy()
    return p_values


def simulate_cell(design: Design, outcome_kind: str) -> pd.DataFrame:
    """Return a row for each analysis: the null studies that were tested, their rejection rates, and the power."""
    p_values = {}
    for has_effect in SAMPLE_COUNTS:
        samples = iter_samples(design, outcome_kind, has_effect=has_effect)
        p_values[has_effect] = pd.concat(
            [simulate_sample(sample, design, outcome_kind, has_effect=has_effect) for sample in samples]
        )
    columns = {"design": design.name, "outcome": outcome_kind, "tested": p_values[False].count()}
    columns |= {f"p<{level}": (p_values[False] < level).sum() / p_values[False].count() for level in MAX_NULL_RATES}
    columns["power"] = (p_values[True] < 0.05).mean()
    return pd.DataFrame(columns).rename_axis("analysis").reset_index()


def main() -> None:
    """Run the simulation, and print every cell and whether it is within the bounds."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--results", type=Path, help="a CSV file that keeps the finished cells")
    path = parser.parse_args().results
    logging.disable(logging.WARNING)
    tables = [pd.read_csv(path)] if path and path.exists() else []
    finished_cells = {(row.design, row.outcome) for table in tables for row in table.itertuples()}
    for design, outcome_kind in itertools.product(DESIGNS, OUTCOME_KINDS):
        if (design.name, outcome_kind) not in finished_cells:
            tables.append(simulate_cell(design, outcome_kind))
            if path:
                pd.concat(tables).to_csv(path, index=False)
    table = pd.concat(tables).sort_values("analysis", kind="stable")
    table["within bounds"] = np.all([table[f"p<{level}"] <= bound for level, bound in MAX_NULL_RATES.items()], axis=0)
    print(table.to_string(index=False, float_format="{:.2%}".format))


if __name__ == "__main__":
    main()

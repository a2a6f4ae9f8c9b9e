"""State a study's main findings in a few sentences, for the top of the report."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from hyperpersona_dgl.analysis.validation.result import DIFFERENCE_SUFFIX, MEAN_TRAIT
from hyperpersona_dgl.reporting.html.language import LanguageContext
from hyperpersona_dgl.reporting.metric_display import format_metric_title, format_trait_title
from hyperpersona_dgl.reporting.table_layouts import format_interval, format_number
from hyperpersona_dgl.utils.formatting import format_list

_MAX_DESCRIBED_TRAITS = 3  # more traits are summarized by their range
_CHANCE_LEVELS = {"r": 0.0, "auc": 0.5}
_SIGNIFICANCE_LEVEL = 0.05
_DECIMALS = 2


def describe_findings(validation: pd.DataFrame, gains: pd.DataFrame, language: LanguageContext) -> list[str]:
    """Return the findings, as plain text.

    Parameters
    ----------
    validation : DataFrame
        The table of `validate`, which may have no rows.
    gains : DataFrame
        The `metrics` rows of what language adds to the controls, with a column `controls`; it may have no rows.
    language : LanguageContext
        The correlates of each label.
    """
    overall = validation[validation["group"].isna() & validation["trait"].ne(MEAN_TRAIT)]
    return [
        *_iter_accuracy_findings(overall),
        *_iter_gain_findings(gains),
        *_iter_range_finding(
            overall, "reliability", "Reliability, between independent parts of a person's writing, was"
        ),
        *_iter_range_finding(overall, "r_within", "Within people, over occasions, scores followed the labels with r ="),
        *_iter_discriminant_finding(validation),
        *_iter_group_findings(validation),
        *_iter_prevalence_finding(validation),
        *_iter_word_findings(language),
    ]


def _iter_accuracy_findings(overall: pd.DataFrame) -> Iterator[str]:
    """Describe each trait by its AUC if it has classes, and otherwise by its r."""
    candidates = overall[overall["metric"].isin(list(_CHANCE_LEVELS))]
    main_rows = candidates.loc[
        candidates.sort_values("metric", kind="stable").drop_duplicates("trait").index
    ].sort_index()
    beats_chance = main_rows["low"] > main_rows["metric"].map(_CHANCE_LEVELS)
    predicted = main_rows[beats_chance]
    if len(predicted) <= _MAX_DESCRIBED_TRAITS:
        clauses = [
            f"{format_trait_title(row.trait)} with {format_metric_title(row.metric)} = {_format_estimate(row)}"
            for row in predicted.itertuples()
        ]
        if clauses:
            yield f"Text predicted {'; '.join(clauses)}, in held-out cases."
    else:
        for metric, rows in predicted.groupby("metric", sort=False):
            introduction = (
                f"Text predicted {len(rows)} of the outcomes in held-out cases, with {format_metric_title(metric)} ="
            )
            yield from _iter_range_finding(rows, metric, introduction)
    if not beats_chance.all():
        titles = [format_trait_title(trait) for trait in main_rows["trait"][~beats_chance]]
        yield f"The scores were not shown to beat chance for {format_list(titles)}."


def _iter_range_finding(estimates: pd.DataFrame, metric: str, introduction: str) -> Iterator[str]:
    """Yield a sentence with the metric's value for one trait, or its lowest and highest values for several."""
    rows = list(estimates[estimates["metric"] == metric].sort_values("value").itertuples())
    if len(rows) == 1:
        yield f"{introduction} {_format_estimate(rows[0])} for {format_trait_title(rows[0].trait)}."
    elif rows:
        extremes = (
            f"{format_number(row.value, _DECIMALS)} ({format_trait_title(row.trait)})" for row in (rows[0], rows[-1])
        )
        yield f"{introduction} {' to '.join(extremes)}."


def _iter_gain_findings(gains: pd.DataFrame) -> Iterator[str]:
    for (metric, controls), rows in gains[gains["trait"] != MEAN_TRAIT].groupby(["metric", "controls"], sort=False):
        title = format_metric_title(metric.partition("_minus_")[0])
        yield from _iter_range_finding(rows, metric, f"Beyond {controls}, text changed the cross-validated {title} by")


def _iter_discriminant_finding(validation: pd.DataFrame) -> Iterator[str]:
    gaps = validation[validation["metric"].eq("discriminant_gap") & (validation["low"] > 0)]
    for row in gaps[gaps["trait"] == MEAN_TRAIT].head(1).itertuples():
        yield (
            f"The scores are less distinct from each other than the labels are: they intercorrelate more, by "
            f"{_format_estimate(row)}."
        )


def _iter_group_findings(validation: pd.DataFrame) -> Iterator[str]:
    tests = validation[validation["metric"].str.endswith(DIFFERENCE_SUFFIX) & validation["p_holm"].notna()]
    significant = tests[tests["p_holm"] < _SIGNIFICANCE_LEVEL]
    if not significant.empty:
        differences = [
            f"the {format_metric_title(row.metric.removesuffix(DIFFERENCE_SUFFIX))} of {format_trait_title(row.trait)} "
            f"({row.group})"
            for row in significant.itertuples()
        ]
        yield f"Groups differed significantly in: {format_list(differences, max_length=None)}."
    elif not tests.empty:
        yield "No difference between the groups was significant, which does not show that there is none."


def _iter_prevalence_finding(validation: pd.DataFrame) -> Iterator[str]:
    rows = validation[validation["metric"] == "prevalence"].sort_values("value", ascending=False)
    shares = [
        f"{format_trait_title(row.trait) if pd.isna(row.group) else row.group} {row.value:.0%}"
        for row in rows.itertuples()
    ]
    if shares:
        yield f"The estimated shares of all texts were {format_list(shares)}."


def _iter_word_findings(language: LanguageContext) -> Iterator[str]:
    for section in language.sections:
        if section.kind != "words":
            continue
        for title, words in list(section.strongest_features.items())[:_MAX_DESCRIBED_TRAITS]:
            clauses = [
                f"{direction} {format_list([f'“{word}”' for word in direction_words])}"
                for direction, direction_words in (("more", words.positive), ("less", words.negative))
                if direction_words
            ]
            yield f"Higher {title} went with {' and with '.join(clauses)}."


def _format_estimate(row: Any) -> str:
    return format_interval(row.value, row.low, row.high, _DECIMALS).replace(" ", "\N{NO-BREAK SPACE}")

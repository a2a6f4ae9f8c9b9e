"""Decide which scores are validated against which labels, and find those labels' reliabilities."""

from collections.abc import Mapping, Sequence
from itertools import product

import pandas as pd

from hyperpersona_dgl.analysis.validation.sample import Target
from hyperpersona_dgl.analysis.validation.scorers import MeasureScorer, RunScorer
from hyperpersona_dgl.core.outcomes import Outcome, Outcomes, OutcomeUnit
from hyperpersona_dgl.core.traits import TraitSelection, resolve_traits
from hyperpersona_dgl.datasets.unit_rule import infer_unit
from hyperpersona_dgl.exceptions import ModelError, OptionError
from hyperpersona_dgl.utils.messages import format_option
from hyperpersona_dgl.utils.sequences import split_option_values

_NO_LABELS_REASON = "no labels in this store"


def select_run_targets(scorer: RunScorer, stored_outcomes: Outcomes) -> list[Target]:
    """Pair each of the run's selected traits with its own label, if that is still stored.

    Raises
    ------
    ModelError
        If the label is now of another kind than the one that the run was trained on.
    """
    targets = []
    for trait in scorer.model.traits:
        outcome = scorer.model.outcomes[trait]
        is_labeled = trait in stored_outcomes.names
        if is_labeled and stored_outcomes[trait].kind != outcome.kind:
            raise ModelError(
                f"Run {scorer.run.run_id} was trained on a {outcome.kind} label {trait}, which is now "
                f"{stored_outcomes[trait].kind}. Run `hp train` again."
            )
        targets.append(Target(trait, scorer, trait, outcome if is_labeled else None, outcome.unit))
    return targets


def select_measure_targets(
    scorer: MeasureScorer, selection: TraitSelection, stored_outcomes: Outcomes, label_table: pd.DataFrame
) -> list[Target]:
    """Pair measures with labels. A measure that has several labels is named "MEASURE~LABEL" for each."""
    pairs = pair_measures(list(scorer.document_scores), selection, stored_outcomes)
    measure_names = [measure for measure, _ in pairs]
    catalog = scorer.catalog
    targets = []
    for measure, label in pairs:
        level: OutcomeUnit = "row" if catalog["row_id"].nunique() > catalog["author_id"].nunique() else "author"
        name = measure
        if label is not None:
            level = infer_unit(catalog, catalog["doc_id"].map(label_table[label.name]))
            name = measure if measure_names.count(measure) == 1 else f"{measure}~{label.name}"
        targets.append(Target(name, scorer, measure, label, level))
    return targets


def pair_measures(
    measures: Sequence[str], selection: TraitSelection, outcomes: Outcomes
) -> list[tuple[str, Outcome | None]]:
    """Pair as many measures as labels in the order given, and otherwise every measure with every label.

    Without a `selection`, a measure's label is the one of its own name, or else the only numeric label, or else None.

    Raises
    ------
    OptionError
        If a selected label is categorical.
    """
    numeric_outcomes = {outcome.name.lower(): outcome for outcome in outcomes if outcome.kind != "categorical"}
    requested_names = split_option_values(selection)
    if not requested_names:
        only_outcome = next(iter(numeric_outcomes.values())) if len(numeric_outcomes) == 1 else None
        return [(measure, numeric_outcomes.get(measure.lower(), only_outcome)) for measure in measures]
    if "all" in map(str.lower, requested_names):
        candidates: list[Outcome | None] = list(numeric_outcomes.values())
        return list(product(measures, candidates or [None]))

    labels = [outcomes[resolve_traits(name, outcomes.names, _NO_LABELS_REASON)[0]] for name in requested_names]
    for label in labels:
        if label.kind == "categorical":
            raise OptionError(
                f"A measure is validated against a numeric or yes/no label, and {label.name} has classes. Use "
                f"`hp compare --by {label.name}` to compare their scores."
            )
    if len(labels) == len(measures):
        return list(zip(measures, labels, strict=True))
    return list(product(measures, dict.fromkeys(labels)))


def parse_reliabilities(
    option: str | Sequence[str] | Mapping[str, float] | None, labels: list[str]
) -> dict[str, float]:
    """Return the reliability that the `reliability` option gives each of `labels` that it names.

    Raises
    ------
    OptionError
        If a name is not a label, or a value is not above 0 and at most 1.

    Examples
    --------
    >>> parse_reliabilities(["PHQ=0.89"], ["phq", "gad"])
    {'phq': 0.89}
    """
    items = [f"{name}={value}" for name, value in option.items()] if isinstance(option, Mapping) else option
    reliabilities: dict[str, float] = {}
    for item in split_option_values(items):
        name, _, text = item.rpartition("=")
        value = pd.to_numeric(text, errors="coerce")
        if not name or not 0 < value <= 1:
            raise OptionError(
                f"{format_option('reliability', item)} is invalid: give a label and a number above 0 and at most 1, "
                f"as in {format_option('reliability', 'phq=0.89')}."
            )
        reliabilities |= dict.fromkeys(resolve_traits(name.strip(), labels, _NO_LABELS_REASON), float(value))
    return reliabilities

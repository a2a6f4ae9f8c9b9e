"""Select and name the metrics that the report and the manuscript tables display."""

from collections.abc import Iterable

import pandas as pd

from hyperpersona_dgl.core.traits import BIG_FIVE_NAMES

_MAX_BALANCED_MAJORITY_RATIO = 1.1  # to an equal share; if the majority class is more frequent, accuracy says little
_METRIC_TITLES = {"r2": "R²", "p_holm": "p (Holm)", "macro_f1": "macro F1", "brier": "Brier"}
_METRIC_TITLES |= {"r_within": "r within", "r_between": "r between", "r_disattenuated": "disattenuated r"}
_METRIC_TITLES |= {"icc_label": "ICC of the label", "partial_p_holm": "partial p (Holm)"}
_METRIC_TITLES |= {name: name.upper() for name in ("auc", "f1", "ece", "rmse", "mae", "icc")}


def select_displayed_metrics(metrics: pd.DataFrame) -> pd.DataFrame:
    """Drop the correlations between traits, and the r of the majority baseline, whose scores are constant."""
    is_majority_r = metrics["model"].eq("majority") & metrics["metric"].eq("r")
    return metrics[~is_majority_r & ~metrics["metric"].str.startswith("r_with_")]


def has_unbalanced_trait(metrics: pd.DataFrame) -> bool:
    """Return whether any trait's most frequent class is well above an equal share."""
    majority = metrics[metrics["model"].eq("majority") & metrics["trait"].ne("mean")].set_index("trait")
    majority_shares = majority["value"][majority["metric"] == "accuracy"]
    equal_shares = majority["value"][majority["metric"] == "balanced_accuracy"]  # 1 / classes for a constant prediction
    return bool(majority_shares.div(equal_shares, fill_value=0.5).gt(_MAX_BALANCED_MAJORITY_RATIO).any())


def format_trait_title(trait: str) -> str:
    """Return a trait's display name, such as "Neuroticism" for "N"."""
    return BIG_FIVE_NAMES.get(trait, "Mean" if trait == "mean" else trait)


def format_model_title(model: str, metric_names: Iterable[str]) -> str:
    """Return a model's display name. For a continuous outcome, which has an r, the majority baseline is the mean."""
    if model != "majority":
        return model
    names = set(metric_names)
    if "r" not in names:
        return "majority"
    return "baseline" if "accuracy" in names else "mean baseline"


def format_metric_title(metric: str) -> str:
    """Return a metric's display name, such as "macro F1" for "macro_f1"."""
    if metric.endswith("_difference"):
        return f"difference in {format_metric_title(metric.removesuffix('_difference'))}"
    name, _, baseline = metric.partition("_minus_")
    title = _METRIC_TITLES.get(name, name.replace("_", " "))
    return f"{title} − {baseline.replace('_', ' ')}" if baseline else title

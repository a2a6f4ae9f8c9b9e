"""The card in a model file's header: what the model predicts, how well, and how to cite it.

Every string key of the card is part of the model file format, and must not change.
"""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from hyperpersona_dgl.core.outcomes import Outcome
from hyperpersona_dgl.core.version import __version__
from hyperpersona_dgl.model.cross_fitted import CrossFittedModel

CITATION = (
    f"hyperpersona-dgl {__version__}, after Heydari, S., and Ramezani, M. (2026). HyperPersona: A multi-level "
    "hypergraph framework for text-based automatic personality prediction. arXiv:2605.17355."
)
_CARD_METRICS = ("r", "r2", "rmse", "accuracy", "auc", "kappa")


def build_model_card(model: CrossFittedModel, metrics: pd.DataFrame, author_count: int) -> dict[str, Any]:
    """Return the JSON of a card, from a run's held-out `metrics`, whose first model is `model`."""
    is_own = metrics["model"] == metrics["model"].iloc[0]
    rows = metrics[is_own & metrics["metric"].isin(_CARD_METRICS) & metrics["value"].notna()]
    estimates = [
        {
            "trait": row.trait,
            "metric": row.metric,
            "value": float(row.value),
            "interval": None if math.isnan(row.low) else [float(row.low), float(row.high)],
            "n": int(row.n),
        }
        for row in rows.itertuples()
    ]
    return {
        "description": model.kind.description,
        "authors": int(author_count),
        "metrics": estimates,
        "citation": CITATION,
    }


def describe_model(model: CrossFittedModel, card: Mapping[str, Any] | None) -> list[tuple[str, str]]:
    """Return the (item, value) rows of `hp info --model-file`. Files of formats 1 and 2 have no `card`."""
    encoder_items = model.signature.spec.to_dict()
    items = {"model": model.kind.name, "encoder": encoder_items.pop("name"), **encoder_items}
    items["levels"] = ",".join(model.signature.levels)
    for outcome in model.signature.outcomes:
        items[f"outcome {outcome.name}"] = _describe_outcome(outcome)
    if card is None:
        items["card"] = "none: the file is older than model cards. Train and export the model again to add one."
    else:
        items["training authors"] = card["authors"]
        items |= dict(_iter_metric_items(card["metrics"]))
        items |= {"method": card["description"], "citation": card["citation"]}
    return [(item, str(value)) for item, value in items.items()]


def _describe_outcome(outcome: Outcome) -> str:
    classes = f" ({', '.join(map(str, outcome.classes))})" if outcome.classes else ""
    return f"{outcome.kind}{classes}, for each {outcome.unit}"


def _iter_metric_items(estimates: list[dict[str, Any]]) -> Iterator[tuple[str, str]]:
    for estimate in estimates:
        if estimate["trait"] == "mean":
            continue
        interval = " [{:.3f}, {:.3f}]".format(*estimate["interval"]) if estimate["interval"] else ""
        item = f"held-out {estimate['metric']} of {estimate['trait']}"
        yield item, f"{estimate['value']:.3f}{interval}, n = {estimate['n']}"

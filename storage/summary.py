"""Describe the contents of a store, without importing pandas."""

from typing import Any

from hyperpersona_dgl.storage import tables
from hyperpersona_dgl.storage.settings import fetch_settings
from hyperpersona_dgl.storage.store import Store

_OUTDATED_DESCRIPTIONS = {
    tables.REASON_LABELS_CHANGED: "labels of {traits} have changed since",
    tables.REASON_TEXTS_REPLACED: "texts that it was given have been replaced",
    tables.REASON_TEXTS_DELETED: "texts that it was given have been deleted",
}
_COUNTS_QUERY = """
select count(*) as documents, count(distinct row_id) as rows, count(distinct author_id) as authors,
    coalesce(sum(n_sentences), 0) as sentences, coalesce(sum(n_words), 0) as words,
    string_agg(distinct precision, ', ') as precision
from _documents
"""
_LABELS_QUERY = """
select trait, kind, classes, low, high, count(*) as label_count, min(value) as min_value, max(value) as max_value,
    histogram(if(kind = 'continuous', 0, value)::integer) as class_counts
from _labels join _traits using (trait)
group by trait, kind, classes, low, high
order by list_position(['O', 'C', 'E', 'A', 'N'], trait), trait
"""
_RUNS_QUERY = """
select run_id, created_at, kind, model, traits, config->>'recipe' as recipe, (
    select string_agg(trait, ', ' order by list_position(_runs.traits, trait))
    from current_runs where current_runs.run_id = _runs.run_id
) as current_traits
from _runs order by run_id
"""


def summarize_store(store: Store) -> list[tuple[str, str]]:
    """Return the (item, value) rows of `hp info`: the size, encoder, labels and runs."""
    with store.open() as session:
        settings = fetch_settings(session)
        (counts,) = session.fetch_rows(_COUNTS_QUERY)
        labels = session.fetch_rows(_LABELS_QUERY)
        runs = session.fetch_rows(_RUNS_QUERY)
    outdated_reasons = describe_outdated_runs(store)

    items: dict[str, Any] = {"store": store.path, "size": f"{store.path.stat().st_size / 1e6:,.1f} MB", **counts}
    encoder_items = settings.encoder.to_dict()
    items["encoder"] = encoder_items.pop("name")
    items |= encoder_items
    items["levels"] = ",".join(settings.levels)
    for label in labels:
        items[f"label {label['trait']}"] = f"n = {label['label_count']}; {_describe_distribution(label)}"
    for run in runs:
        items[f"run {run['run_id']}"] = _describe_run(run, outdated_reasons.get(run["run_id"]))
    return [(item, str(value)) for item, value in items.items()]


def describe_outdated_runs(store: Store) -> dict[int, str]:
    """Return, by run id, why each outdated run no longer reflects the stored data."""
    with store.open() as session:
        rows = sorted(session.connection.execute(tables.outdated_runs.select()))
    traits_by_run: dict[int, dict[str, list[str]]] = {}
    for run_id, trait, reason in rows:
        traits_by_run.setdefault(run_id, {}).setdefault(reason, []).append(trait)
    return {run_id: _describe_reasons(traits_by_reason) for run_id, traits_by_reason in traits_by_run.items()}


def _describe_reasons(traits_by_reason: dict[str, list[str]]) -> str:
    return " and ".join(
        _OUTDATED_DESCRIPTIONS[reason].format(traits=", ".join(traits)) for reason, traits in traits_by_reason.items()
    )


def _describe_distribution(label: dict[str, Any]) -> str:
    counts = label["class_counts"]
    if label["kind"] == "binary":
        return f"{counts.get(1, 0)} high, {counts.get(0, 0)} low"
    if label["kind"] == "categorical":
        return ", ".join(f"{counts[code]} {name}" for code, name in enumerate(label["classes"]) if code in counts)
    description = f"from {label['min_value']:g} to {label['max_value']:g}"
    if label["low"] is not None:
        description += f" on a scale of {label['low']:g}-{label['high']:g}"
    return description


def _describe_run(run: dict[str, Any], outdated_reason: str | None) -> str:
    parts = [
        f"{run['kind']} {run['model']}, recipe {run['recipe']}, {', '.join(run['traits'])}",
        f"{run['created_at']:%Y-%m-%d %H:%M} UTC",
    ]
    if run["current_traits"]:
        parts.append(f"current for {run['current_traits']}")
    if outdated_reason:
        parts.append(f"OUT OF DATE: {outdated_reason}")
    return "; ".join(parts)

"""Store runs with their weights, training records, folds, metrics and predictions."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal, TypedDict

import pandas as pd
import pyarrow as pa
from sqlalchemy import delete, func, insert, select

from hyperpersona_dgl.core.outcomes import Outcomes
from hyperpersona_dgl.exceptions import OptionError
from hyperpersona_dgl.storage import tables
from hyperpersona_dgl.storage.connection import Session
from hyperpersona_dgl.storage.settings import RUN_COUNTER_KEY, allocate_ids
from hyperpersona_dgl.storage.store import Store

_PREDICTION_TABLES = {"doc": "_predictions", "row": "_row_predictions", "author": "_author_predictions"}


class RunConfig(TypedDict, total=False):
    """How a run was made, as the `runs` view shows it.

    These keys are stored and users query them, so none may be renamed. Runs of store format 0001 lack some.
    """

    kind: str  # the kind of the run's main model
    description: str
    holds_words: bool
    recipe: str
    experiment: bool  # if true, the run does not replace a trait's current model
    seed: int
    settings: dict[str, Any]
    levels: list[str]
    questions: list[str]
    traits: list[str]
    binary: list[bool]
    outcomes: list[dict[str, Any]]
    min_words: int
    units: int
    documents: int
    encoder: dict[str, Any]
    precision: str
    versions: dict[str, str]
    data_hash: str
    folds: int
    members: list[dict[str, Any]]  # each member's training history, in a trained run
    models: list[str]  # only an evaluation has this key and those below
    repeats: int
    folds_given: bool
    controls: list[str]
    job: str  # the key of its fold checkpoints


@dataclass(frozen=True)
class Run:
    """One stored result of `train` or `evaluate`. `model` names its main model, and `created_at` is in UTC."""

    run_id: int
    kind: Literal["train", "evaluate"]
    model: str
    traits: list[str]
    config: RunConfig
    created_at: datetime
    outcomes: Outcomes


@dataclass(frozen=True)
class RunResults:
    """The tables that a run stores. `predictions` is keyed by model name, and then by level: doc, row or author."""

    folds: pd.DataFrame
    metrics: pd.DataFrame
    predictions: Mapping[str, Mapping[str, pd.DataFrame]]


def save_run(
    store: Store,
    kind: str,
    model: str,
    config: RunConfig,
    results: RunResults,
    *,
    weights: bytes | None = None,
    record: bytes | None = None,
) -> int:
    """Store a run in one transaction, delete its fold checkpoints, and return its id.

    Parameters
    ----------
    store : Store
        The store, whose write lock the caller holds.
    kind : {"train", "evaluate"}
        The command that made the run.
    model : str
        The name of the main model. Predictions under any other name are those of baselines.
    config : RunConfig
        How the run was made.
    results : RunResults
        The folds, metrics and predictions.
    weights, record : bytes, optional
        The serialized model and training record of a trained run.
    """
    with store.open(write=True) as session:
        run_id = allocate_ids(session, RUN_COUNTER_KEY)
        statement = insert(tables.runs).values(
            run_id=run_id,
            created_at=datetime.now(UTC).replace(tzinfo=None),
            kind=kind,
            model=model,
            config=json.dumps(config),
            traits=config["traits"],
            outcomes=json.dumps(config["outcomes"]),
            experiment=config["experiment"],
            weights=weights,
            record=record,
        )
        session.connection.execute(statement)
        session.insert_rows("_folds", results.folds.assign(run_id=run_id).reset_index(drop=True))
        session.insert_rows("_metrics", results.metrics.assign(run_id=run_id).reset_index(drop=True))
        for model_name, tables_by_level in results.predictions.items():
            _insert_predictions(session, run_id, model_name, tables_by_level)
        session.connection.execute(delete(tables.fold_checkpoints).filter_by(job=config.get("job", "")))
    return run_id


def add_predictions(store: Store, run: Run, tables_by_level: Mapping[str, pd.DataFrame]) -> None:
    """Add predictions to a run, replacing any that it has for the same documents, rows or authors."""
    with store.open(write=True) as session:
        for level, table in tables_by_level.items():
            session.register_table("scored_ids", {"id": table[f"{level}_id"].to_numpy()})
            session.execute(
                f"delete from {_PREDICTION_TABLES[level]} where run_id = ? and {level}_id in (from scored_ids)",
                run.run_id,
            )
        _insert_predictions(session, run.run_id, run.model, tables_by_level)


def read_runs(store: Store) -> list[Run]:
    """Return all runs, oldest first."""
    columns = tables.runs.c["run_id", "kind", "model", "traits", "config", "created_at", "outcomes"]
    with store.open() as session:
        rows = session.connection.execute(select(*columns).order_by("run_id")).all()
    return [
        Run(row.run_id, row.kind, row.model, row.traits, row.config, row.created_at, Outcomes.from_json(row.outcomes))
        for row in rows
    ]


def read_run(store: Store, run_id: int | str) -> Run:
    """Return the run with this id, or raise `OptionError` if there is none."""
    runs_by_id = {str(run.run_id): run for run in read_runs(store)}
    if str(run_id) not in runs_by_id:
        raise OptionError(f"The store has no run {run_id}. Its runs: {', '.join(runs_by_id) or 'none'}.")
    return runs_by_id[str(run_id)]


def read_current_run_ids(store: Store) -> dict[str, int]:
    """Return the id of each trait's current run."""
    with store.open() as session:
        return dict(session.connection.execute(select(tables.current_runs)).all())


def read_weights(store: Store, run_id: int) -> bytes:
    """Return the serialized model of a trained run."""
    return _read_blob(store, run_id, "weights")


def read_training_record(store: Store, run_id: int) -> bytes:
    """Return the serialized training record of a trained run."""
    return _read_blob(store, run_id, "record")


def find_run_by_weights(store: Store, weights: bytes) -> int | None:
    """Return the id of the newest run whose serialized model equals `weights`."""
    has_same_weights = func.sha256(tables.runs.c.weights) == hashlib.sha256(weights).hexdigest()
    with store.open() as session:
        return session.connection.scalar(select(func.max(tables.runs.c.run_id)).where(has_same_weights))


def read_run_table(store: Store, name: Literal["folds", "metrics"], run_id: int) -> pd.DataFrame:
    """Return a run's folds or metrics, in storage order."""
    with store.open() as session:
        return session.fetch_dataframe(f"from _{name} where run_id = {int(run_id)}")


def read_predictions(store: Store, run: Run, level: str) -> pd.DataFrame:
    """Return the stored predictions of a run's main model at the level "doc", "row" or "author"."""
    query = f"from {_PREDICTION_TABLES[level]} where run_id = ? and model = ?"
    with store.open() as session:
        return session.fetch_dataframe(query, run.run_id, run.model)


def find_unscored_ids(store: Store, run_id: int, level: str) -> list[str]:
    """Return the ids of the documents, rows or authors whose current text the run has not scored."""
    join_columns = "doc_id" if level == "doc" else f"{level}_id, n_words"
    with store.open() as session:
        rows = session.execute(
            f"select {level}_id from (select {level}_id, sum(n_words) as n_words from _documents group by 1) "
            f"anti join (from {_PREDICTION_TABLES[level]} where run_id = {int(run_id)}) using ({join_columns})"
        )
        return list(rows.scalars())


def read_fold_checkpoints(store: Store, job: str) -> dict[int, bytes]:
    """Return the serialized scores of the finished folds of the evaluation `job`, by fold number."""
    query = select(*tables.fold_checkpoints.c["number", "scores"]).filter_by(job=job)
    with store.open() as session:
        return dict(session.connection.execute(query).all())


def save_fold_checkpoint(store: Store, job: str, fold_number: int, scores: bytes) -> None:
    """Store the serialized scores of a finished fold, from which an interrupted evaluation resumes."""
    with store.open(write=True) as session:
        session.connection.execute(insert(tables.fold_checkpoints).values(job=job, number=fold_number, scores=scores))


def _insert_predictions(
    session: Session, run_id: int, model_name: str, tables_by_level: Mapping[str, pd.DataFrame]
) -> None:
    for level, table in tables_by_level.items():
        if table.empty:
            continue
        rows = table.assign(run_id=run_id, model=model_name)
        if level == "doc":  # a document's word count is in `_documents`
            rows = rows.drop(columns="n_words")
        columns = {name: pa.array(values) for name, values in rows.items()}
        columns["probabilities"] = columns["probabilities"].cast(pa.list_(pa.float64()))
        session.insert_rows(_PREDICTION_TABLES[level], columns)


def _read_blob(store: Store, run_id: int, column_name: str) -> bytes:
    query = select(tables.runs.c[column_name]).filter_by(run_id=run_id)
    with store.open() as session:
        return bytes(session.connection.execute(query).scalar_one())

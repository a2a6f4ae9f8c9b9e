"""Update stored documents and labels, and invalidate whatever was derived from their earlier state."""

from collections.abc import Collection, Iterable

import duckdb
import pandas as pd
import pyarrow as pa
from sqlalchemy import delete, insert

from hyperpersona_dgl.exceptions import ConflictError
from hyperpersona_dgl.storage import tables
from hyperpersona_dgl.storage.connection import Session
from hyperpersona_dgl.storage.introspection import describe_tables

_IS_TRAINED_RUN = "run_id in (select run_id from _runs where kind = 'train')"
_OLD_AND_UPDATED = "_documents old join updated on old.doc_id = updated.stored_as"


def register_ids(session: Session, name: str, ids: Iterable[str]) -> str:
    """Make `ids` available to queries as the table `name`, and return the subquery that selects them."""
    session.register_table(name, {"id": pa.array(list(ids), pa.string())})
    return f"(select id from {name})"


def delete_pooled_predictions(session: Session, doc_ids: Iterable[str], *, include_evaluations: bool = False) -> None:
    """Delete the scores of these documents' rows and authors, whose pooled text has changed.

    A trained run recomputes them on demand. An evaluation cannot, so it keeps them unless `include_evaluations`.
    """
    changed_ids = register_ids(session, "changed_ids", doc_ids)
    run_condition = "true" if include_evaluations else _IS_TRAINED_RUN
    for table_name, id_column in tables.POOLED_PREDICTION_ID_COLUMNS.items():
        session.execute(
            f"delete from {table_name} where {run_condition} "
            f"and {id_column} in (select {id_column} from _documents where doc_id in {changed_ids})"
        )


def remove_replaced_documents(session: Session, doc_ids: list[str]) -> None:
    """Delete documents that are about to be stored with another text. Their labels and folds stay."""
    delete_pooled_predictions(session, doc_ids, include_evaluations=True)
    replaced_ids = register_ids(session, "replaced_ids", doc_ids)
    replaced_labels = f"select doc_id, trait from _labels where doc_id in {replaced_ids}"
    _mark_runs_outdated(session, replaced_labels, tables.REASON_TEXTS_REPLACED)
    for table_name in ("_documents", "_sentences", "_words", "_predictions", "_features"):
        session.execute(f"delete from {table_name} where doc_id in {replaced_ids}")


def update_documents(session: Session, updates: pd.DataFrame) -> None:
    """Update stored documents, without changing their texts.

    `updates` has each document's current id in `stored_as`, and its new doc_id, author_id, row_id, question, origin
    and meta.
    """
    if updates.empty:
        return
    session.register_table("updated", {name: pa.array(updates[name], pa.string()) for name in updates.columns})
    regrouped_authors = session.execute(
        f"select distinct unnest([old.author_id, updated.author_id]) from {_OLD_AND_UPDATED} "
        "where old.author_id <> updated.author_id"
    )
    regrouped_author_ids = list(regrouped_authors.scalars())
    if (updates["doc_id"] != updates["stored_as"]).any():
        _propagate_new_ids(session)
    assignments = ", ".join(f"{name} = updated.{name}" for name in updates.columns if name != "stored_as")
    session.execute(f"update _documents set {assignments} from updated where _documents.doc_id = updated.stored_as")
    if regrouped_author_ids:
        _invalidate_author_predictions(session, regrouped_author_ids)


def update_tombstones(session: Session, readmitted: Collection[int], added: Collection[int]) -> None:
    """Delete the `readmitted` digests of withdrawn authors and deleted texts, and insert the `added` ones."""
    if readmitted:
        session.connection.execute(delete(tables.tombstones).where(tables.tombstones.c.digest.in_(list(readmitted))))
    if added:
        session.connection.execute(insert(tables.tombstones).values([{"digest": digest} for digest in added]))


def set_labels(session: Session, labels: pd.DataFrame) -> None:
    """Store labels with the columns doc_id, trait and value. A value of NaN deletes the stored label."""
    if labels.empty:
        return
    session.register_table("new_labels", labels[["doc_id", "trait", "value"]].reset_index(drop=True))
    changed_labels = (
        "select doc_id, trait from _labels join new_labels using (doc_id, trait) "
        "where _labels.value is distinct from new_labels.value"
    )
    _mark_runs_outdated(session, changed_labels, tables.REASON_LABELS_CHANGED)
    session.execute(
        "delete from _labels using new_labels "
        "where (_labels.doc_id, _labels.trait) = (new_labels.doc_id, new_labels.trait)"
    )
    session.execute("insert into _labels by name from new_labels where value is not null")


def set_traits(session: Session, traits: pd.DataFrame) -> None:
    """Store each trait's row of `_traits`, replacing its stored one."""
    if traits.empty:
        return
    session.connection.execute(delete(tables.traits).where(tables.traits.c.trait.in_(traits["trait"].tolist())))
    session.connection.execute(insert(tables.traits).values(traits.to_dict("records")))


def _propagate_new_ids(session: Session) -> None:
    """Apply the ids in the registered table `updated` to every table but `_documents`.

    User tables are included. Otherwise their rows would no longer join, nor be deleted when a participant withdraws.
    """
    for table in describe_tables(session, "store"):
        for column in ("doc_id", "row_id"):
            if table.column_types.get(column) != "VARCHAR" or table.name == "_documents":
                continue
            try:
                session.duckdb.execute(
                    f"update {table.qualified_name} target set {column} = ids.new_id from (select distinct "
                    f"old.{column} as old_id, updated.{column} as new_id from {_OLD_AND_UPDATED}) ids "
                    f"where target.{column} = ids.old_id and ids.new_id <> ids.old_id"
                )
            except (duckdb.ConstraintException, duckdb.BinderException) as error:
                raise ConflictError(
                    f"Stored documents would take the file's ids, but your table {table.name} does not allow its "
                    f"{column} to change ({str(error).splitlines()[0]}). Drop that constraint. Nothing was stored."
                ) from error


def _invalidate_author_predictions(session: Session, author_ids: list[str]) -> None:
    """Correct the stored scores after documents have moved to or from these authors.

    A trained run's scores are deleted, and recomputed from its training record on demand. An evaluation cannot
    recompute them, so the scores of an author who now spans several folds are marked as in-sample.
    """
    regrouped_ids = register_ids(session, "regrouped_authors", author_ids)
    documents = f"from _documents where author_id in {regrouped_ids}"
    multi_fold_authors = (
        f"select run_id, author_id from _folds join (select doc_id, author_id {documents}) using (doc_id) "
        "group by run_id, repeat, author_id having count(distinct fold) > 1"
    )
    session.execute(f"delete from _author_predictions where author_id in {regrouped_ids}")
    for table_name, id_column in (("_predictions", "doc_id"), ("_row_predictions", "row_id")):
        session.execute(
            f"delete from {table_name} where {_IS_TRAINED_RUN} and {id_column} in (select {id_column} {documents})"
        )
        session.execute(
            f"update {table_name} target set role = 'train' from ("
            f"select distinct run_id, {id_column} from ({multi_fold_authors}) join _documents using (author_id)"
            f") leaked where target.run_id = leaked.run_id and target.{id_column} = leaked.{id_column}"
        )


def _mark_runs_outdated(session: Session, changed_labels: str, reason: str) -> None:
    """Mark the runs that used any (doc_id, trait) pair that the query `changed_labels` selects."""
    session.execute(
        f"insert into _outdated select run_id, trait, '{reason}' from ({changed_labels}) join _folds using (doc_id) "
        "join _runs using (run_id) where list_contains(traits, trait) except from _outdated"
    )

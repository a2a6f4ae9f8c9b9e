"""Find the rows of users' tables that describe deleted documents and people, whichever column identifies them."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from hyperpersona_dgl.core.digests import normalize_id
from hyperpersona_dgl.corpus.columns.pseudonyms import IdForms
from hyperpersona_dgl.corpus.document_ids import strip_id_suffix
from hyperpersona_dgl.readers.column_names import ID_COLUMN_NAMES, normalize_name, rank_person_column
from hyperpersona_dgl.storage import user_tables
from hyperpersona_dgl.storage.store import Store
from hyperpersona_dgl.storage.user_tables import UserColumn

_KEY_KINDS = ("author_id", "row_id", "doc_id")
_SAMPLE_SIZE = 1_000  # distinct values, which estimate the next fraction to within 0.03
_MIN_ID_FRACTION = 0.5  # of a column's distinct values; a consent list also has people who wrote nothing


@dataclass(frozen=True)
class _IdSet:
    """The ids of one kind that a deletion removes, and those that remain."""

    removed_ids: set[str]
    remaining_ids: set[str]
    id_forms: IdForms

    @cached_property
    def _removed_keys(self) -> set[str]:
        return set(map(normalize_id, self.removed_ids))

    @cached_property
    def all_keys(self) -> set[str]:
        """The normalized ids, whether removed or remaining."""
        return self._removed_keys | set(map(normalize_id, self.remaining_ids))

    def is_removed(self, value: str) -> bool:
        """Return whether `value` is a removed id in any spelling or form, and not itself a remaining one."""
        return value not in self.remaining_ids and not self._removed_keys.isdisjoint(self._list_keys(value))

    def count_matches(self, values: Collection[str]) -> int:
        """Count the values that are any of the ids."""
        return sum(not self.all_keys.isdisjoint(self._list_keys(value)) for value in values)

    def _list_keys(self, value: str) -> Iterator[str]:
        return map(normalize_id, self.id_forms.list_forms(value))


def find_removed_user_keys(
    store: Store, catalog: pd.DataFrame, doc_ids: Collection[str], author_ids: Collection[str], texts: Collection[str]
) -> dict[UserColumn, list[str]]:
    """Return, for columns of user tables, the values whose rows a deletion removes.

    Parameters
    ----------
    store : Store
        The store, before the deletion.
    catalog : DataFrame
        The doc_id, row_id and author_id of all documents.
    doc_ids, author_ids : collection of str
        The deleted documents, and the authors of whom nothing remains.
    texts : collection of str
        The deleted texts that identify a row by themselves.
    """
    columns_by_table = user_tables.list_user_columns(store)
    if not columns_by_table:
        return {}
    settings = store.read_settings()
    id_sets = _build_id_sets(catalog, doc_ids, author_ids, IdForms(settings.salt))
    removed_values = {}
    for columns in columns_by_table:
        has_named_key = any(column.name in _KEY_KINDS for column in columns)
        for column in columns:
            values = user_tables.find_stored_cells(store, column, texts) if column.is_text else []
            kind = column.name if column.name in _KEY_KINDS else None
            # Beside a named key, an id in another column, such as `recruited_by`, is not whom the row describes.
            if not kind and (not has_named_key or column.name in settings.id_columns):
                sample = user_tables.read_id_values(store, column, _SAMPLE_SIZE)
                kind = _infer_key_kind(column.name, sample, id_sets, settings.id_columns)
            if kind:
                values += filter(id_sets[kind].is_removed, user_tables.read_id_values(store, column))
            if values:
                removed_values[column] = values
    return removed_values


def _build_id_sets(
    catalog: pd.DataFrame, doc_ids: Collection[str], author_ids: Collection[str], id_forms: IdForms
) -> dict[str, _IdSet]:
    """Return the ids of each of `_KEY_KINDS`. A source's id stands for all the answers and waves that share it."""

    def collect_ids(documents: pd.DataFrame) -> dict[str, set[str]]:
        row_ids = {*documents["row_id"], *map(strip_id_suffix, documents["row_id"])}
        return {"author_id": set(documents["author_id"]), "row_id": row_ids, "doc_id": {*documents["doc_id"], *row_ids}}

    is_deleted = catalog["doc_id"].isin(doc_ids)
    removed_ids = collect_ids(catalog[is_deleted]) | {"author_id": set(author_ids)}
    remaining_ids = collect_ids(catalog[~is_deleted])
    id_sets = {
        kind: _IdSet(removed_ids[kind] - remaining_ids[kind], remaining_ids[kind], id_forms) for kind in _KEY_KINDS
    }
    # A document is deleted even if its id is also that of a row with other answers.
    id_sets["doc_id"] = _IdSet(
        {*id_sets["doc_id"].removed_ids, *doc_ids}, remaining_ids["doc_id"] - {*doc_ids}, id_forms
    )
    return id_sets


def _infer_key_kind(
    column_name: str, values: list[str], id_sets: Mapping[str, _IdSet], id_columns: Mapping[str, str]
) -> str | None:
    """Return the kind of id that a column holds, given a sample of its distinct `values`, or None.

    Ages and ratings may all equal ids that are numbers, so a column of numbers must also be named like an id.
    """
    if not values:
        return None
    is_per_row = len(values) >= min(_SAMPLE_SIZE, _MIN_ID_FRACTION * len(id_sets["row_id"].all_keys))
    if column_name == "id" and not is_per_row and set(values) == set(map(str, range(1, len(values) + 1))):
        return None  # a small table's own serial number, as in a codebook
    if column_name in id_columns:
        kinds = [id_columns[column_name]]
    elif not all(len(value) == 1 or value.replace(".", "").isdecimal() for value in values):
        kinds = list(_KEY_KINDS)
    elif rank_person_column(column_name):
        kinds = ["author_id"]
    else:
        # An earlier release did not record the source's id column.
        kinds = ["row_id"] if not id_columns and is_per_row and normalize_name(column_name) in ID_COLUMN_NAMES else []
    match_counts = {kind: id_sets[kind].count_matches(values) for kind in kinds}
    best_kind = max(match_counts, key=match_counts.__getitem__, default=None)
    if best_kind is None:
        return None
    min_match_count = _MIN_ID_FRACTION * min(len(values), len(id_sets[best_kind].all_keys))
    return best_kind if match_counts[best_kind] >= min_match_count else None

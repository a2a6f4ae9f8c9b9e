"""Select the columns that are stored as each document's `meta`."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import repeat
from json.encoder import encode_basestring

from hyperpersona_dgl.corpus.columns.pii import detect_pii_kind, is_author_name_column
from hyperpersona_dgl.corpus.missing_values import clear_missing_values
from hyperpersona_dgl.corpus.types import to_json
from hyperpersona_dgl.options.reading import ReadOptions
from hyperpersona_dgl.readers.limits import check_limit
from hyperpersona_dgl.readers.table import Cells, Table
from hyperpersona_dgl.utils.messages import format_option

COVARIATE_ROLE = "covariate, stored in meta"


def find_retained_columns(table: Table, options: ReadOptions) -> set[str]:
    """Return the columns of `table` that `keep_column` names, which are stored even if they identify people."""
    return set(filter(None, map(table.find_column, options.keep_column)))


def select_covariates(
    table: Table, used_columns: Collection[str | None], options: ReadOptions, author_ids: Sequence[str] = ()
) -> dict[str, Cells]:
    """Return the cells of each column, except for `used_columns` and the columns that identify people.

    Missing values are emptied in `table`, and its notes are added.
    `author_ids` has each row's author, if it is known, which helps to recognize a column of their names.
    """
    retained_columns = find_retained_columns(table, options)
    columns = []
    pii_columns = []
    for column in table.columns:
        if column in used_columns:
            continue
        if column not in retained_columns and (
            detect_pii_kind(table, column) or is_author_name_column(table, column, author_ids)
        ):
            pii_columns.append(column)
        else:
            columns.append(column)
    if pii_columns:
        table.add_note(
            f"left out {table.format_columns(pii_columns)}, which may identify people; "
            f"{format_option('keep_column')} keeps one."
        )
    table.add_role(pii_columns, "left out, as it may identify people")
    table.add_role(columns, COVARIATE_ROLE)
    stored_length = sum(len(column) * len(table.positions) + sum(map(len, table.columns[column])) for column in columns)
    check_limit(stored_length, "characters in covariates", table.name)
    clear_missing_values(table, columns, options.missing)
    return {column: table.get_labeled_cells(column) for column in columns}


def iter_covariate_rows(covariates: Mapping[str, Cells], row_count: int) -> Iterator[dict[str, str]]:
    """Iterate over the rows of `covariates`, each as its cells by column."""
    rows = zip(*covariates.values(), strict=True) if covariates else repeat((), row_count)
    return (dict(zip(covariates, row, strict=True)) for row in rows)


def serialize_covariate_rows(covariates: Mapping[str, Cells], row_count: int) -> Iterator[str]:
    """Iterate over the rows of `covariates` as `to_json` would write them, in a fraction of its time."""
    if not covariates:
        return repeat("{}", row_count)
    fields = (f"{to_json(column).replace('%', '%%')}: %s" for column in covariates)
    template = "{" + ", ".join(fields) + "}"
    rows = zip(*(map(encode_basestring, cells) for cells in covariates.values()), strict=True)
    return (template % row for row in rows)

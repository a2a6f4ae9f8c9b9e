"""Read a codebook: each code's definition and examples, which become the items of that code's prior."""

import logging
import os
import re
from collections.abc import Sequence

import pandas as pd

from hyperpersona_dgl.exceptions import InputError
from hyperpersona_dgl.features.items import ConstructItems, read_items
from hyperpersona_dgl.options.common import Source
from hyperpersona_dgl.readers.dispatch import read_table

logger = logging.getLogger(__name__)

_CODE_COLUMN = "code"
_TEXT_COLUMN_PATTERN = re.compile(r"definition|description|example|text", re.IGNORECASE)  # at the start of the name
_EXAMPLE_SEPARATOR_PATTERN = re.compile(r"[;|\r\n]")


def read_codebook(source: Source, column_name: str, codes: Sequence[str]) -> dict[str, ConstructItems]:
    """Return the items of each of `codes` that the codebook describes.

    Parameters
    ----------
    source : path or DataFrame
        A table with the column `code`, and any columns whose names start with definition, description, example or
        text. A cell of examples may list several, and a code may have several rows. An optional column `key` marks
        a row of counterexamples with -.
    column_name : str
        The name of the multi-label column or the categorical trait, which may precede a code's name.
    codes : sequence of str
        The names of its codes or classes. They are matched regardless of letter case and punctuation.

    Raises
    ------
    InputError
        If the table lacks those columns, or describes none of `codes`.
    """
    source_name = str(source) if isinstance(source, str | os.PathLike) else "The codebook"
    table = read_table(source, columns=(_CODE_COLUMN,))
    table = table.rename(columns=lambda name: str(name).lower())
    text_columns = [name for name in table.columns if _TEXT_COLUMN_PATTERN.match(name)]
    if not text_columns:
        raise InputError(f"{source_name} has no column named definition or examples. Add one beside {_CODE_COLUMN}.")

    code_by_key = {_normalize_code(prefix + code): code for prefix in (column_name, "") for code in codes}
    # A spreadsheet often names a code only in its first row.
    names = table[_CODE_COLUMN].mask(table[_CODE_COLUMN] == "").ffill().dropna()
    row_codes = names.map(_normalize_code).map(code_by_key)
    items_by_code = {}
    for code, rows in table.groupby(row_codes):
        statements = _collect_statements(rows, text_columns)
        if len(statements):
            items_by_code[str(code)] = read_items(statements)
    if not items_by_code:
        raise InputError(f"{source_name} describes none of the codes of {column_name}: {', '.join(codes)}.")
    if row_codes.isna().any():
        unknown_names = ", ".join(names[row_codes.isna()].unique())
        logger.warning(f"{source_name} describes {unknown_names}, which {column_name} does not have in this run.")
    return items_by_code


def _normalize_code(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold()))


def _collect_statements(rows: pd.DataFrame, text_columns: Sequence[str]) -> pd.DataFrame:
    """Return the columns text and key, with a row for each definition and each example in `rows`."""
    statements = []
    for row in rows.to_dict("records"):
        for name in text_columns:
            texts = _EXAMPLE_SEPARATOR_PATTERN.split(row[name]) if name.startswith("example") else [row[name]]
            statements += [(text.strip(), row.get("key") or "+") for text in texts if _normalize_code(text)]
    return pd.DataFrame(statements, columns=["text", "key"])

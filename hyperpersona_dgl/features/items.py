"""Read a construct's items: statements for and against it, as in a questionnaire."""

import os
from dataclasses import dataclass
from importlib.resources import files

import numpy as np
import pandas as pd

from hyperpersona_dgl.exceptions import InputError, LimitError
from hyperpersona_dgl.options.common import Source
from hyperpersona_dgl.readers.dispatch import read_table
from hyperpersona_dgl.utils.arrays import Array

STATEMENTS_FILE = files("hyperpersona_dgl") / "data" / "prior-statements.csv"
MAX_ITEMS = 1_000  # the longest personality inventories have about 600 items
# A spreadsheet reads a lone + or - as the start of a formula, so people also type them as numbers or after an
# apostrophe, and a word processor replaces the hyphen with a dash.
_SIGN_BY_KEY = dict.fromkeys(("+", "+1", "1", "1.0"), 1) | dict.fromkeys(("-", "-1", "-1.0"), -1)
_DASH_TRANSLATION = str.maketrans(dict.fromkeys("−–—", "-"))


@dataclass(frozen=True)
class ConstructItems:
    """The statements that define a construct.

    Attributes
    ----------
    texts : list of str
        The statements.
    signs : array of shape (items,)
        +1 for a statement of the construct, and -1 for a statement of its opposite.
    background_count : int
        If the user's items all point one way, the number of bundled statements that follow them as the other side.
    """

    texts: list[str]
    signs: Array
    background_count: int = 0

    @property
    def own_count(self) -> int:
        """The number of statements that the user gave, which come first."""
        return len(self.texts) - self.background_count


def normalize_rows(vectors: Array) -> Array:
    """Scale each row to unit length. A row of zeros, which a text without words has, is unchanged."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def read_items(source: Source, *, encoding: str | None = None) -> ConstructItems:
    """Read a file or a DataFrame with the columns `text` and `key`.

    Raises
    ------
    InputError
        If a row is invalid, there is no statement, or there are more than `MAX_ITEMS`.
    """
    source_name = str(source) if isinstance(source, str | os.PathLike) else "The table of items"
    table = read_table(source, encoding=encoding, columns=("text", "key"))
    table = table[(table["text"] != "") | (table["key"] != "")]
    if len(table) > MAX_ITEMS:
        raise LimitError(f"{source_name} has {len(table):,} statements, and the limit is {MAX_ITEMS:,}.")

    sign_by_text: dict[str, int] = {}
    for row_number, text, key in table[["text", "key"]].itertuples():
        location = f"{source_name}, {table.index.name} {row_number}"
        sign = _SIGN_BY_KEY.get(key.translate(_DASH_TRANSLATION).lstrip("'"))
        if sign is None:
            raise InputError(
                f'{location}: the key is "{key[:40]}". '
                "Give + for a statement of the construct, or - for a statement of its opposite."
            )
        if not any(map(str.isalnum, text)):
            raise InputError(f"{location}: the statement has no words. Write one, or remove the row.")
        if sign_by_text.setdefault(" ".join(text.split()), sign) != sign:
            raise InputError(f"{location}: the same statement has both keys, + and -. Remove one of them.")

    if not sign_by_text:
        raise InputError(f"{source_name} has no statements. Write about four of the construct, with the key +.")
    items = ConstructItems(list(sign_by_text), np.array(list(sign_by_text.values())))
    return items if len(set(items.signs)) > 1 else _append_background(items)


def read_bundled_statements() -> pd.DataFrame:
    """Return the `construct`, `text` and `sign` of the bundled, model-written statements. A neutral one has sign 0."""
    statements = pd.read_csv(str(STATEMENTS_FILE))
    return statements.assign(sign=statements.pop("key").map({"+": 1, "-": -1, "0": 0}))


def _append_background(items: ConstructItems) -> ConstructItems:
    """Give items that all point one way the bundled statements, of all constructs and both poles, as their other side.

    Their mean removes what all first-person statements share. On the open corpora, this predicts better than a
    contrast with neutral sentences, or no contrast.
    """
    background_texts = read_bundled_statements()["text"].tolist()
    signs = np.append(items.signs, np.full(len(background_texts), -items.signs[0]))
    return ConstructItems([*items.texts, *background_texts], signs, len(background_texts))

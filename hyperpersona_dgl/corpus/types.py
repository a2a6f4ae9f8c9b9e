"""The records that reading sources produces: documents, label values, trait schemas and the corpus."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import pandas as pd

type CodeSet = frozenset[str]  # the codes in one cell of a multi-label column
type LabelValue = float | str | CodeSet | None  # a number, the name of a class, codes, or None for an empty cell
type Scale = tuple[float, float]  # the lowest and the highest possible value

NO_LABEL_FILE_LINE = -1  # the `line` of a label that is in the same table as its text

# Part of the store format: `meta` is stored, and compared, as this JSON text. A shared encoder is faster than `dumps`.
to_json = json.JSONEncoder(ensure_ascii=False).encode


class Document(NamedTuple):
    """One text, with its author and its location in the sources. The fields are the columns of `Corpus.documents`.

    Attributes
    ----------
    meta : str
        The row's other columns, as a JSON object of strings.
    row_id : str
        The id of the row, which its answers share. Another source may use the same id.
    author_given : bool
        Whether the source named the author. If not, `author_id` is derived from `row_id`.
    id_given : bool
        Whether `row_id` comes from the source, and was not generated.
    source : int
        The index of the source among those of the command.
    question : str
        The name of the text column.
    """

    doc_id: str
    author_id: str
    text: str
    meta: str
    row_id: str
    author_given: bool
    id_given: bool
    source: int
    question: str


class TraitSchema(NamedTuple):
    """The kind of values that a trait has. The strings of `kind` and `reversal` are part of the store format.

    Attributes
    ----------
    scale : tuple of float, optional
        The range stated with the `scale` option. A negated trait has none.
    reversal : str
        How emotional stability was converted to N, if it was.
    is_kind_certain : bool
        False if the cells cannot determine `kind`: all are empty, or they are a few zeros and ones, which could also
        be the low end of a scale.
    composite_items : tuple of str
        The columns that the trait is the sum of, with a leading "-" on a reversed one.
    alpha : float, optional
        Cronbach's alpha of those items.
    label_group : str, optional
        The name of the multi-label column that the trait is a code of.
    """

    kind: Literal["binary", "continuous", "categorical"]
    scale: Scale | None = None
    reversal: Literal["not", "negated", "reflected"] = "not"
    is_kind_certain: bool = True
    composite_items: tuple[str, ...] = ()
    alpha: float | None = None
    label_group: str | None = None


@dataclass
class Corpus:
    """The documents of a command's sources in order, with their labels.

    Attributes
    ----------
    documents : DataFrame
        One row for each `Document`. Each doc_id is unique.
    labels : DataFrame
        The columns doc_id, trait, value, category and line. A class has its name in `category` and NaN in `value`.
        A row with neither means that the source has the trait's column, and that this document's cell is empty.
        `line` is the label's line number in a label file, or `NO_LABEL_FILE_LINE`.
    notes : list of str
        Descriptions of what was read, skipped and left out, for the user.
    traits : dict of str to TraitSchema
        The schema of each trait in `labels`.
    covariates : DataFrame
        The columns doc_id, meta and line: the other columns of a label file that was joined to stored documents.
    column_roles : dict of str to dict
        For each source, a description of what each of its columns is used for.
    """

    documents: pd.DataFrame
    labels: pd.DataFrame
    notes: list[str]
    traits: dict[str, TraitSchema]
    covariates: pd.DataFrame
    column_roles: dict[str, dict[str, str]] = field(default_factory=dict)


def build_document_frame(documents: Iterable[Document]) -> pd.DataFrame:
    """Return `documents` as a table with the columns of `Corpus.documents`."""
    frame = pd.DataFrame(list(documents), columns=Document._fields, dtype=object)
    return frame.astype({"author_given": bool, "id_given": bool, "source": int})

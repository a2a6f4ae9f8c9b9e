"""Recognize the scores in a file that `export` or `predict` wrote, so that they never become labels."""

from collections.abc import Mapping

from hyperpersona_dgl.exceptions import OptionError
from hyperpersona_dgl.readers.column_names import normalize_name
from hyperpersona_dgl.readers.table import Table
from hyperpersona_dgl.readers.trait_columns import find_trait_columns
from hyperpersona_dgl.utils.formatting import format_list
from hyperpersona_dgl.utils.messages import format_option

_OBSERVED_SUFFIX = "_observed"
_LONG_SCORE_COLUMNS = ("score", "label", "probabilities")  # beside `trait` and `n_words`, as `predict` prints them
_BOOKKEEPING_COLUMNS = ("n_documents", "n_words", "run_id", "note", "unit", "role", "trait")


def find_prediction_columns(table: Table) -> list[str]:
    """Return the columns of predicted scores. The user may have added, deleted or reordered other columns."""
    names = list(table.columns)
    if {"trait", "score", "n_words"} <= set(names):
        return [name for name in names if name in _LONG_SCORE_COLUMNS]
    columns = {name for name in names if name + _OBSERVED_SUFFIX in table.columns}
    if "n_words" in names and "run_id" in names:
        columns.update(names[names.index("n_words") + 1 : names.index("run_id")])
    if "run_id" in names and ("n_words" in names or "unit" in names):
        columns.update(name for name in find_trait_columns(names) if not name.endswith(_OBSERVED_SUFFIX))
    return [name for name in names if name in columns]


def find_export_columns(table: Table) -> list[str]:
    """Return the predicted columns, and the others that only repeat what the store holds. None is read by default."""
    predictions = set(find_prediction_columns(table))
    if not predictions:
        return []
    return [
        name
        for name in table.columns
        if name in predictions or name in _BOOKKEEPING_COLUMNS or name.endswith((_OBSERVED_SUFFIX, "_measure"))
    ]


def check_requested_columns(table: Table, columns_by_trait: Mapping[str, str]) -> None:
    """Raise an `OptionError` if a predicted column is requested under the name of a predicted trait."""
    predictions = find_prediction_columns(table)
    if not predictions:
        return
    trait_names = [*(column.removesuffix("_score") for column in predictions), *set(table.columns.get("trait", ()))]
    predicted_traits = set(map(normalize_name, [*predictions, *trait_names]))
    for trait, column in columns_by_trait.items():
        if column in predictions and normalize_name(trait) in predicted_traits:
            raise OptionError(
                f"{table.name}: {column} holds a model's predictions, which would replace the labels of {trait}. To "
                f"store them, give them another name, as in {format_option('label', f'predicted_{trait}={column}')}."
            )


def describe_predictions(table: Table) -> str:
    """Return a sentence that says which columns of an export are not read, and how to read its observed labels."""
    message = f"left out {format_list(find_prediction_columns(table))}: a model's predictions are not labels."
    observed_column = next((name for name in table.columns if name.endswith(_OBSERVED_SUFFIX)), None)
    if observed_column:
        example = format_option("label", f"{observed_column.removesuffix(_OBSERVED_SUFFIX)}={observed_column}")
        message += f" {example} reads the observed values."
    return message

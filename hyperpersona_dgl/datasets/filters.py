"""Filter documents by the `question` and `min_words` options, which mean the same in every command."""

from collections.abc import Sequence

import pandas as pd

from hyperpersona_dgl.exceptions import OptionError
from hyperpersona_dgl.utils.messages import format_option


def resolve_questions(catalog: pd.DataFrame, names: Sequence[str]) -> list[str]:
    """Return the stored questions that `names` refer to, without duplicates.

    Parameters
    ----------
    catalog : DataFrame
        One row for each document, with a `question` column.
    names : sequence of str
        Questions or their unique prefixes, in any letter case. An exact match takes precedence over a prefix.

    Raises
    ------
    OptionError
        If a name matches no question, or more than one.
    """
    stored_questions = catalog["question"].dropna().unique().tolist()
    questions = [_resolve_question(str(name), stored_questions) for name in names]
    return list(dict.fromkeys(questions))


def mask_questions(catalog: pd.DataFrame, questions: Sequence[str]) -> pd.Series:
    """Return whether each document answers one of the resolved `questions`. An empty sequence selects all."""
    if not questions:
        return pd.Series(True, catalog.index)
    return catalog["question"].isin(questions)


def has_min_words(catalog: pd.DataFrame, min_words: int) -> pd.Series:
    """Return whether each document's author wrote at least `min_words` words in all of `catalog`."""
    return catalog.groupby("author_id")["n_words"].transform("sum") >= min_words


def _resolve_question(name: str, stored_questions: Sequence[str]) -> str:
    """Return the only stored question that equals `name`, or else that starts with it."""
    folded_name = name.casefold()
    matches = [question for question in stored_questions if question.casefold() == folded_name]
    if not matches:
        matches = [question for question in stored_questions if question.casefold().startswith(folded_name)]
    if len(matches) == 1:
        return matches[0]

    option = format_option("question", name)
    if matches:
        raise OptionError(f"{option} matches several of the store's questions: {', '.join(matches)}. Give one in full.")
    if stored_questions:
        raise OptionError(f"{option} matches none of the store's questions: {', '.join(stored_questions)}.")
    raise OptionError(f"{option} matches nothing: the store was ingested from one text column, so it has no question.")

"""Print the cards of `hp measure --list`."""

from typing import TYPE_CHECKING

import click

from hyperpersona_dgl.cli.output import print_frame

if TYPE_CHECKING:
    import pandas as pd

_LIST_COLUMNS = ["measure", "description", "language", "metric", "validity", "validated_on", "trained_on"]
_RESULT_COLUMNS = ["language", "metric", "validity", "n", "validated_on", "passes", "encoder"]
_CARD_FIELDS = {"Trained on": "trained_on", "Reference sample": "reference", "Limitations": "limitations"}
_MAX_CELL_LENGTH = 80  # the longest description of a validation corpus


def print_measure_cards(cards: pd.DataFrame, output_format: str) -> None:
    """Print the list of measures, or each named measure's card above its validation results."""
    if output_format != "table":
        print_frame(cards, output_format)
    elif "passes" not in cards:
        print_frame(cards[_LIST_COLUMNS], output_format, _MAX_CELL_LENGTH)
    else:
        for name, results in cards.groupby("measure", sort=False):
            card = results.iloc[0]
            click.secho(f"\n{name}: {card['description']}", bold=True)
            click.echo("".join(f"{title}: {card[column]}\n" for title, column in _CARD_FIELDS.items()))
            print_frame(results[_RESULT_COLUMNS], output_format, _MAX_CELL_LENGTH)

"""The names of the Big Five traits, their accepted aliases, and the selection of traits by name."""

from collections.abc import Iterable, Sequence

from hyperpersona_dgl.exceptions import OptionError
from hyperpersona_dgl.utils.sequences import split_option_values

BIG_FIVE_NAMES = {
    "O": "Openness",
    "C": "Conscientiousness",
    "E": "Extraversion",
    "A": "Agreeableness",
    "N": "Neuroticism",
}

# The value of the `trait` option.
TraitSelection = str | int | Sequence[str | int] | None

_LETTER_BY_ALIAS = {
    alias.lower(): letter
    for number, (letter, name) in enumerate(BIG_FIVE_NAMES.items(), start=1)
    for alias in (letter, name, str(number))
} | {"extroversion": "E"}


def normalize_trait_name(name: str) -> str:
    """Return the letter for any alias of a Big Five trait. Any other name is only stripped of whitespace.

    Examples
    --------
    >>> normalize_trait_name("neuroticism"), normalize_trait_name("1"), normalize_trait_name(" PHQ ")
    ('N', 'O', 'PHQ')
    """
    name = name.strip()
    return _LETTER_BY_ALIAS.get(name.lower(), name)


def sort_traits(traits: Iterable[str]) -> list[str]:
    """Return the distinct traits in display order: O, C, E, A, N, then all others alphabetically."""
    distinct_traits = set(traits)
    big_five_traits = [trait for trait in BIG_FIVE_NAMES if trait in distinct_traits]
    return big_five_traits + sorted(distinct_traits - BIG_FIVE_NAMES.keys())


def resolve_traits(selection: TraitSelection, available_traits: Sequence[str], unavailable_reason: str) -> list[str]:
    """Return the available traits that `selection` names, in display order.

    Parameters
    ----------
    selection : str, int, list or None
        Names, letters or numbers, in any letter case and optionally comma-separated. None means "all". The name of
        a multi-label column selects all of its codes.
    available_traits : sequence of str
        The traits that can be selected.
    unavailable_reason : str
        Completes "Trait N has ..." in the error for an unavailable Big Five trait, such as "no labels".

    Raises
    ------
    OptionError
        If a selected trait is not available.
    """
    trait_by_lowercase_name = {trait.lower(): trait for trait in available_traits}
    available_list = ", ".join(available_traits)
    selected_traits: list[str] = []
    for alias in split_option_values(selection) or ["all"]:
        name = normalize_trait_name(alias)
        if name.lower() == "all":
            selected_traits += available_traits
        elif name.lower() in trait_by_lowercase_name:
            selected_traits.append(trait_by_lowercase_name[name.lower()])
        elif name in BIG_FIVE_NAMES:
            raise OptionError(f"Trait {name} has {unavailable_reason}. The available traits are: {available_list}.")
        elif codes := [trait for trait in available_traits if trait.lower().startswith(f"{name.lower()}_")]:
            selected_traits += codes
        else:
            raise OptionError(
                f'Unknown trait "{alias}". Pass one of {available_list}, the name of a Big Five trait, '
                "its number from 1 to 5, or all."
            )
    return sort_traits(selected_traits)

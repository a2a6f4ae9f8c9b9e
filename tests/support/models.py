"""Texts and helpers that the tests of model kinds share."""

from tests.support.factories import SIGNAL_SENTENCE

# One text with the signal sentence, and one without it.
NEW_TEXTS = [
    f"We moved a table on Monday. {SIGNAL_SENTENCE} You sold the keys at noon.",
    "We moved a table on Monday. They found some bread after lunch. You sold the keys at noon.",
]


def get_default_model(study):
    """Return the cached model that `study.predict` uses by default."""
    (selected,) = study._models.select_models()
    return selected.load_model()

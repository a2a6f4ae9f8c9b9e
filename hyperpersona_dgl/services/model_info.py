"""Describe a model file, for `info`."""

from pathlib import Path

from hyperpersona_dgl.exceptions import ModelError
from hyperpersona_dgl.inference.model_selector import SHIPPED_MODEL_NAME, SHIPPED_MODEL_PATH
from hyperpersona_dgl.model.serialization.card import describe_model
from hyperpersona_dgl.model.serialization.safetensors_io import deserialize_model, read_model_bytes, read_model_card
from hyperpersona_dgl.options.common import FilePath


def summarize_model_file(model_file: FilePath) -> list[tuple[str, str]]:
    """Return the (item, value) rows of a model file's card. "shipped" names the built-in model."""
    path = SHIPPED_MODEL_PATH if model_file == SHIPPED_MODEL_NAME else Path(model_file)
    data = read_model_bytes(path)
    model = deserialize_model(data, str(path))
    try:
        return describe_model(model, read_model_card(data))
    except (LookupError, TypeError, ValueError) as error:
        raise ModelError(f"The card in {path} is damaged. Export the model again.") from error

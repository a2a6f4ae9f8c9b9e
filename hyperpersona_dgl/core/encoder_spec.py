"""The settings that determine a text's vectors, and the named encoders. This module imports nothing heavy."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

CONTEXTS = ("window", "sentence", "isolated")
MAX_WINDOW_TOKENS = 256  # a longer window costs more in attention than its context is worth


@dataclass(frozen=True)
class EncoderSpec:
    """All settings that determine a text's vectors. A store, and a model, has exactly one spec.

    Attributes
    ----------
    name : str
        The model's name on the Hugging Face hub, or the absolute path of its directory.
    revision : str
        The hub's commit, or a hash of the directory's files.
    layers : str
        The inclusive range of layers that are averaged, such as "6-8". The first layer is 1.
    context : {"window", "sentence", "isolated"}
        What is encoded in one pass: a window of whole sentences, each sentence, or each sentence and each word.
    width : int
        The length of a vector.
    lowercase : bool
        Whether the model sees the text in lower case, as an uncased model always does.
    window : int
        The maximum number of tokens in one pass, including special tokens.
    language : str
        The code of the language whose rules split the text into sentences and words.
    """

    name: str
    revision: str
    layers: str
    context: str
    width: int
    lowercase: bool = True
    window: int = MAX_WINDOW_TOKENS
    language: str = "en"

    def __str__(self) -> str:
        return (
            f"{self.name} (revision {self.revision[:8]}, layers {self.layers}, context {self.context}, "
            f"language {self.language}, {'lower-cased' if self.lowercase else 'case kept'})"
        )

    @property
    def layer_range(self) -> range:
        """The numbers of the averaged layers."""
        first_layer, last_layer = self.layers.split("-")
        return range(int(first_layer), int(last_layer) + 1)

    def to_dict(self) -> dict[str, Any]:
        """Return the spec under the keys that stores and model files hold. These keys must never change."""
        return {
            "name": self.name,
            "revision": self.revision,
            "layers": self.layers,
            "context": self.context,
            "width": self.width,
            "lowercase": self.lowercase,
            "window": self.window,
            "language": self.language,
        }

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> EncoderSpec:
        """Read a spec from its stored keys. Version 0.1.0 wrote only the first five, and implied the defaults."""
        return cls(
            name=stored["name"],
            revision=stored["revision"],
            layers=stored["layers"],
            context=stored["context"],
            width=stored["width"],
            lowercase=stored.get("lowercase", True),
            window=stored.get("window", 256),
            language=stored.get("language", "en"),
        )


# The short names that the `encoder` option accepts. The manual's page on encoders gives the reasons for each.
NAMED_ENCODERS = {
    "default": EncoderSpec(
        name="intfloat/e5-small-v2",
        revision="ffb93f3bd4047442299a41ebb6fa998a38507c52",
        layers="6-8",
        context="window",
        width=384,
        lowercase=True,
    ),
    "paper": EncoderSpec(
        name="google-bert/bert-base-uncased",
        revision="86b5e0934494bd15c9632b12f734a8a67f723594",
        layers="9-12",
        context="window",
        width=768,
        lowercase=True,
    ),
    "best": EncoderSpec(
        name="FacebookAI/roberta-large",
        revision="722cf37b1afa9454edce342e7895e588b6ff1d59",
        layers="17-20",
        context="window",
        width=1024,
        lowercase=False,
    ),
    "multilingual": EncoderSpec(
        name="sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
        revision="e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
        layers="9-11",
        context="window",
        width=384,
        lowercase=False,
    ),
}

"""The options of the commands that train and evaluate models."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY
from typing import Annotated, Literal

from hyperpersona_dgl.options.common import GraphLevels, MinWords, ModelFile, Names, RunId, Seed, Source, Traits
from hyperpersona_dgl.options.declaration import Option, OptionGroup
from hyperpersona_dgl.options.execution import Device, ExecutionConfig
from hyperpersona_dgl.options.output import TableOutputOptions
from hyperpersona_dgl.options.reading import ReadOptions

_MODEL_NAMES = "hyperpersona, linear, tfidf, majority, bagged-svm, dictionary, cnn, gcn, ensemble or fine-tuned"


class FitOptions(OptionGroup):
    """The options that `train` and `evaluate` share: what to learn, from which texts, and how."""

    trait: Traits = None
    _: KW_ONLY
    question: Annotated[Names, Option("Train only on the answers in this text column. Repeatable.", "NAME")] = None
    items: Annotated[
        str | Sequence[str] | Mapping[str, Source] | None,
        Option(
            "The default model's prior: statements of a trait, or the codebook of its codes. Repeatable.", "NAME=FILE"
        ),
    ] = None
    dictionary: Annotated[
        Source | None, Option("The word-count dictionary for the dictionary and ensemble models.", "FILE")
    ] = None
    recipe: Annotated[
        Literal["default", "paper"], Option("The training procedure. paper trains the network as published.")
    ] = "default"
    levels: GraphLevels = None
    epochs: Annotated[
        int | None, Option("The number of training epochs. The default depends on the model.", "N", minimum=1)
    ] = None
    seed: Seed = 0
    min_words: MinWords = 1
    device: Device = "auto"


class TrainOptions(FitOptions, TableOutputOptions, kw_only=True):
    """The options of `train`."""

    model: Annotated[str, Option(f"The model: {_MODEL_NAMES}.", "NAME")] = "hyperpersona"


class ExternalValidationOptions(OptionGroup, kw_only=True):
    """The options with which `evaluate` tests a trained model on a new sample."""

    test: Annotated[
        Source | None, Option("Test the trained model on this labeled file, and store nothing.", "FILE")
    ] = None
    run: RunId = None
    model_file: ModelFile = None


class EvaluateOptions(
    FitOptions, ExternalValidationOptions, ReadOptions, ExecutionConfig, TableOutputOptions, kw_only=True
):
    """The options of `evaluate`."""

    model: Annotated[Names, Option(f"A model: {_MODEL_NAMES}. Repeatable. The default is the first four.", "NAME")] = (
        None
    )
    folds: Annotated[int | None, Option("The number of folds. The default is 10.", "K", minimum=2)] = None
    folds_file: Annotated[
        Source | None, Option("A table of doc_id and fold. Folds named train and test define a single split.", "FILE")
    ] = None
    repeats: Annotated[
        int | None,
        Option("The number of cross-validation repeats. The default is 3 below 500 cases, else 1.", "N", minimum=1),
    ] = None
    control: Annotated[
        Names, Option("Measure what the text adds to a model of these columns, such as age,gender.", "LIST")
    ] = None

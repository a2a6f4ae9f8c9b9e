"""scikit-learn estimators on lists of texts. They need no store, and run the same code as `hp train`."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import ClassifierTags, RegressorTags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from hyperpersona_dgl.core.levels import NODE_LEVELS
from hyperpersona_dgl.core.outcomes import Outcome, Outcomes
from hyperpersona_dgl.core.traits import normalize_trait_name
from hyperpersona_dgl.datasets.cases import Cases
from hyperpersona_dgl.datasets.training_data import read_model_settings
from hyperpersona_dgl.datasets.units import Units, build_units, check_trainable
from hyperpersona_dgl.encoded import Documents, Encoded
from hyperpersona_dgl.encoder.pipeline import EncodingPipeline
from hyperpersona_dgl.encoder.resolution import resolve_encoder_spec
from hyperpersona_dgl.evaluation.cross_fitting import assemble_model, cross_fit, make_training_splits
from hyperpersona_dgl.exceptions import InputError
from hyperpersona_dgl.graph.loader import DocumentLoader
from hyperpersona_dgl.inference.inputs import make_text_documents
from hyperpersona_dgl.inference.scoring import get_case_folds
from hyperpersona_dgl.inference.training_record import TrainingRecord
from hyperpersona_dgl.model.interface import Problem, Signature
from hyperpersona_dgl.model.kinds import get_model_class
from hyperpersona_dgl.options.common import Source
from hyperpersona_dgl.options.execution import ExecutionConfig
from hyperpersona_dgl.utils.arrays import Array

logger = logging.getLogger(__name__)

_MAX_CACHED_TEXTS = 4_096  # so that cross-validation encodes a study once; this many essays take about 1 GB


class _TextEstimator(BaseEstimator):
    """Base class of the estimators whose input is a list of texts."""

    encoder: str | None
    layers: str | None
    language: str | None
    precision: str

    def _init_encoding(self, *, words: bool) -> None:
        spec = resolve_encoder_spec(None, encoder=self.encoder, layers=self.layers, language=self.language)
        self.encoding_ = EncodingPipeline(spec, self.precision, words=words)

    def _encode_texts(self, texts: Sequence[str]) -> list[Encoded]:
        """Return one `Encoded` per text, running the encoder only on those that are not cached."""
        entry_by_text = {text: _get_cache_entry(self.encoding_, text) for text in texts}
        uncached_texts = [text for text, entry in entry_by_text.items() if not entry]
        if uncached_texts:
            with self.encoding_.open_pool(ExecutionConfig()) as pool:
                for rows, encoded, _ in self.encoding_.encode_batches(uncached_texts, pool, "Encoding"):
                    for text, document in zip(uncached_texts[rows], encoded.split(), strict=True):
                        entry_by_text[text].append(document)
        return [entry_by_text[text][0] for text in texts]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        tags.input_tags.two_d_array = False
        return tags


class TextVectors(TransformerMixin, _TextEstimator):
    """Transform texts into the document vectors that a store would keep for them.

    Parameters
    ----------
    encoder : str, optional
        "default", "paper", "best", "multilingual", a Hugging Face model name or a model directory.
    layers : str, optional
        The encoder layers to average, such as "6-8". Each encoder has a default.
    language : str, optional
        The texts' language, such as "de" or "zh". The default is "en".
    precision : {"auto", "int8", "fp32"}, default="auto"
        The encoder's precision: "auto" is int8 on a CPU and fp16 on a GPU; "fp32" is exact.

    Attributes
    ----------
    encoding_ : EncodingPipeline
        The resolved encoder.

    Examples
    --------
    >>> from hyperpersona_dgl import TextVectors
    >>> vectorizer = TextVectors(encoder="google/bert_uncased_L-2_H-128_A-2")
    >>> vectorizer.fit_transform(["I slept well.", "I worry a lot."]).shape
    (2, 128)
    """

    def __init__(
        self,
        encoder: str | None = None,
        layers: str | None = None,
        language: str | None = None,
        precision: str = "auto",
    ) -> None:
        self.encoder = encoder
        self.layers = layers
        self.language = language
        self.precision = precision

    def fit(self, X: Iterable[str], y: object = None) -> Self:
        """Resolve the encoder. Nothing is learned from the texts.

        Parameters
        ----------
        X : iterable of str
            Ignored.
        y : object, optional
            Ignored.

        Returns
        -------
        TextVectors
            This estimator.

        Raises
        ------
        HyperPersonaError
            If the encoder cannot be found, or `layers` or `language` is invalid.
        """
        self._init_encoding(words=False)
        return self

    def transform(self, X: Iterable[str]) -> Array:
        """Encode texts.

        Parameters
        ----------
        X : iterable of str
            The texts: a list, an array, a Series or a table with one column.

        Returns
        -------
        ndarray of shape (n_texts, width)
            The document vectors. A text without words gives zeros.

        Raises
        ------
        InputError
            If `X` is not one column of texts.
        """
        check_is_fitted(self)
        texts = _make_documents(X)["text"].tolist()
        return np.concatenate([document.docs.vectors for document in self._encode_texts(texts)])

    def get_feature_names_out(self, input_features: object = None) -> Array:
        """Return the names of the output columns.

        Parameters
        ----------
        input_features : object, optional
            Ignored.

        Returns
        -------
        ndarray of shape (width,)
            "v0", "v1" and so on.
        """
        return np.array([f"v{index}" for index in range(self.encoding_.spec.width)], object)


class TextModel(_TextEstimator):
    """Any model of `hp train`, as a classifier or a regressor on texts.

    It is a classifier if `y` holds strings, booleans, a pandas Categorical or only two values, and otherwise a
    regressor. As with `hp train`, a training text that is passed again is scored by a member that was not trained on
    it.

    Parameters
    ----------
    model : str, default="hyperpersona"
        The model's name, as for `Study.train`.
    encoder : str, optional
        "default", "paper", "best", "multilingual", a Hugging Face model name or a model directory.
    layers : str, optional
        The encoder layers to average, such as "6-8". Each encoder has a default.
    language : str, optional
        The texts' language, such as "de" or "zh". The default is "en".
    precision : {"auto", "int8", "fp32"}, default="auto"
        The encoder's precision: "auto" is int8 on a CPU and fp16 on a GPU; "fp32" is exact.
    trait : str, default="y"
        The name of what `y` measures. A Big Five trait uses its prior, with the greater of two classes as "high".
    items : str, path-like or DataFrame, optional
        Statements for and against what `y` measures, used as the default model's prior.
    dictionary : str, path-like or DataFrame, optional
        The word-count dictionary for the dictionary and ensemble models.
    epochs : int, optional
        The number of training epochs. The default depends on the model.
    seed : int, default=0
        The random seed.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted classes. A regressor does not have this attribute.
    encoding_ : EncodingPipeline
        The resolved encoder.
    model_ : CrossFittedModel
        The trained members.
    record_ : TrainingRecord
        Which members were trained on each text.

    Examples
    --------
    >>> from importlib.resources import files
    >>> import pandas as pd
    >>> from hyperpersona_dgl import TextModel
    >>> sample = pd.read_csv(files("hyperpersona_dgl") / "data/sample.csv", nrows=40)
    >>> model = TextModel("linear", encoder="google/bert_uncased_L-2_H-128_A-2", trait="N")
    >>> model.fit(sample["text"], sample["N"]).predict_proba(["I worry a lot."]).shape
    (1, 2)
    """

    def __init__(  # noqa: PLR0913 (scikit-learn requires a constructor parameter for each hyperparameter)
        self,
        model: str = "hyperpersona",
        *,
        encoder: str | None = None,
        layers: str | None = None,
        language: str | None = None,
        precision: str = "auto",
        trait: str = "y",
        items: Source | None = None,
        dictionary: Source | None = None,
        epochs: int | None = None,
        seed: int = 0,
    ) -> None:
        self.model = model
        self.encoder = encoder
        self.layers = layers
        self.language = language
        self.precision = precision
        self.trait = trait
        self.items = items
        self.dictionary = dictionary
        self.epochs = epochs
        self.seed = seed

    def fit(self, X: Iterable[str], y: Iterable[Any], groups: Iterable[Any] | None = None) -> Self:
        """Train the model.

        Parameters
        ----------
        X : iterable of str
            The texts: a list, an array, a Series or a table with one column.
        y : array-like of shape (n_texts,)
            The labels. Texts with a missing label are not trained on.
        groups : array-like of shape (n_texts,), optional
            Each text's author, if some authors wrote several. An author's texts are kept in one fold.

        Returns
        -------
        TextModel
            This estimator.

        Raises
        ------
        InputError
            If `X` or `y` is not one-dimensional, or their lengths differ.
        InsufficientDataError
            If there are too few authors or distinct labels to train on.
        """
        model_class = get_model_class(self.model)
        documents = _make_documents(X)
        outcome, label_values = self._encode_labels(y)
        if len(label_values) != len(documents):
            raise InputError(
                f"X has {len(documents)} texts but y has {len(label_values)} labels. Pass one label for each text."
            )
        self._init_encoding(words=model_class.needs == "graphs")
        encoded_texts = self._encode_texts(documents["text"].tolist())
        documents = documents.assign(n_words=np.concatenate([encoded.docs.n_words for encoded in encoded_texts]))
        if groups is not None:
            documents["author_id"] = list(map(str, groups))

        # The unit is the text, since that is what `predict` scores. Authors only determine the folds.
        labels = documents[["doc_id"]].assign(trait=outcome.name, value=label_values)
        units = build_units(documents, labels, Outcomes((outcome,)), row_traits=[outcome.name])
        check_trainable(units)
        text_indices = pd.Index(documents["doc_id"]).get_indexer(units.documents["doc_id"])
        problem = self._build_problem(units, [encoded_texts[index] for index in text_indices])

        folds, splits = make_training_splits(model_class, units, self.seed)
        model_class.prepare(problem)
        fitted_folds = cross_fit(model_class, problem, units.labels, splits, self.seed)
        self.model_ = assemble_model(problem, units, fitted_folds)
        self.record_ = TrainingRecord.from_run(documents, units, folds, splits)
        return self

    def predict(self, X: Iterable[str]) -> Array:
        """Predict each text's most probable class, or its value.

        Parameters
        ----------
        X : iterable of str
            The texts: a list, an array, a Series or a table with one column.

        Returns
        -------
        ndarray of shape (n_texts,)
            The predictions. A text without words gets the mean of the training labels as its score.
        """
        if hasattr(self, "classes_"):
            return self.classes_[self.predict_proba(X).argmax(axis=1)]
        return self._compute_scores(X)[:, 0]

    @available_if(lambda self: hasattr(self, "classes_") or not hasattr(self, "model_"))
    def predict_proba(self, X: Iterable[str]) -> Array:
        """Predict class probabilities. A fitted regressor does not have this method.

        Parameters
        ----------
        X : iterable of str
            The texts: a list, an array, a Series or a table with one column.

        Returns
        -------
        ndarray of shape (n_texts, n_classes)
            The probabilities, in the order of `classes_`.
        """
        scores = self._compute_scores(X)
        return np.hstack([1 - scores, scores]) if len(self.classes_) == 2 else scores

    def score(self, X: Iterable[str], y: Iterable[Any]) -> float:
        """Evaluate the predictions for `X` against `y`.

        Parameters
        ----------
        X : iterable of str
            The texts: a list, an array, a Series or a table with one column.
        y : array-like of shape (n_texts,)
            The true labels.

        Returns
        -------
        float
            The accuracy of a classifier, or the R² of a regressor.
        """
        metric = accuracy_score if hasattr(self, "classes_") else r2_score
        return float(metric(y, self.predict(X)))

    def _encode_labels(self, y: Iterable[Any]) -> tuple[Outcome, Array]:
        """Infer the outcome, set or clear `classes_`, and return each text's value or class code, or NaN."""
        dimension_count = np.ndim(y)  # type: ignore[arg-type]
        if dimension_count != 1:
            raise InputError(
                f"y must have one label for each text, but has {dimension_count} dimensions. "
                "For several traits, fit one model per trait."
            )
        name = normalize_trait_name(self.trait)
        labels = pd.Series(y).infer_objects()
        self.__dict__.pop("classes_", None)
        if labels.dtype.kind in "iuf" and labels.nunique() > 2:
            return Outcome(name, "continuous"), labels.to_numpy(float, na_value=np.nan)
        self.classes_ = np.unique(labels.dropna().to_numpy())
        class_codes = np.where(labels.isna(), np.nan, pd.Index(self.classes_).get_indexer(labels))
        if len(self.classes_) > 2:
            return Outcome(name, "categorical", tuple(map(str, self.classes_))), class_codes
        return Outcome(name, "binary"), class_codes

    def _build_problem(self, units: Units, encoded_units: Sequence[Encoded]) -> Problem:
        """Build the training problem from each unit's encoded text."""

        def load_units(unit_indices: Array) -> Encoded:
            return Encoded.concatenate([encoded_units[index] for index in unit_indices])

        (trait,) = units.outcomes.names
        items: Mapping[str, Source] = {} if self.items is None else {trait: self.items}
        # The texts are in memory already, so loading one costs no further bytes.
        loader = DocumentLoader(load_units, np.zeros(len(encoded_units), int))
        return Problem(
            Signature(self.encoding_.spec, self.precision, NODE_LEVELS, units.outcomes),
            read_model_settings(units.outcomes, self.epochs, items, self.dictionary),
            units.cases.make_batch(Documents.concatenate([encoded.docs for encoded in encoded_units])),
            units.groups,
            loader,
        )

    def _compute_scores(self, X: Iterable[str]) -> Array:
        """Return the scores, with shape (n_texts, n_columns)."""
        check_is_fitted(self, "model_")
        documents = _make_documents(X)
        leakage = self.record_.check_leakage(documents, (member.fold for member in self.model_.members))
        in_sample_count = leakage.is_in_sample.sum()
        if in_sample_count:
            logger.warning(
                f"Warning: every member was trained on {in_sample_count} of these texts, so their scores are in-sample."
            )
        cases = Cases.from_groups(leakage.annotate(documents), "doc_id")
        batch = cases.make_batch(Encoded.concatenate(self._encode_texts(cases.join_texts())))
        scores = self.model_.score(batch, get_case_folds(cases)).scores
        return np.where(np.isnan(scores), self.model_.training_statistics.label_means, scores)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        # The estimator type depends on `y`, so it is undefined before `fit`.
        if hasattr(self, "classes_"):
            tags.estimator_type = "classifier"
            tags.classifier_tags = ClassifierTags()
        elif hasattr(self, "model_"):
            tags.estimator_type = "regressor"
            tags.regressor_tags = RegressorTags()
        return tags


@lru_cache(maxsize=_MAX_CACHED_TEXTS)
def _get_cache_entry(pipeline: EncodingPipeline, text: str) -> list[Encoded]:
    """Return the list that holds a text's cached encoding, which is empty until the caller fills it.

    Texts are encoded in batches, so the cached function cannot run the encoder itself.
    """
    return []


def _make_documents(texts: Iterable[str]) -> pd.DataFrame:
    """Convert a list, an array, a Series or a one-column table of texts to a table of documents."""
    text_array = np.asarray(texts if hasattr(texts, "__len__") else list(texts), object)
    if text_array.ndim == 0 or text_array.size != len(text_array):
        raise InputError(
            f"X must be a list of texts or a table with one column of texts, but has shape {text_array.shape}."
        )
    return make_text_documents(text_array.ravel().tolist())

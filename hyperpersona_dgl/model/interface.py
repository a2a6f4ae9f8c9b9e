"""The plug-in interface: what a kind of model receives, and what it must implement.

A *case* is the text that gets one score: a document, the answers of one row, or everything that one author wrote.
A *row* is the index of a case in `Problem.cases`. A *column* is one output of a model: a binary or continuous trait
has one column, and a categorical trait has one binary column for each class.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np

from hyperpersona_dgl.core.encoder_spec import EncoderSpec
from hyperpersona_dgl.core.outcomes import Outcomes
from hyperpersona_dgl.encoded import Documents, Encoded
from hyperpersona_dgl.graph.loader import DocumentLoader, select_chunk_rows, split_by_cache_size
from hyperpersona_dgl.utils.arrays import Array, get_segment_rows

if TYPE_CHECKING:
    from hyperpersona_dgl.features.items import ConstructItems
    from hyperpersona_dgl.features.lexicon import Dictionary

# Maps a batch, its DGL graph and each level's node vectors to a tensor of logits. The graph and the tensors are
# typed as `Any` so that this module imports neither DGL nor torch.
type LogitFunction = Callable[[Batch, Any, Mapping[str, Any]], Any]


@dataclass(frozen=True)
class Batch:
    """A sequence of cases, each made of one or more consecutive documents.

    Attributes
    ----------
    texts : list of str
        Each case's documents, joined by blank lines.
    documents : Documents
        The vector and the sentence, word and token counts of every document.
    questions : Array of shape [documents]
        The question that each document answers, or None.
    sizes : Array of shape [cases]
        The number of documents in each case.
    encoded : Encoded or None
        Each case as one document with its sentences and words. It is None unless `Member.needs` is "graphs".

    Examples
    --------
    >>> counts = np.array([1, 1, 1])
    >>> documents = Documents(np.eye(3, dtype=np.float32), counts, counts, counts)
    >>> batch = Batch(["Hi", "Yes No"], documents, questions=np.full(3, None), sizes=np.array([1, 2]))
    >>> len(batch), batch.pooled.n_words.tolist()
    (2, [1, 2])
    >>> batch.take(np.array([1])).pooled.vectors.tolist()
    [[0.0, 0.5, 0.5]]
    """

    texts: list[str]
    documents: Documents
    questions: Array
    sizes: Array
    encoded: Encoded | None = None

    def __len__(self) -> int:
        return len(self.sizes)

    @cached_property
    def pooled(self) -> Documents:
        """Each case's `vectors` [cases, width], and its `n_sentences`, `n_words` and `n_tokens` [cases]."""
        return self.documents.pool(self.sizes)

    def take(self, rows: Array) -> Batch:
        """Select cases by index.

        Parameters
        ----------
        rows : Array of int
            The indices of the cases, which may repeat.

        Returns
        -------
        Batch
            The cases, in the order of `rows`.
        """
        document_rows = get_segment_rows(self.sizes, rows)
        return Batch(
            texts=[self.texts[row] for row in rows],
            documents=self.documents.take(document_rows),
            questions=self.questions[document_rows],
            sizes=self.sizes[rows],
            encoded=None if self.encoded is None else self.encoded.take(rows),
        )


@dataclass(frozen=True)
class Signature:
    """The inputs and outputs of a model.

    Attributes
    ----------
    spec : EncoderSpec
        The encoder that produced the vectors. `spec.width` is their dimension.
    precision : str
        The numeric precision that the encoder ran in.
    levels : tuple of str
        The node levels of the graphs, from "doc", "sent" and "word".
    outcomes : Outcomes
        The traits. `outcomes.width` is the number of columns, and `outcomes.binary` marks the binary ones.
    """

    spec: EncoderSpec
    precision: str
    levels: tuple[str, ...]
    outcomes: Outcomes


@dataclass(frozen=True)
class Settings:
    """The user's training options. A kind ignores those that do not apply to it.

    Attributes
    ----------
    epochs : int or None
        The number of epochs, or None for the kind's default.
    items : mapping of str to ConstructItems
        Questionnaire statements, by the trait that they describe.
    dictionary : Dictionary or None
        A word-count dictionary.
    device : str
        The device that runs the encoder.
    """

    epochs: int | None = None
    items: Mapping[str, ConstructItems] = field(default_factory=dict)
    dictionary: Dictionary | None = None
    device: str = "auto"


@dataclass(frozen=True)
class Problem:
    """All labeled cases of a study, without their labels. Every fold receives the same problem.

    Attributes
    ----------
    signature : Signature
        The encoder, the node levels and the traits.
    settings : Settings
        The user's training options.
    cases : Batch
        The texts and document vectors of all cases, test cases included. Use `graphs` for sentences and words.
    groups : Array of shape [cases]
        An integer for each case. Cases with the same value, such as one author's, are always in the same fold.
    loader : DocumentLoader
        Reads the cases' sentences and words within a fixed memory budget.
    """

    signature: Signature
    settings: Settings
    cases: Batch
    groups: Array
    loader: DocumentLoader
    _shared: dict[Any, Any] = field(default_factory=dict)

    def shared[T](self, compute: Callable[[Problem], T]) -> T:
        """Return `compute(self)`, computed once for all folds.

        Parameters
        ----------
        compute : callable
            A module-level function or class, which is also the cache key. It sees the test cases, so it must
            transform each case independently of the others.

        Returns
        -------
        object
            The cached result.
        """
        if compute not in self._shared:
            self._shared[compute] = compute(self)
        return self._shared[compute]

    def graphs(self, rows: Array) -> Iterator[tuple[Array, Batch]]:
        """Iterate over cases with their sentences and words, in small batches and in no particular order.

        Parameters
        ----------
        rows : Array of int
            The indices of the cases.

        Yields
        ------
        batch_rows : Array of int
            The indices of the cases in this batch.
        batch : Batch
            Those cases, with `encoded` set.
        """
        has_words = "word" in self.signature.levels
        for chunk in self.loader.iter_chunks(rows):
            chunk_rows = select_chunk_rows(chunk, rows)
            for batch_slice in split_by_cache_size(self.cases.pooled.take(chunk_rows), words=has_words):
                batch_rows = chunk_rows[batch_slice]
                encoded = Encoded.concatenate([chunk[row] for row in batch_rows.tolist()])
                yield batch_rows, replace(self.cases.take(batch_rows), encoded=encoded)


@dataclass(frozen=True)
class Task:
    """The labels and the data split that one member is fitted on.

    Attributes
    ----------
    labels : Array of shape [cases, columns]
        Binary columns are 0 or 1, and continuous columns are standardized. A label that is missing, or that belongs
        to the test fold, is NaN.
    train : Array of int
        The rows that a network takes gradient steps on.
    validation : Array of int
        The rows that a network is validated on. A kind that needs no validation split fits on `known`.
    seed : tuple of int
        The seed for `numpy.random.default_rng`. It differs between folds.

    Examples
    --------
    >>> labels = np.array([[0.0], [1.0], [1.0], [np.nan]])
    >>> Task(labels, train=np.array([0, 1]), validation=np.array([2]), seed=(0, 0)).known.tolist()
    [2, 0, 1]
    """

    labels: Array
    train: Array
    validation: Array
    seed: tuple[int, ...]

    @property
    def known(self) -> Array:
        """All rows that the member may learn from: `validation`, then `train`."""
        return np.append(self.validation, self.train)


@dataclass(frozen=True)
class Fit:
    """The result of `Member.fit`.

    Attributes
    ----------
    member : Member
        The fitted member.
    left_out : Array of shape [cases, columns]
        For cases in `Task.known`, a logit computed without that case's label. It is NaN where there is none.
    history : dict
        JSON values to store in the run's config. A network gives `training_loss` and `validation_loss` by epoch.
    """

    member: Member
    left_out: Array
    history: dict[str, Any] = field(default_factory=dict)


class Member(ABC):
    """Base class of every kind of model. Each fold's fitted model is one instance.

    A subclass sets `name`, `description` and `needs`, and implements `fit` and `logits`. Its whole state is `header`
    and `arrays`, so it needs no code to be saved or loaded.

    Parameters
    ----------
    signature : Signature
        The model's inputs and outputs.
    header : dict
        State that JSON can hold.
    arrays : dict of str to Array
        Numeric state. The keys of `header` and `arrays` are written to model files, so they must stay stable.

    Attributes
    ----------
    name : str
        The value of the `model` option, which model files also record.
    description : str
        A noun phrase for the methods paragraph.
    needs : {"text", "vectors", "graphs"}
        "text" or "vectors" if `Batch.texts` and `Batch.pooled` suffice, and "graphs" for `Batch.encoded`.
    holds_words : bool
        Whether the state contains words that participants wrote. Store only words that several authors used.
    cross_fitted : bool
        True to fit one member for each of five folds, and False to fit one member with a test split of 20%.
    reported_as : str or None
        The name in tables of metrics, if it differs from `name`.

    Examples
    --------
    A kind that predicts the mean of each continuous label:

    >>> class MeanModel(Member):
    ...     name = "mean"
    ...     description = "the mean training label"
    ...     needs = "text"
    ...
    ...     @classmethod
    ...     def fit(cls, problem, task):
    ...         member = cls.of(problem, mean=np.nanmean(task.labels, axis=0))
    ...         return Fit(member, left_out=np.full(task.labels.shape, np.nan))
    ...
    ...     def logits(self, batch):
    ...         return np.tile(self.arrays["mean"], (len(batch), 1))

    `Study.train` builds the problem and the tasks. This kind reads little of them, so a partial problem will do:

    >>> cases = Batch(["a", "b", "c"], documents=None, questions=None, sizes=np.ones(3, int))
    >>> problem = Problem(signature=None, settings=Settings(), cases=cases, groups=np.arange(3), loader=None)
    >>> labels = np.array([[-0.5], [1.5], [np.nan]])
    >>> task = Task(labels, train=np.array([0]), validation=np.array([1]), seed=(0, 0))
    >>> MeanModel.fit(problem, task).member.logits(cases).tolist()
    [[0.5], [0.5], [0.5]]
    """

    name: ClassVar[str]
    description: ClassVar[str]
    needs: ClassVar[Literal["text", "vectors", "graphs"]]
    holds_words: ClassVar[bool] = False
    cross_fitted: ClassVar[bool] = True
    reported_as: ClassVar[str | None] = None

    def __init__(self, signature: Signature, header: dict[str, Any], arrays: dict[str, Array]) -> None:
        self.signature = signature
        self.header = header
        self.arrays = arrays

    @classmethod
    def of(cls, problem: Problem, header: dict[str, Any] | None = None, /, **arrays: Array) -> Self:
        """Create a member with the signature of `problem`.

        Parameters
        ----------
        problem : Problem
            The problem that the member was fitted on.
        header : dict, optional
            State that JSON can hold.
        **arrays : Array
            Numeric state, by key.

        Returns
        -------
        Member
            An instance of this kind.
        """
        return cls(problem.signature, header or {}, arrays)

    @classmethod
    def restore_together(
        cls, signature: Signature, headers: Sequence[dict[str, Any]], member_arrays: Sequence[dict[str, Array]]
    ) -> list[Self]:
        """Create the members of a model file. A kind overrides this if its members share objects.

        Parameters
        ----------
        signature : Signature
            The model's inputs and outputs.
        headers, member_arrays : sequence of dict
            The state of each member. A file holds an array once if all members had the same array object.

        Returns
        -------
        list of Member
            The members, in the order of `headers`.
        """
        return [cls(signature, header, arrays) for header, arrays in zip(headers, member_arrays, strict=True)]

    @classmethod
    def expected_seconds(cls, problem: Problem) -> float:
        """Estimate the time to fit one member, so that a long run is announced before it starts.

        Parameters
        ----------
        problem : Problem
            The cases and options.

        Returns
        -------
        float
            Seconds on two laptop cores, or 0 if the time is negligible.
        """
        return 0

    @classmethod
    def prepare(cls, problem: Problem) -> None:
        """Validate the problem and fill `Problem.shared`, before any fold starts or is sent to a cluster.

        Parameters
        ----------
        problem : Problem
            The cases and options.

        Raises
        ------
        HyperPersonaError
            If this kind cannot be fitted on `problem`.
        """
        return

    @classmethod
    def fit(cls, problem: Problem, task: Task) -> Fit:
        """Fit one member. A kind implements either this method or `fit_together`.

        Parameters
        ----------
        problem : Problem
            The cases and options.
        task : Task
            The labels and the data split.

        Returns
        -------
        Fit
            The member and its left-out logits.
        """
        raise NotImplementedError

    @classmethod
    def fit_together(cls, problem: Problem, tasks: Sequence[Task]) -> list[Fit]:
        """Fit one member for each task. Networks override this to read a large corpus once per epoch for all folds.

        Parameters
        ----------
        problem : Problem
            The cases and options.
        tasks : sequence of Task
            One task for each fold.

        Returns
        -------
        list of Fit
            The results, in the order of `tasks`.
        """
        return [cls.fit(problem, task) for task in tasks]

    @abstractmethod
    def logits(self, batch: Batch) -> Array:
        """Score cases.

        Parameters
        ----------
        batch : Batch
            The cases.

        Returns
        -------
        Array of shape [cases, columns]
            The log-odds of each binary column, and the standardized value of each continuous column.
        """

    def differentiable(self) -> LogitFunction | None:
        """Return `logits` as a torch function, which `explain` differentiates.

        Returns
        -------
        callable or None
            A function of the batch, its DGL graph and a mapping from each level to its node vectors [nodes, width],
            which returns a tensor [cases, columns]. None if this kind cannot be explained.
        """
        return None

    def attribute_text_term(self, batch: Batch, columns: Sequence[int]) -> tuple[Array, Array] | None:
        """Explain any additive term of the logits that depends on `batch.texts`, and not on the node vectors.

        Parameters
        ----------
        batch : Batch
            The cases, each of one document, with `encoded` set.
        columns : sequence of int
            The output columns to explain.

        Returns
        -------
        tuple of Array or None
            The contributions of the sentences [sentences, columns], which include those of their words, and of the
            words [words, columns]. None if the member has no such term.
        """
        return None

    def features_kept(self, column: int) -> int | None:
        """Count the vector dimensions that the member's feature mask keeps.

        Parameters
        ----------
        column : int
            The index of the output column.

        Returns
        -------
        int or None
            The count, or None if this kind has no feature mask.
        """
        return None

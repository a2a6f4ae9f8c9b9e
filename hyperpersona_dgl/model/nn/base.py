"""The base classes of networks and of the kinds that score graphs, and the keys of weights in model files."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from hyperpersona_dgl.encoded import Encoded
from hyperpersona_dgl.graph.backend import dgl
from hyperpersona_dgl.graph.heterograph import build_heterograph
from hyperpersona_dgl.model.interface import Batch, LogitFunction, Member
from hyperpersona_dgl.utils.arrays import Array

LAYER_WIDTHS = (128, 64)  # of the graph transformer's two layers, as in the paper
MIN_FEATURE_STD = 1e-3  # keeps a constant feature from dividing by zero
_MIN_FLOAT16_ELEMENTS = 20_000  # such matrices are nearly all of a network's size, and need no more than 16 bits

# The submodules and tensors of a module, by their keys in model files. The keys must not change.
type StoredParts = dict[str, nn.Module | Tensor]


class Network(nn.Module):
    """Base class of the networks that `train_networks` trains.

    A subclass implements `forward(inputs, generator=None)`, where `inputs` is the result of `collate`. It returns a
    tensor [cases, columns] of logits, or of standardized scores for continuous labels. All of its noise must come from
    the torch `generator`, so that networks that train together do not affect each other's random numbers.

    Attributes
    ----------
    levels : tuple of str
        The node levels of the graph that the default `collate` builds.

    Examples
    --------
    >>> class DocumentNetwork(Network):
    ...     levels = ("doc",)
    ...
    ...     def __init__(self, width):
    ...         super().__init__()
    ...         self.output = nn.Linear(width, 1)
    ...
    ...     def forward(self, graph, generator=None):
    ...         return self.output(self.dropout(graph.nodes["doc"].data["vector"], 0.2, generator))
    >>> arrays = DocumentNetwork(4).saved("network.")
    >>> list(arrays)
    ['network.output.weight', 'network.output.bias']
    >>> DocumentNetwork.restored(arrays, "network.", 4).training
    False
    """

    levels: tuple[str, ...]

    def collate(self, cases: Sequence[Any], rng: np.random.Generator | None = None) -> Any:
        """Build the input of `forward`.

        Parameters
        ----------
        cases : sequence
            The values of a chunk. `Problem.loader` gives one `Encoded` for each case.
        rng : numpy.random.Generator, optional
            Passed for a training step, in which the network may subsample each case.

        Returns
        -------
        object
            By default, one batched DGL graph of `levels`.
        """
        return build_heterograph(Encoded.concatenate(cases), self.levels)

    def begin_pass(self, cases: Sequence[Any], epoch: int, rng: np.random.Generator) -> None:
        """Prepare for a pass over one chunk of training cases. By default, do nothing.

        Parameters
        ----------
        cases : sequence
            The shuffled training cases of the chunk.
        epoch : int
            The index of the epoch, from 0.
        rng : numpy.random.Generator
            The trainer's generator.
        """

    def dropout(self, inputs: Tensor, rate: float, generator: torch.Generator | None) -> Tensor:
        """Apply dropout while training. Unlike `torch.nn.Dropout`, it takes a generator.

        Parameters
        ----------
        inputs : Tensor
            The activations.
        rate : float
            The probability of zeroing each element.
        generator : torch.Generator or None
            The argument of `forward`.

        Returns
        -------
        Tensor
            A tensor with the shape and expected value of `inputs`.
        """
        if not self.training:
            return inputs
        keep_mask = torch.empty_like(inputs).bernoulli_(1 - rate, generator=generator)
        return inputs * keep_mask / (1 - rate)

    def saved(self, prefix: str) -> dict[str, Array]:
        """Return copies of the weights for `Member.arrays`, with large matrices as float16.

        Parameters
        ----------
        prefix : str
            The text to put before each key.

        Returns
        -------
        dict of str to Array
            The weights, by their stored keys.
        """
        arrays = {}
        for name, tensor in self.state_dict().items():
            stored_tensor = tensor.half() if tensor.numel() >= _MIN_FLOAT16_ELEMENTS else tensor
            arrays[prefix + get_stored_key(self, name)] = stored_tensor.numpy().copy()
        return arrays

    @classmethod
    def restored(cls, arrays: Mapping[str, Array], prefix: str, *arguments: Any) -> Self:
        """Create a network with the weights that `saved` returned.

        Parameters
        ----------
        arrays : mapping of str to Array
            The weights. Other entries are ignored.
        prefix : str
            The prefix that was passed to `saved`.
        *arguments : object
            The arguments of the constructor.

        Returns
        -------
        Network
            The network in evaluation mode, with frozen parameters.
        """
        with torch.random.fork_rng(devices=[]):  # initializing layers would advance the caller's global generator
            network = cls(*arguments)
        state = {name: torch.tensor(arrays[prefix + get_stored_key(network, name)]) for name in network.state_dict()}
        network.load_state_dict(state)
        return network.eval().requires_grad_(False)


def get_stored_key(module: nn.Module, name: str) -> str:
    """Translate a dotted `state_dict` name of `module` into its key in model files.

    Each module of this package maps its keys to its parts in a `stored_parts` property, so renaming an attribute does
    not change a file. Parts that are not listed there (those of torch, transformers and plug-ins) keep their names.
    """
    segments = []
    for attribute in name.split("."):
        keys_by_id = {id(part): key for key, part in getattr(module, "stored_parts", {}).items()}
        module = getattr(module, attribute)
        segments.append(keys_by_id.get(id(module), attribute))
    return ".".join(segments)


class Standardizer(nn.Module):
    """Standardizes vectors [nodes, width] by the mean and standard deviation of a training sample."""

    mean: Tensor
    std: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("std", torch.ones(width))

    @property
    def stored_parts(self) -> StoredParts:
        """The tensors, by their keys in model files."""
        return {"centre": self.mean, "spread": self.std}

    def fit_once(self, get_sample: Callable[[], Tensor]) -> None:
        """Set the statistics from `get_sample()`, unless they are already set."""
        if self.mean.any():
            return
        vectors = get_sample()
        self.mean[:] = vectors.mean(0)
        self.std[:] = vectors.std(0).clamp_min(MIN_FEATURE_STD)

    def forward(self, vectors: Tensor) -> Tensor:
        """Return the z-scores of `vectors`."""
        return (vectors - self.mean) / self.std


class GraphMember(Member):
    """Base class of the kinds whose logits are a torch function of a graph, and which can therefore be explained."""

    needs = "graphs"

    @abstractmethod
    def forward(self, batch: Batch, graph: dgl.DGLGraph, vectors: Mapping[str, Tensor]) -> Tensor:
        """Return the logits [cases, columns], using each level's `vectors` [nodes, width] instead of the graph's."""

    @torch.no_grad()
    def logits(self, batch: Batch) -> Array:
        """Build the graph of `batch`, and return its logits [cases, columns]."""
        assert batch.encoded is not None
        graph = build_heterograph(batch.encoded, self.signature.levels)
        return self.forward(batch, graph, get_node_vectors(graph)).numpy()

    def differentiable(self) -> LogitFunction:
        """Return `forward`."""
        return self.forward

    def get_tensor(self, key: str) -> Tensor:
        """Return `arrays[key]` as a float32 tensor."""
        return torch.tensor(self.arrays[key], dtype=torch.float32)


def get_node_vectors(graph: dgl.DGLGraph) -> dict[str, Tensor]:
    """Return the vectors [nodes, width] of each level of `graph`."""
    return {level: graph.nodes[level].data["vector"] for level in graph.ntypes}

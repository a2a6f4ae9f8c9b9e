"""The training loop of all networks."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from hyperpersona_dgl.graph.loader import Chunk
from hyperpersona_dgl.model.nn.trainer import Trainer
from hyperpersona_dgl.utils.arrays import Array
from hyperpersona_dgl.utils.progress import track_progress

type ChunkSource = Callable[[Array, np.random.Generator | None], Iterable[Chunk]]


def train_networks(
    trainers: Sequence[Trainer], chunks: ChunkSource, after_epoch: Callable[[], None] | None = None
) -> None:
    """Train several networks in lockstep, so that a large corpus is read once per epoch for all of them.

    The results are in each trainer's `final_network`, `validation_outputs` and `history`.

    Parameters
    ----------
    trainers : sequence of Trainer
        Trainers with the same `TrainingConfig`.
    chunks : callable
        `chunks(rows, rng)` yields dictionaries from row to case that together cover `rows`, in random order if `rng`
        is not None. Usually it is `problem.loader.iter_chunks`.
    after_epoch : callable, optional
        Called without arguments at the end of each epoch.

    Examples
    --------
    >>> import torch
    >>> from hyperpersona_dgl.model.interface import Task
    >>> from hyperpersona_dgl.model.nn.base import Network
    >>> from hyperpersona_dgl.model.nn.trainer import TrainingConfig
    >>> class ScalarNetwork(Network):
    ...     def __init__(self):
    ...         super().__init__()
    ...         self.output = torch.nn.Linear(1, 1)
    ...
    ...     def collate(self, cases, rng=None):
    ...         return torch.tensor(cases)[:, None]
    ...
    ...     def forward(self, inputs, generator=None):
    ...         return self.output(inputs)
    >>> cases = dict(enumerate([-1.0, 1.0] * 4))
    >>> task = Task(np.array([[0.0], [1.0]] * 4), train=np.arange(6), validation=np.array([6, 7]), seed=(0, 0))
    >>> config = TrainingConfig(epochs=20, batch_size=6, learning_rate=0.2, weight_decay=0.0, keep="best")
    >>> trainer = Trainer(ScalarNetwork, config, task, binary=np.array([True]))
    >>> train_networks([trainer], lambda rows, rng: [cases])
    >>> (trainer.validation_outputs[task.validation, 0] > 0).tolist()
    [False, True]
    """
    config = trainers[0].config
    validation_rows = np.concatenate([trainer.validation_rows for trainer in trainers])
    train_rows = np.concatenate([trainer.train_rows for trainer in trainers])
    all_rows = np.concatenate([validation_rows, train_rows])
    with track_progress("Training", config.epochs * len(train_rows)) as advance:
        for epoch in range(config.epochs):
            # An epoch that cannot become the final one is validated only for the learning curve, so a subsample of
            # each case suffices.
            can_be_final = config.keep == "best" or epoch == config.epochs - 1
            for chunk in chunks(all_rows, np.random.default_rng(epoch)):
                for trainer in trainers:
                    advance(trainer.train_on_chunk(chunk, epoch))
                    if not can_be_final:
                        trainer.validate_on_chunk(chunk, subsample=True)
            if can_be_final:
                _validate_networks(trainers, chunks(validation_rows, None))
            for trainer in trainers:
                trainer.finish_epoch()
            if after_epoch:
                after_epoch()


def _validate_networks(trainers: Sequence[Trainer], chunks: Iterable[Chunk]) -> None:
    for chunk in chunks:
        for trainer in trainers:
            trainer.validate_on_chunk(chunk)

"""Encode any number of texts in chunks, with the same code in one process and on a cluster."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hyperpersona_dgl.core.encoder_spec import EncoderSpec
from hyperpersona_dgl.encoded import Encoded
from hyperpersona_dgl.encoder.backends.selection import find_gpu
from hyperpersona_dgl.encoder.encoder import Encoder, load_encoder
from hyperpersona_dgl.encoder.segmentation import segment_texts
from hyperpersona_dgl.options.execution import ExecutionConfig
from hyperpersona_dgl.parallel.executor import WorkerPool, open_worker_pool
from hyperpersona_dgl.utils.arrays import Array, split_by_budget
from hyperpersona_dgl.utils.progress import track_progress

# A batch is committed to the store when it reaches either limit, which bounds the work that an interruption loses.
_MAX_BATCH_SECONDS = 20
_MAX_BATCH_TOKENS = 60_000
# A chunk takes a worker a few seconds at most. A small job uses smaller chunks, so that every worker has some.
_MAX_CPU_CHUNK_CHARACTERS = 16_000
_MAX_GPU_CHUNK_CHARACTERS = 400_000
_MIN_CHUNK_CHARACTERS = 3_000
_CHUNKS_PER_WORKER = 8
_GPU_THREAD_COUNTS = {"cuda": 2, "mps": 1}  # two threads keep a GPU busy, but Apple's backend is not thread-safe
_LOAD_LOCK = threading.Lock()


class EncodedBatch(NamedTuple):
    """Consecutive encoded texts, with their range in the input and the precision that each was encoded in."""

    rows: slice
    encoded: Encoded
    precisions: list[str]


@dataclass(frozen=True)
class EncodingPipeline:
    """The settings for encoding texts. It is small enough to send to a worker, which loads the encoder itself.

    Attributes
    ----------
    spec : EncoderSpec
        The encoder.
    precision : {"auto", "int8", "fp32"}
        "auto" is int8 on a CPU and fp16 on a GPU.
    device : {"auto", "cpu", "cuda", "mps"}
        "auto" uses a GPU if one works.
    words : bool
        Whether to compute word vectors.
    """

    spec: EncoderSpec
    precision: str = "auto"
    device: str = "auto"
    words: bool = True

    @property
    def uses_gpu(self) -> bool:
        """Whether these settings select a GPU on this machine."""
        return find_gpu(self.precision, self.device) is not None

    def load_encoder(self) -> Encoder:
        """Return the encoder, which the threads of a process load once and share."""
        with _LOAD_LOCK:
            return load_encoder(self.spec, self.precision, self.device)

    def encode(self, texts: Sequence[str]) -> Encoded:
        """Segment and encode `texts` in the calling thread."""
        return self.load_encoder().encode(segment_texts(texts, self.spec.language), words=self.words)

    def __call__(self, texts: Sequence[str]) -> tuple[Encoded, str]:
        """Return the encoded texts, and the precision that was used, which may differ between workers."""
        return self.encode(texts), self.load_encoder().model.precision

    def open_pool(self, execution: ExecutionConfig) -> AbstractContextManager[WorkerPool]:
        """Open a pool whose workers have loaded the encoder."""
        device = "cpu" if execution.uses_cluster else self.load_encoder().model.device
        return open_worker_pool(execution, max_threads=_GPU_THREAD_COUNTS.get(device), prepare=self.load_encoder)

    def encode_batches(self, texts: Sequence[str], pool: WorkerPool, title: str) -> Iterator[EncodedBatch]:
        """Encode `texts` in `pool`, and yield them in order, in batches worth one commit each.

        Progress is reported under `title`.
        """
        text_lengths = np.array([len(text) for text in texts])
        chunks = self.split_chunks(text_lengths, pool.get_worker_count())
        parts: list[Encoded] = []
        precisions: list[str] = []
        token_count = 0
        start_time = time.monotonic()
        with track_progress(title, text_lengths.sum()) as advance_progress:
            results = pool.map(self, (texts[chunk] for chunk in chunks))
            for chunk, (encoded, precision) in zip(chunks, results, strict=True):
                parts.append(encoded)
                precisions += [precision] * len(encoded)
                token_count += encoded.docs.n_tokens.sum()
                is_full = token_count >= _MAX_BATCH_TOKENS or time.monotonic() - start_time > _MAX_BATCH_SECONDS
                if is_full or chunk.stop == len(texts):
                    rows = slice(chunk.stop - len(precisions), chunk.stop)
                    yield EncodedBatch(rows, Encoded.concatenate(parts), precisions)
                    parts = []
                    precisions = []
                    token_count = 0
                    start_time = time.monotonic()
                advance_progress(text_lengths[chunk].sum())

    def split_chunks(self, text_lengths: Array, worker_count: int) -> list[slice]:
        """Split texts of these lengths, in characters, into consecutive ranges that each make one worker task."""
        max_characters = _MAX_GPU_CHUNK_CHARACTERS if self.uses_gpu else _MAX_CPU_CHUNK_CHARACTERS
        even_share = text_lengths.sum() // (_CHUNKS_PER_WORKER * worker_count)
        return split_by_budget(text_lengths, int(np.clip(even_share, _MIN_CHUNK_CHARACTERS, max_characters)))

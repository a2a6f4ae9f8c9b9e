"""A directory of encoded texts, so that each text is encoded once and an interrupted run resumes."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from safetensors.numpy import load_file, save_file

from hyperpersona_dgl.core.digests import hash_values
from hyperpersona_dgl.core.encoder_spec import EncoderSpec
from hyperpersona_dgl.encoded import Documents, Encoded, Sentences, Words
from hyperpersona_dgl.encoder.pipeline import EncodingPipeline
from hyperpersona_dgl.utils.arrays import Array

_SHARD_SIZE = 2_000  # texts, which bounds the work that an interruption loses
_LEVEL_TYPES = {"docs": Documents, "sents": Sentences, "words": Words}


def hash_texts(texts: Sequence[str]) -> Array:
    """Return the cache key of each text."""
    return hash_values(texts, "vector cache")


def load_encoded(directory: Path, spec: EncoderSpec, texts: Sequence[str], language: str = "en") -> Encoded:
    """Return the encoded `texts`. Those that no shard in `directory` holds are encoded and added first."""
    directory.mkdir(parents=True, exist_ok=True)
    keys = hash_texts(texts)
    shards = [_read_shard(path) for path in sorted(directory.glob("*.safetensors"))]
    cached_keys = np.concatenate([keys[:0], *(shard_keys for shard_keys, _ in shards)])
    missing_texts = list(dict.fromkeys(np.array(texts, object)[~np.isin(keys, cached_keys)]))
    pipeline = EncodingPipeline(replace(spec, language=language))
    for start in range(0, len(missing_texts), _SHARD_SIZE):
        shard_texts = missing_texts[start : start + _SHARD_SIZE]
        chunks = pipeline.split_chunks(np.array([len(text) for text in shard_texts]), worker_count=1)
        encoded = Encoded.concatenate([pipeline.encode(shard_texts[chunk]) for chunk in chunks])
        write_shard(directory, hash_texts(shard_texts), encoded)
        shards.append((hash_texts(shard_texts), encoded))

    rows = pd.Series(range(sum(len(encoded) for _, encoded in shards)), np.concatenate([key for key, _ in shards]))
    rows = rows[~rows.index.duplicated()]
    return Encoded.concatenate([encoded for _, encoded in shards]).take(rows.loc[keys].to_numpy())


def write_shard(directory: Path, keys: Array, encoded: Encoded) -> None:
    """Write encoded texts and their keys to a new file of `directory`, atomically."""
    arrays = {
        f"{level}.{name}": np.ascontiguousarray(array)
        for level in _LEVEL_TYPES
        for name, array in vars(getattr(encoded, level)).items()
    }
    partial_path = directory / f"{hashlib.sha256(keys.tobytes()).hexdigest()[:16]}.partial"
    save_file(arrays | {"keys": keys}, partial_path)
    partial_path.replace(partial_path.with_suffix(".safetensors"))


def _read_shard(path: Path) -> tuple[Array, Encoded]:
    arrays = load_file(path)
    levels = {}
    for level, level_type in _LEVEL_TYPES.items():
        prefix = f"{level}."
        fields = {key.removeprefix(prefix): array for key, array in arrays.items() if key.startswith(prefix)}
        levels[level] = level_type(**fields)
    return arrays["keys"], Encoded(**levels)

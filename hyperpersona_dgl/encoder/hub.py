"""Load an encoder with transformers, from a directory or from the Hugging Face hub."""

import hashlib
import logging
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from hyperpersona_dgl.core.encoder_spec import EncoderSpec
from hyperpersona_dgl.encoder.diagnostics import get_first_line
from hyperpersona_dgl.exceptions import EncoderError
from hyperpersona_dgl.utils.messages import format_option

# Substrings of the `model_type` of the models that, like RoBERTa, number their positions from 2.
_OFFSET_POSITION_TYPES = ("roberta", "mpnet", "camembert", "longformer", "data2vec")
_HASHED_SUFFIXES = (".json", ".txt", ".safetensors", ".bin", ".model")  # stored revisions depend on this list
_TOKENIZER_SUFFIXES = (".json", ".txt", ".model", ".spm", ".codes", ".tiktoken")
_PROBE_TOKEN_IDS = [5, 6, 7, 8]  # arbitrary, and valid in any vocabulary
_LOGGING_LOCK = threading.RLock()


def resolve_revision(name: str) -> str:
    """Return a hub model's commit, or a hash of a directory's model files."""
    if _is_local_directory(name):
        return _hash_directory(Path(name))
    from hyperpersona_dgl.encoder import download

    directory = download.find_cached_snapshot(name, None) or download.download_snapshot(name, None)
    return directory.name


def load_config(name: str, revision: str) -> Any:
    """Return the transformers config of a text encoder."""
    config = _load_pretrained(_read_config, name, revision)
    if not all(getattr(config, size, None) for size in ("vocab_size", "num_hidden_layers", "hidden_size")):
        raise EncoderError(f'"{name}" is a {config.model_type} model, not an encoder of text. Use another model.')
    return config


def get_max_tokens(config: Any) -> int:
    """Return how many tokens a model has positions for. One with only relative positions, like T5, has no limit."""
    position_count = getattr(config, "max_position_embeddings", None) or -1
    if position_count <= 0:
        return sys.maxsize
    has_offset = any(model_type in config.model_type for model_type in _OFFSET_POSITION_TYPES)
    return int(position_count) - 2 if has_offset else int(position_count)


def load_model(spec: EncoderSpec) -> Any:
    """Return the frozen transformers model in fp32, without a decoder or the layers above `spec.layers`."""
    if _is_local_directory(spec.name) and resolve_revision(spec.name) != spec.revision:
        raise EncoderError(
            f"The files in {spec.name} have changed since they were first used. "
            "Restore the original files, or copy the store with `hp reencode`."
        )
    model = _load_pretrained(_read_model, spec.name, spec.revision, select_weight_files)
    last_layer = spec.layer_range[-1]
    try:
        probe_states = _run_probe(model, last_layer)
        if probe_states.shape[1:] != (len(_PROBE_TOKEN_IDS), spec.width):
            raise ValueError("its layers do not give one vector for each token")
    except Exception as error:  # each architecture rejects token input in its own way
        raise EncoderError(
            f'"{spec.name}" cannot be used as an encoder of text ({get_first_line(error)}). Use another model.'
        ) from error
    _drop_unused_layers(model, last_layer, probe_states)
    return model


def load_pretrained_tokenizer(name: str, revision: str) -> Any:
    """Return the model's `tokenizers.Tokenizer`, with truncation and padding disabled."""
    tokenizer = _load_pretrained(_read_tokenizer, name, revision, select_tokenizer_files)
    tokenizer.no_truncation()
    tokenizer.no_padding()
    return tokenizer


def load_tokenizer(spec: EncoderSpec) -> Any:
    """Return the tokenizer for `spec`. Lowercasing is done by its normalizer, so offsets index the original text."""
    from tokenizers import normalizers

    tokenizer = load_pretrained_tokenizer(spec.name, spec.revision)
    if spec.lowercase and not getattr(tokenizer.normalizer, "lowercase", False):
        steps = [step for step in (tokenizer.normalizer, normalizers.Lowercase()) if step is not None]
        tokenizer.normalizer = normalizers.Sequence(steps)
    return tokenizer


def select_tokenizer_files(filenames: Sequence[str]) -> list[str]:
    """Return the files that `AutoTokenizer` may read, in download order.

    Settings precede the vocabulary, so an interrupted download fails to load instead of loading with defaults.
    """
    tokenizer_files = [filename for filename in filenames if filename.endswith(_TOKENIZER_SUFFIXES)]
    return sorted(tokenizer_files, key=lambda filename: "config" not in filename and "tokens" not in filename)


def select_weight_files(filenames: Sequence[str]) -> list[str]:
    """Return the weights, or their index and shards, in one format: safetensors if the model has them."""
    for stem, suffix in (("model", ".safetensors"), ("pytorch_model", ".bin")):
        if stem + suffix in filenames:
            return [stem + suffix]
        index_file = f"{stem}{suffix}.index.json"
        if index_file in filenames:
            shards = [name for name in filenames if name.startswith(f"{stem}-") and name.endswith(suffix)]
            return [index_file, *shards]
    return []


def _is_local_directory(name: str) -> bool:
    """Return whether a spec's `name` is an existing directory. A spec holds those as absolute paths."""
    return Path(name).is_absolute() and Path(name).is_dir()


def _hash_directory(directory: Path) -> str:
    """Return a hash of the model files in `directory`, as long as a commit hash."""
    digest = hashlib.sha256()
    for path in sorted(directory.iterdir()):
        if path.suffix in _HASHED_SUFFIXES:
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:40]


def _load_pretrained(
    read: Callable[[Path], Any],
    name: str,
    revision: str,
    select_files: Callable[[Sequence[str]], list[str]] | None = None,
) -> Any:
    """Call `read` on the model's directory, downloading files only if the cached ones do not load.

    transformers is never given a hub name, which it would first look for in the working directory.
    """
    if _is_local_directory(name):
        directory = Path(name)
    elif Path(name).is_absolute():
        raise EncoderError(
            f"The encoder's directory {name} does not exist. Restore it, or copy the store with `hp reencode`."
        )
    else:
        from hyperpersona_dgl.encoder import download

        cached_directory = download.find_cached_snapshot(name, revision)
        if cached_directory:
            with suppress(Exception), _silence_transformers():  # each reader has its own error for a missing file
                return read(cached_directory)
        directory = download.download_snapshot(name, revision, select_files)
    try:
        with _silence_transformers():
            return read(directory)
    except Exception as error:
        raise EncoderError(
            f'The encoder "{name}" could not be loaded ({get_first_line(error)}). '
            f"Choose another with {format_option('encoder')}."
        ) from error


def _read_config(directory: Path) -> Any:
    from transformers import AutoConfig

    return AutoConfig.from_pretrained(directory, local_files_only=True, trust_remote_code=False)


def _read_model(directory: Path) -> Any:
    """Read a model's encoder. transformers initializes missing weights randomly, so only unused parts may lack any."""
    from transformers import AutoModel

    model, loading_info = AutoModel.from_pretrained(
        directory, dtype="float32", output_loading_info=True, local_files_only=True, trust_remote_code=False
    )
    missing_keys = sorted(key for key in loading_info["missing_keys"] if not key.startswith(("pooler.", "decoder.")))
    if missing_keys:
        raise ValueError(f"it lacks {len(missing_keys)} of its weights, such as {missing_keys[0]}")
    if hasattr(model, "decoder"):
        model = model.encoder
    model.config.use_cache = False  # the cache only serves generation
    return model.eval().requires_grad_(False)


def _read_tokenizer(directory: Path) -> Any:
    """Read a model's tokenizer. If its files are missing, transformers returns one with only special tokens."""
    from transformers import AutoTokenizer

    tokenizer: Any = AutoTokenizer.from_pretrained(directory, local_files_only=True, trust_remote_code=False)
    if len(tokenizer) <= 2 * len(tokenizer.all_special_tokens):
        raise ValueError("its tokenizer's vocabulary is missing")
    if not hasattr(tokenizer, "backend_tokenizer"):
        raise ValueError("its tokenizer does not report character offsets")
    return tokenizer.backend_tokenizer


def _run_probe(model: Any, layer: int) -> Any:
    """Return the hidden states of a few fixed tokens after `layer`, of shape (1, tokens, width)."""
    import torch

    with torch.inference_mode(), _silence_transformers():
        return model(input_ids=torch.tensor([_PROBE_TOKEN_IDS]), output_hidden_states=True).hidden_states[layer]


def _drop_unused_layers(model: Any, last_layer: int, expected_states: Any) -> None:
    """Remove as many top layers as possible without changing the output of `last_layer`.

    Many models apply a final norm to whichever layer comes last, and must keep one extra layer.
    """
    import torch

    layer_count = model.config.num_hidden_layers
    block_list_names = [
        name
        for name, module in model.named_modules()
        if isinstance(module, torch.nn.ModuleList) and len(module) == layer_count
    ]
    if not block_list_names:
        return
    block_list_name = block_list_names[0]
    blocks = model.get_submodule(block_list_name)
    for block_count in range(last_layer, min(last_layer + 2, layer_count)):
        model.set_submodule(block_list_name, blocks[:block_count])
        try:
            if torch.allclose(_run_probe(model, last_layer), expected_states, atol=1e-5):
                return
        except IndexError:  # the model takes its layer count from its config
            break
    model.set_submodule(block_list_name, blocks)


@contextmanager
def _silence_transformers() -> Iterator[None]:
    """Hide the loading reports and progress bars of transformers. Its settings are process-wide, so restore them."""
    from transformers import logging as transformers_logging

    with _LOGGING_LOCK:
        verbosity = transformers_logging.get_verbosity()
        had_progress_bar = transformers_logging.is_progress_bar_enabled()
        transformers_logging.set_verbosity(logging.ERROR)
        transformers_logging.disable_progress_bar()
        try:
            yield
        finally:
            transformers_logging.set_verbosity(verbosity)
            if had_progress_bar:
                transformers_logging.enable_progress_bar()

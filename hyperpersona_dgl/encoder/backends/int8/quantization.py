"""Quantize an encoder to 8 bits, check it against fp32 on this machine, and cache the result."""

import gc
import json
import logging
import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer
from torch import Tensor
from torch.nn.functional import pad

from hyperpersona_dgl.core.encoder_spec import MAX_WINDOW_TOKENS, EncoderSpec
from hyperpersona_dgl.encoder import hub
from hyperpersona_dgl.encoder.backends.int8.architectures import FAMILIES, Family
from hyperpersona_dgl.encoder.backends.int8.compiler import load_kernels
from hyperpersona_dgl.encoder.backends.int8.constants import BLOCK_SIZE
from hyperpersona_dgl.encoder.backends.int8.linear import quantize_linear, run_trial_product
from hyperpersona_dgl.encoder.backends.int8.model import QuantizedModel
from hyperpersona_dgl.encoder.backends.transformers import TransformersModel, is_out_of_memory
from hyperpersona_dgl.encoder.backends.validation import MIN_COSINE, compute_mean_cosine, load_calibration_windows
from hyperpersona_dgl.encoder.diagnostics import get_first_line
from hyperpersona_dgl.exceptions import EncoderError
from hyperpersona_dgl.utils.arrays import Array
from hyperpersona_dgl.utils.cache import load_or_create_cached
from hyperpersona_dgl.utils.messages import format_option

logger = logging.getLogger(__name__)

_CACHE_FORMAT = 4  # increment this when the cached tensors or their keys change
_CHECK_WINDOW_COUNT = 3  # the bundled paragraphs that are held out from calibration, for the cosine check


class _UnsupportedEncoderError(Exception):
    """An encoder can never run in 8 bits on this machine. The message is a clause that gives the reason."""


class _Checkpoint(NamedTuple):
    """The contents of a cache file. For an unsupported encoder, `config` holds only "unsupported_reason"."""

    tensors: dict[str, Tensor]
    config: dict[str, Any]


def load_quantized_model(spec: EncoderSpec) -> tuple[QuantizedModel, Tokenizer] | None:
    """Return the 8-bit model and its tokenizer, or log the reason and return None if the encoder must run in fp32."""
    cpu_features = sorted(name for name, value in torch.cpu.get_capabilities().items() if value is True)
    machine = (torch.__version__, cpu_features)
    cache_key = (_CACHE_FORMAT, spec.revision, spec.layers, spec.lowercase, spec.window, machine)
    tensors, config = load_or_create_cached("encoder", cache_key, partial(_write_checkpoint, spec), _read_checkpoint)
    if "unsupported_reason" in config:
        logger.info(f"{spec.name} runs in fp32: {config['unsupported_reason']}.")
        return None
    tokenizer = Tokenizer.from_buffer(tensors.pop("tokenizer").numpy().tobytes())
    return QuantizedModel(tensors, config, spec.layer_range), tokenizer


def _read_checkpoint(path: Path) -> _Checkpoint:
    with safe_open(path, "pt") as file:
        return _Checkpoint(load_file(path), json.loads(file.metadata()["config"]))


def _write_checkpoint(spec: EncoderSpec, path: Path) -> None:
    """Cache the quantized encoder, or a permanent reason why there is none. A temporary failure is not cached."""
    logger.info(f"Preparing {spec.name}. This happens once, and downloads it if it is not cached.")
    try:
        checkpoint = _quantize_encoder(spec)
    except _UnsupportedEncoderError as error:
        checkpoint = _Checkpoint({}, {"unsupported_reason": str(error)})
    except (RuntimeError, MemoryError) as error:
        raise EncoderError(
            f"{spec.name} could not be converted to 8 bits ({get_first_line(error)}). "
            f"Close other programs to free memory and try again, or use {format_option('precision', 'fp32')}."
        ) from error
    save_file(checkpoint.tensors, path, {"config": json.dumps(checkpoint.config)})


def _quantize_encoder(spec: EncoderSpec) -> _Checkpoint:
    """Calibrate, quantize and check an encoder."""
    model_config = hub.load_config(spec.name, spec.revision)
    family = _find_family(model_config)
    _check_machine_support()
    tokenizer = hub.load_tokenizer(spec)
    # Calibrate on bundled text, never the user's, so that a text has the same vectors in every store.
    windows = load_calibration_windows(tokenizer, min(spec.window, hub.get_max_tokens(model_config)))
    check_windows = windows[:_CHECK_WINDOW_COUNT]
    calibration_windows = windows[_CHECK_WINDOW_COUNT:]

    fp32_model = TransformersModel(hub.load_model(spec), spec.layer_range)
    tensors, fp32_mean = _quantize_tensors(fp32_model, family, calibration_windows)
    config = {"head_count": model_config.num_attention_heads, "epsilon": fp32_model.model.embeddings.LayerNorm.eps}
    expected_vectors = fp32_model(check_windows)
    del fp32_model
    gc.collect()  # a large model should not be in memory twice, and this one has reference cycles

    quantized_model = QuantizedModel(tensors, config, spec.layer_range)
    # Rounding shifts all tokens slightly in one direction, which pooling would not cancel. The model shares
    # this tensor's memory, so the check below includes the correction.
    tensors["output_offset"] += fp32_mean - quantized_model(calibration_windows).mean(0)
    cosine = compute_mean_cosine(quantized_model(check_windows), expected_vectors)
    if math.isnan(cosine) or cosine < MIN_COSINE:
        raise _UnsupportedEncoderError(f"in 8 bits its cosine with fp32 is {cosine:.3f}, below {MIN_COSINE}")
    tensors["tokenizer"] = torch.frombuffer(bytearray(tokenizer.to_str(), "utf-8"), dtype=torch.uint8)
    return _Checkpoint(tensors, config | {"cosine": cosine})


def _find_family(model_config: Any) -> Family:
    """Return a model's family, or raise `_UnsupportedEncoderError` if the kernels do not implement its arithmetic."""
    if model_config.model_type not in FAMILIES:
        raise _UnsupportedEncoderError(f"only these kinds of model are converted to 8 bits: {', '.join(FAMILIES)}")
    activation = getattr(model_config, "hidden_act", None) or model_config.activation
    if activation != "gelu":
        raise _UnsupportedEncoderError(f"its activation is {activation}, and only gelu is converted to 8 bits")
    return FAMILIES[model_config.model_type]


def _check_machine_support() -> None:
    """Raise `_UnsupportedEncoderError` if this CPU or this build of torch cannot run 8-bit products."""
    try:
        run_trial_product()
        load_kernels()
    except (AttributeError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and is_out_of_memory(error):
            raise
        raise _UnsupportedEncoderError(f"8 bits do not work on this machine ({get_first_line(error)})") from error


def _quantize_tensors(
    fp32_model: TransformersModel, family: Family, windows: Sequence[Array]
) -> tuple[dict[str, Tensor], Tensor]:
    """Return the tensors of a `QuantizedModel`, sharing no memory with `fp32_model`, and the mean fp32 vector."""
    model = fp32_model.model
    blocks = model.get_submodule(family.blocks)[: fp32_model.layers[-1]]
    input_maxima, fp32_vectors = _calibrate_blocks(fp32_model, blocks, windows)
    tensors = _extract_embeddings(model, family)
    for index, block in enumerate(blocks):
        block_tensors = _quantize_block(block, family, model.config.num_attention_heads, input_maxima)
        tensors |= {f"{index}.{name}": tensor.contiguous() for name, tensor in block_tensors.items()}
    return tensors, fp32_vectors.mean(0)


def _calibrate_blocks(
    fp32_model: TransformersModel, blocks: Any, windows: Sequence[Array]
) -> tuple[dict[Any, Tensor], Tensor]:
    """Return the largest magnitude in each input channel of each linear module, and the fp32 token vectors."""
    input_maxima: dict[Any, Tensor] = {}

    def record_maxima(linear: Any, inputs: tuple[Tensor]) -> None:
        maxima = inputs[0].abs().amax((0, 1))
        input_maxima[linear] = torch.maximum(maxima, input_maxima.get(linear, maxima))

    linears = [module for module in blocks.modules() if isinstance(module, torch.nn.Linear)]
    hooks = [linear.register_forward_pre_hook(record_maxima) for linear in linears]
    vectors = torch.cat([fp32_model([window]) for window in windows])  # one at a time, so that there is no padding
    for hook in hooks:
        hook.remove()
    return input_maxima, vectors


def _extract_embeddings(model: Any, family: Family) -> dict[str, Tensor]:
    """Return the tensors that belong to no block. These stay in fp32."""
    embeddings = model.embeddings
    # RoBERTa-like models reserve the positions up to their padding token's id for padding.
    first_position = getattr(embeddings, "padding_idx", -1) + 1
    position_embeddings = embeddings.position_embeddings.weight[first_position:][:MAX_WINDOW_TOKENS]
    if hasattr(embeddings, "token_type_embeddings"):
        position_embeddings = position_embeddings + embeddings.token_type_embeddings.weight[0]
    if family.distance_bias:
        distance_bias = family.distance_bias(model)
    else:
        distance_bias = torch.zeros(model.config.num_attention_heads, 2 * MAX_WINDOW_TOKENS)
    return {
        "output_offset": torch.zeros(model.config.hidden_size),
        "token_embeddings": embeddings.word_embeddings.weight.clone(),
        "position_embeddings": position_embeddings.clone(),
        "embedding_norm": _stack_norm(embeddings.LayerNorm),
        "distance_bias": (distance_bias * math.log2(math.e)).contiguous(),  # the kernel's softmax is in base 2
    }


def _quantize_block(block: Any, family: Family, head_count: int, input_maxima: dict[Any, Tensor]) -> dict[str, Tensor]:
    """Return the tensors of one transformer block."""
    projections = [block.get_submodule(path) for path in (family.query, family.key, family.value)]
    head_size = projections[0].out_features // head_count
    qkv_weight = torch.cat([projection.weight for projection in projections])
    qkv_bias = torch.cat([projection.bias for projection in projections])
    qkv = quantize_linear(
        _pad_heads(qkv_weight.T, head_size).T.contiguous(),
        _pad_heads(qkv_bias, head_size),
        input_maxima[projections[0]],
    )
    # The queries absorb attention's division by √head_size, and the change of the softmax to base 2.
    for name in ("scale", "sums", "bias"):
        qkv[name].view(3, -1)[0] *= math.log2(math.e) / math.sqrt(head_size)

    attention_output = block.get_submodule(family.attention_output)
    linears = {
        "qkv": qkv,
        "attention_output": quantize_linear(
            _pad_heads(attention_output.weight, head_size),
            attention_output.bias.clone(),
            _pad_heads(input_maxima[attention_output], head_size),
        ),
    }
    for name, path in (
        ("feed_forward_input", family.feed_forward_input),
        ("feed_forward_output", family.feed_forward_output),
    ):
        linear = block.get_submodule(path)
        linears[name] = quantize_linear(linear.weight, linear.bias.clone(), input_maxima[linear])

    tensors = {
        "attention_norm": _stack_norm(block.get_submodule(family.attention_norm)),
        "output_norm": _stack_norm(block.get_submodule(family.output_norm)),
    }
    for linear_name, linear_tensors in linears.items():
        tensors |= {f"{linear_name}.{name}": tensor for name, tensor in linear_tensors.items()}
    return tensors


def _pad_heads(tensor: Tensor, head_size: int) -> Tensor:
    """Pad each head's channels, in the last dimension, with zeros to a multiple of `BLOCK_SIZE`."""
    return pad(tensor.unflatten(-1, (-1, head_size)), (0, -head_size % BLOCK_SIZE)).flatten(-2)


def _stack_norm(layer_norm: Any) -> Tensor:
    """Return a layer norm's weight and bias, of shape (2, width)."""
    return torch.stack([layer_norm.weight, layer_norm.bias])

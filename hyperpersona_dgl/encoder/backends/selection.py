"""Choose the device and precision of an encoder. A GPU is used only after it has reproduced the CPU's vectors."""

import logging

import torch
from tokenizers import Tokenizer

from hyperpersona_dgl.core.encoder_spec import EncoderSpec
from hyperpersona_dgl.encoder import hub
from hyperpersona_dgl.encoder.backends.int8.quantization import load_quantized_model
from hyperpersona_dgl.encoder.backends.interface import TokenModel
from hyperpersona_dgl.encoder.backends.transformers import TransformersModel
from hyperpersona_dgl.encoder.backends.validation import MIN_COSINE, compute_mean_cosine, load_calibration_windows
from hyperpersona_dgl.encoder.diagnostics import get_first_line
from hyperpersona_dgl.exceptions import EncoderError, OptionError
from hyperpersona_dgl.utils.messages import format_option

logger = logging.getLogger(__name__)

_GPU_REQUIREMENTS = {"cuda": "an NVIDIA GPU and a CUDA build of torch", "mps": "a Mac with Apple silicon"}
_GPU_CHECK_WINDOW_COUNT = 2  # the check runs at every load, so it is kept short


class _GpuCheckError(Exception):
    """A GPU cannot reproduce the CPU's vectors. The message is a clause that gives the reason."""


def find_gpu(precision: str, device: str) -> str | None:
    """Return the torch name of the GPU to try, or None for the CPU.

    Raises
    ------
    OptionError
        If `precision` or `device` is invalid, or the requested GPU is absent.
    """
    if precision not in ("auto", "int8", "fp32"):
        raise OptionError(f'Unknown precision "{precision}". Use auto, int8 or fp32.')
    if device not in ("auto", "cpu", *_GPU_REQUIREMENTS):
        raise OptionError(f'Unknown device "{device}". Use auto, cpu, cuda or mps.')
    if device in _GPU_REQUIREMENTS and precision == "int8":
        raise OptionError(f"{format_option('precision', 'int8')} runs on a CPU only. Omit it to use the GPU.")
    if device == "cpu" or precision == "int8":
        return None
    for gpu in _GPU_REQUIREMENTS:
        if device in ("auto", gpu) and getattr(torch, gpu).is_available():
            return gpu
    if device in _GPU_REQUIREMENTS:
        raise OptionError(f"{format_option('device', device)} needs {_GPU_REQUIREMENTS[device]}; none was found.")
    return None


def supports_bfloat16(device: str) -> bool:
    """Return whether `device` multiplies in bfloat16 natively, without emulation."""
    if device == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device == "cpu" and any(torch.cpu.get_capabilities().get(name) for name in ("avx512_bf16", "amx_bf16"))


def load_token_model(spec: EncoderSpec, precision: str, device: str) -> tuple[TokenModel, Tokenizer]:
    """Return the fastest accurate backend that the options allow: "auto" is fp16 on a GPU, and int8 on a CPU."""
    gpu = find_gpu(precision, device)
    if gpu:
        tokenizer = hub.load_tokenizer(spec)
        precisions = ("fp16", "fp32") if precision == "auto" else ("fp32",)
        try:
            return _load_gpu_model(spec, tokenizer, gpu, precisions), tokenizer
        except _GpuCheckError as error:
            if device == gpu:
                raise EncoderError(
                    f"{format_option('device', gpu)} cannot run {spec.name}: {error}. "
                    f"Use {format_option('device', 'cpu')}."
                ) from error
            logger.warning(f"The GPU cannot run {spec.name}: {error}. Using the CPU.")
    if precision != "fp32" and (quantized := load_quantized_model(spec)):
        return quantized
    return TransformersModel(hub.load_model(spec), spec.layer_range), hub.load_tokenizer(spec)


def _load_gpu_model(
    spec: EncoderSpec, tokenizer: Tokenizer, gpu: str, precisions: tuple[str, ...]
) -> TransformersModel:
    """Return the model in the first of `precisions` that agrees with the CPU, or raise `_GpuCheckError`.

    torch reports a GPU as available even if its build has no kernels for it, and some models overflow in fp16.
    """
    for precision in precisions:
        cpu_model = TransformersModel(hub.load_model(spec), spec.layer_range)
        max_tokens = min(spec.window, cpu_model.max_window_tokens)
        windows = load_calibration_windows(tokenizer, max_tokens)[:_GPU_CHECK_WINDOW_COUNT]
        expected_vectors = cpu_model(windows)
        try:
            gpu_model = TransformersModel(cpu_model.model, spec.layer_range, gpu, precision)
            cosine = compute_mean_cosine(gpu_model(windows), expected_vectors)
        except Exception as error:  # drivers raise many exception types
            reason = get_first_line(error).rstrip(".")
            continue
        if cosine >= MIN_COSINE:
            return gpu_model
        reason = f"its vectors have a cosine of {cosine:.3f} with the CPU's"
    raise _GpuCheckError(reason)

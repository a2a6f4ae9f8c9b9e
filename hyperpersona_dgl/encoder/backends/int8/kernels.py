"""The operations between an 8-bit encoder's matrix products, each fused into one pass, for Numba to compile.

Only `compiler.py` imports this module, once on each machine. The three public kernels take sizes and addresses, and
neither allocate nor raise, so that their machine code runs without Numba.

A linear layer's output is its `raw` product, times the token's quantization step, plus the `bias`. Each kernel reads a
raw product, and writes the 8-bit `codes` and the `steps` that the next product takes.
"""
# ruff: noqa: PLR0913, PLR0917  (C functions cannot take an object in place of many arguments)

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import njit
from numpy import float32, int16, int32, uint8
from numpy.polynomial import Chebyshev, Polynomial

from hyperpersona_dgl.core.encoder_spec import MAX_WINDOW_TOKENS
from hyperpersona_dgl.encoder.backends.int8.constants import BLOCK_SIZE, GELU_ZERO_POINT, TILE_ROWS, ZERO_POINT
from hyperpersona_dgl.encoder.backends.int8.intrinsics import (
    Address,
    fmax,
    fmin,
    get_end_address,
    get_start_address,
    multiply_pairs,
    wrap_address,
)
from hyperpersona_dgl.utils.arrays import Array

# Sums may be reordered, so that loops are vectorized. There are no error checks and no reference counts.
COMPILE_OPTIONS: dict[str, Any] = {"fastmath": True, "error_model": "numpy", "_nrt": False}
_INLINE_OPTIONS: dict[str, Any] = {"forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
_inline: Any = njit(**COMPILE_OPTIONS, **_INLINE_OPTIONS)

_MIN_SCALE = float32(1e-12)  # replaces a scale of zero
_MASKED_SCORE = float32(-1e30)  # the attention score of a padding key
# Attention weights have 13 bits, and values 10 and a sign, so that a sum over 256 keys fits in 32 bits.
_WEIGHT_BITS = float32(13)
_MAX_VALUE_CODE = float32(1000)
_GELU_RANGE = float32(4)  # beyond it, the normal CDF is within 0.00004 of 0 or 1


def _fit_polynomial(function: Callable[[float], float], upper_bound: float, degree: int) -> tuple[float32, ...]:
    """Return the coefficients, highest power first, of a polynomial that approximates `function` from 0."""
    series = Chebyshev.interpolate(np.vectorize(function), degree, domain=[0, upper_bound])
    return tuple(float32(coefficient) for coefficient in series.convert(kind=Polynomial).coef[::-1])


_EXP2_COEFFICIENTS = _fit_polynomial(lambda x: 2**x, 1, 3)  # accurate to 0.0001
_NORMAL_CDF_COEFFICIENTS = _fit_polynomial(
    lambda square: math.erf((square / 2) ** 0.5) / 2 / square**0.5, float(_GELU_RANGE) ** 2, 8
)


@_inline
def _evaluate_polynomial(coefficients: tuple[float32, ...], x: Any) -> Any:
    total = coefficients[0]
    for index in range(1, len(coefficients)):
        total = total * x + coefficients[index]
    return total


@_inline
def _compute_exp2(x: Any) -> Any:
    """Return 2 ** x for x >= -126. The integer part of x is written directly into a float's exponent."""
    integer_part = np.floor(x)
    power = int32((int32(integer_part) + 127) << 23).view(float32)
    return _evaluate_polynomial(_EXP2_COEFFICIENTS, x - integer_part) * power


@_inline
def _compute_gelu(x: Any) -> Any:
    """Return x times the normal CDF of x, which is approximated as 1/2 + x P(x²)."""
    clipped = fmin(fmax(x, -_GELU_RANGE), _GELU_RANGE)
    normal_cdf = float32(0.5) + clipped * _evaluate_polynomial(_NORMAL_CDF_COEFFICIENTS, clipped * clipped)
    return fmax(x, -_GELU_RANGE) * normal_cdf


@_inline
def _quantize_row(row: Array, smoothing: Array, zero_point: int, codes: Array) -> Any:
    """Write one token's smoothed values as `codes` from 0 to 255, and return the quantization step."""
    minimum = float32(0)
    maximum = float32(0)
    for column in range(len(row)):
        value = row[column] * smoothing[column]
        minimum = fmin(minimum, value)
        maximum = fmax(maximum, value)
    step = fmax(fmax(maximum / float32(255 - zero_point), -minimum / float32(zero_point)), _MIN_SCALE)
    inverse_step = float32(1) / step
    offset = float32(zero_point + 0.5)
    for column in range(len(row)):
        codes[column] = uint8(int32(row[column] * smoothing[column] * inverse_step + offset))
    return step


@_inline
def _quantize_qkv(raw: Array, steps: Array, bias: Array, head_size: int, scales: Array, codes: Array) -> None:
    """Write a window's queries, keys and values as int16 `codes`, with their `scales`.

    A head has one scale for its queries, one for its keys, and one for each column of its values. `raw` and `codes`
    have shape (tokens, 3 * attention_width). `scales` holds each column's maximum, then its inverse scale, then its
    scale.
    """
    column_count = len(bias)
    for column in range(column_count):
        scales[column] = _MIN_SCALE
    for token in range(len(raw)):
        step = steps[token]
        for column in range(column_count):
            scales[column] = fmax(scales[column], abs(raw[token, column] * step + bias[column]))
    _invert_maxima(scales, column_count, head_size)
    for token in range(len(raw)):
        step = steps[token]
        for column in range(column_count):
            codes[token, column] = int16(int32(np.rint((raw[token, column] * step + bias[column]) * scales[column])))
    for column in range(column_count):
        scales[column] = float32(1) / scales[column]


@_inline
def _invert_maxima(maxima: Array, column_count: int, head_size: int) -> None:
    """Replace each column's maximum with the factor that maps the column onto its range of codes."""
    max_query_code = float32(math.sqrt(2**30 / head_size))  # so that a query times a key fits in 32 bits
    for head in range(column_count // head_size):
        head_maxima = maxima[head * head_size :]
        is_value_head = 3 * head * head_size >= 2 * column_count
        head_maximum = _MIN_SCALE
        for column in range(head_size):
            head_maximum = fmax(head_maximum, head_maxima[column])
        for column in range(head_size):
            if is_value_head:
                head_maxima[column] = _MAX_VALUE_CODE / head_maxima[column]
            else:
                head_maxima[column] = max_query_code / head_maximum


@_inline
def _compute_softmax(products: Array, scale: Any, bias: Array, key_mask: Array, scores: Array, weights: Array) -> Any:
    """Write one query's unnormalized integer attention `weights`, and return their sum. Arrays are indexed by key."""
    max_score = _MASKED_SCORE
    for key in range(len(products)):
        scores[key] = float32(products[key]) * scale + bias[key] + key_mask[key]
        max_score = fmax(max_score, scores[key])
    total = int32(0)
    for key in range(len(products)):
        exponent = fmax(scores[key] - max_score + _WEIGHT_BITS, float32(-2))  # 2 ** -2 already rounds to zero
        weight = int32(_compute_exp2(exponent) + float32(0.5))
        weights[key] = int16(weight)
        total = int32(total + weight)
    return float32(total)


def apply_layer_norm(
    token_count: int,
    width: int,
    epsilon: float,
    raw_address: Address,
    bias_address: Address,
    norm_address: Address,
    smoothing_address: Address,
    states_address: Address,
    codes_address: Address,
    steps_address: Address,
) -> None:
    """Add a linear layer's output to the hidden states, and apply a layer norm whose rows are its weight and bias."""
    raw = wrap_address(raw_address, (token_count, width), float32)
    bias = wrap_address(bias_address, width, float32)
    norm = wrap_address(norm_address, (2, width), float32)
    smoothing = wrap_address(smoothing_address, width, float32)
    states = wrap_address(states_address, (token_count, width), float32)
    codes = wrap_address(codes_address, (token_count, width), uint8)
    steps = wrap_address(steps_address, token_count, float32)
    for token in range(token_count):
        state = states[token]
        step = steps[token]
        total = float32(0)
        for column in range(width):
            state[column] += raw[token, column] * step + bias[column]
            total += state[column]
        mean = total / float32(width)
        sum_of_squares = float32(0)
        for column in range(width):
            sum_of_squares += (state[column] - mean) * (state[column] - mean)
        inverse_std = float32(1 / math.sqrt(sum_of_squares / width + epsilon))
        for column in range(width):
            state[column] = (state[column] - mean) * inverse_std * norm[0, column] + norm[1, column]
        steps[token] = _quantize_row(state, smoothing, ZERO_POINT, codes[token])


def apply_gelu(
    token_count: int,
    width: int,
    raw_address: Address,
    bias_address: Address,
    smoothing_address: Address,
    codes_address: Address,
    steps_address: Address,
) -> None:
    """Apply GELU to a linear layer's output."""
    raw = wrap_address(raw_address, (token_count, width), float32)
    bias = wrap_address(bias_address, width, float32)
    smoothing = wrap_address(smoothing_address, width, float32)
    codes = wrap_address(codes_address, (token_count, width), uint8)
    steps = wrap_address(steps_address, token_count, float32)
    for token in range(token_count):
        row = raw[token]
        step = steps[token]
        for column in range(width):
            row[column] = _compute_gelu(row[column] * step + bias[column])
        steps[token] = _quantize_row(row, smoothing, GELU_ZERO_POINT, codes[token])


def apply_attention(
    window_count: int,
    head_count: int,
    head_size: int,
    offsets_address: Address,
    raw_address: Address,
    bias_address: Address,
    distance_bias_address: Address,
    smoothing_address: Address,
    codes_address: Address,
    steps_address: Address,
    qkv_scratch_address: Address,
    head_scratch_address: Address,
    float_scratch_address: Address,
) -> None:
    """Compute softmax(Q Kᵀ + distance bias) V for each window and head. Q is prescaled for a softmax in base 2.

    Window w holds the tokens from offsets[w] to offsets[w + 1]. `raw` holds each token's Q, K and V side by side, each
    of head_count * head_size columns. The last three arguments are the buffers of `allocate_attention_scratch`.
    """
    offsets = wrap_address(offsets_address, window_count + 1, np.int64)
    token_count = offsets[window_count]
    width = head_count * head_size
    raw = wrap_address(raw_address, (token_count, 3 * width), float32)
    bias = wrap_address(bias_address, 3 * width, float32)
    distance_bias = wrap_address(distance_bias_address, (head_count, 2 * MAX_WINDOW_TOKENS), float32)
    smoothing = wrap_address(smoothing_address, width, float32)
    codes = wrap_address(codes_address, (token_count, width), uint8)
    steps = wrap_address(steps_address, token_count, float32)
    qkv_codes = wrap_address(qkv_scratch_address, (MAX_WINDOW_TOKENS + TILE_ROWS, 3 * width), int16)
    float_scratch = wrap_address(float_scratch_address, (3, max(3 * width, MAX_WINDOW_TOKENS)), float32)
    scales = float_scratch[0]
    key_mask = float_scratch[1]
    scores = float_scratch[2]

    for window in range(window_count):
        start = offsets[window]
        stop = offsets[window + 1]
        _quantize_qkv(raw[start:stop], steps[start:stop], bias, head_size, scales, qkv_codes)
        for key in range(MAX_WINDOW_TOKENS):
            key_mask[key] = float32(0) if key < stop - start else _MASKED_SCORE
        for head in range(head_count):  # the outputs overwrite the raw queries, which are no longer needed
            _apply_attention_head(
                qkv_codes,
                scales,
                head * head_size,
                head_size,
                distance_bias[head],
                key_mask,
                scores,
                head_scratch_address,
                raw[start:stop],
            )
        for token in range(start, stop):
            steps[token] = _quantize_row(raw[token, :width], smoothing, ZERO_POINT, codes[token])


@_inline
def _apply_attention_head(
    qkv_codes: Array,
    scales: Array,
    query_column: int,
    head_size: int,
    distance_bias: Array,
    key_mask: Array,
    scores: Array,
    scratch_address: Address,
    outputs: Array,
) -> None:
    """Compute one head in one window. Its queries are the `head_size` columns of `qkv_codes` from `query_column`."""
    length = len(outputs)
    width = qkv_codes.shape[1] // 3
    key_column = query_column + width
    value_column = query_column + 2 * width
    padded_length = (length + BLOCK_SIZE - 1) // BLOCK_SIZE * BLOCK_SIZE
    key_pair_count = (length + 1) // 2
    # The scratch buffer holds both right-hand factors in the layout of `multiply_pairs`, then one tile's results.
    keys = wrap_address(scratch_address, (head_size // 2, padded_length, 2), int16)
    values = wrap_address(get_end_address(keys), (padded_length // 2, head_size, 2), int16)
    products = wrap_address(get_end_address(values), (TILE_ROWS, padded_length), int32)
    weights = wrap_address(get_end_address(products), (TILE_ROWS, padded_length), int16)
    weighted_values = wrap_address(get_end_address(weights), (TILE_ROWS, head_size), int32)
    weight_sums = wrap_address(get_end_address(weighted_values), TILE_ROWS, float32)

    # A pair of int16 values is copied as one int32.
    qkv_pairs = wrap_address(get_start_address(qkv_codes), (length, 3 * width // 2), int32)
    key_pairs = wrap_address(scratch_address, (head_size // 2, padded_length), int32)
    for token in range(length):
        key = qkv_pairs[token, key_column // 2 :]
        for pair in range(head_size // 2):
            key_pairs[pair, token] = key[pair]
    for pair in range(key_pair_count):
        even_value = qkv_codes[2 * pair, value_column:]
        odd_value = qkv_codes[2 * pair + 1, value_column:]
        for column in range(head_size):
            values[pair, column, 0] = even_value[column]
            values[pair, column, 1] = odd_value[column]

    score_scale = scales[query_column] * scales[key_column]
    value_scales = scales[value_column:]
    for tile_start in range(0, length, TILE_ROWS):
        query_count = min(TILE_ROWS, length - tile_start)
        multiply_pairs(qkv_codes[tile_start:, query_column:], keys, products)
        for row in range(query_count):
            bias = distance_bias[MAX_WINDOW_TOKENS - tile_start - row :]
            weight_sums[row] = _compute_softmax(products[row], score_scale, bias, key_mask, scores, weights[row])
        multiply_pairs(weights, values[:key_pair_count], weighted_values)
        for row in range(query_count):
            output = outputs[tile_start + row, query_column:]
            inverse_sum = float32(1) / weight_sums[row]
            for column in range(head_size):
                output[column] = float32(weighted_values[row, column]) * value_scales[column] * inverse_sum


KERNELS = (apply_layer_norm, apply_gelu, apply_attention)

"""Sums, differences and products, sixteen values at a time."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from tflm_gen.backends.compiled.int8.requantization import (
    activation_limits,
    elementwise_factor,
    factor_words,
    quantization,
)
from tflm_gen.backends.compiled.program import (
    Argument,
    Call,
    Kernel,
    ParameterStruct,
    Routine,
    table,
)
from tflm_gen.backends.compiled.program_builder import ProgramBuilder
from tflm_gen.backends.compiled.tiling import tile_count
from tflm_gen.backends.compiled.vector.layout import VECTOR, alignment, can_load
from tflm_gen.ir.graph import Array, Operator, Tensor

_FRACTION_BITS = 27
_LOW_BITS = 15
_SHORTEST_PATTERN, _LONGEST_PATTERN = 96, 512
_NUDGES = (0, 1, -1, 2, -2)


def vectorized(
    builder: ProgramBuilder, call: Call, op: Operator, exact: Callable[[Array, Array], Array]
) -> Call:
    """Replaces the scalar kernel's call with its vector form, where there is one.

    `exact` computes TFLite's result, on values less their zero points.
    """
    size, pattern, whole = op.output.size, _pattern(op), _streamed(op)
    if not (is_vectorized(builder, op) and can_load(builder, *whole)):
        return call
    if any(alignment(builder.read(tensor)) < VECTOR for tensor in (*whole, op.output)):
        return call
    is_product = op.kind == "MUL"
    found, is_exact = _product_terms(op) if is_product else _sum_terms(op, exact)
    values = np.append(found, np.repeat([1, *activation_limits(op)], 8))
    about = "The terms, as the routine lists them; then ones, the minimum and the maximum."
    terms = table("terms", values.astype(np.int16), about)
    suffix, code_bytes = ("_products", 230) if is_product else ("_sums", 150)
    routine = Routine("combining", suffix, {"is_product": is_product}, code_bytes)
    fields: dict[str, Argument] = {"terms": terms, "is_exact": is_exact}
    if pattern is not None:
        fields |= {"pattern": table("pattern", pattern), "period": pattern.size}
    parameters = ParameterStruct("tg_vector_elementwise_t", fields, "form")
    kernel = Kernel("tg_vector_elementwise", 250, routines=(routine,))
    return replace(call, kernel=kernel, arguments=(*call.arguments, size, parameters, routine.name))


def is_vectorized(builder: ProgramBuilder, op: Operator) -> bool:
    """Whether the operator has a vector form, provided that its tensors are aligned."""
    are_whole = all(tensor.size == op.output.size >= 2 * VECTOR for tensor in _streamed(op))
    return builder.target.has_vectors and op.kind in ("ADD", "SUB", "MUL") and are_whole


def channel_constants(op: Operator) -> Array | None:
    """The second input, if it is a constant for each channel."""
    values, channels = op.input(1).data, op.output.shape[-1:]
    fits = values is not None and values.shape[-1:] == channels == (values.size,)
    return values if fits else None


def _streamed(op: Operator) -> list[Tensor]:
    """The inputs that are loaded element by element, which excludes a repeating pattern."""
    return [op.input(0), *[op.input(1)] * (_pattern(op) is None)]


def _pattern(op: Operator) -> Array | None:
    """The constants for the channels, repeated to fill several whole vectors."""
    if (values := channel_constants(op)) is None:
        return None
    period = math.lcm(values.size, VECTOR)
    period *= tile_count(period, _SHORTEST_PATTERN)
    return np.resize(values, period) if period <= _LONGEST_PATTERN else None


def _product_terms(op: Operator) -> tuple[Array, bool]:
    """The 16 constants of the MUL routine, and whether they represent its factor exactly."""
    a, b, output = (quantization(x).zero_point for x in (op.input(0), op.input(1), op.output))
    multiplier, rounding, shift = factor_words(elementwise_factor(op), 0).tolist()
    if not 2 <= shift <= _LOW_BITS:
        return np.zeros(16), False
    middle, low = divmod(multiplier - (1 << 2 * _LOW_BITS), 1 << _LOW_BITS)
    zero_points, scaling = [-b, -a, a * b, -1, 1, 2, 0, 0], [low, middle, rounding, output, shift]
    return np.array([*zero_points, *scaling, 0, 0, 0]), True


def _sum_terms(op: Operator, exact: Callable[[Array, Array], Array]) -> tuple[Array, bool]:
    """The 16-bit parts of A, B and C, and whether floor((A * a + B * b + C) / 2^27) is exact."""
    first, second, output = (quantization(x) for x in (op.input(0), op.input(1), op.output))
    a, b = np.ogrid[-128:128, -128:128]
    wanted = exact(a - first.zero_point, b - second.zero_point) + output.zero_point
    lowest, highest = activation_limits(op)
    one, sign = 1 << _FRACTION_BITS, -1 if op.kind == "SUB" else 1
    gains = round(one * first.scale / output.scale), round(sign * one * second.scale / output.scale)
    if max(map(abs, gains)) >= 8 * one - len(_NUDGES):
        return np.zeros(8), False
    for a_gain, b_gain in ((gains[0] + x, gains[1] + y) for x in _NUDGES for y in _NUDGES):
        # A result that is clamped bounds the offset on one side only.
        least = wanted * one - a * a_gain - b * b_gain
        above, below = least[wanted > lowest], least[wanted < highest] + one
        offset = int(above.max() if above.size else least.min())
        if not below.size or offset < below.min():
            highs, lows = np.divmod([a_gain, b_gain, offset % one], 1 << _LOW_BITS)
            return np.array([*lows, *highs, offset // one, 0]), True
    return np.zeros(8), False

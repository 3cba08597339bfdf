"""Evaluates int8 activation functions at build time, bit for bit as TFLite Micro does.

Each takes the operator and its inputs less their zero point, and returns the outputs less theirs.
"""

from collections.abc import Callable

import numpy as np

from tflm_gen.backends.compiled.int8.arithmetic import (
    INT32_MAX,
    Factor,
    double,
    exponential,
    factor_of,
    halve,
    inverse_root,
    nearest,
    scale,
    two_over_one_plus,
)
from tflm_gen.backends.compiled.int8.requantization import limits, quantization
from tflm_gen.ir.evaluate import compute
from tflm_gen.ir.graph import Array, Operator

_RELU_RANGES = {
    "RELU": (0, np.inf),
    "RELU6": (0, 6),
    "RELU_0_TO_1": (0, 1),
    "RELU_N1_TO_1": (-1, 1),
}


def in_float32(op: Operator, *reals: Array) -> Array:
    """Evaluates a function in float64 and rounds to float32, so that all machines agree."""
    with np.errstate(over="ignore"):
        return compute(op, [real.astype(np.float64) for real in reals])[0].astype(np.float32)


def _scales(op: Operator) -> tuple[np.float32, np.float32]:
    return np.float32(quantization(op.input()).scale), np.float32(quantization(op.output).scale)


def _rescaled(op: Operator, steps: Array) -> Array:
    source, result = _scales(op)
    return scale(steps, factor_of(source / result))


def _requantize(op: Operator, steps: Array) -> Array:
    source, result = _scales(op)
    return scale(steps, factor_of(float(source) / float(result)))


def _relu(op: Operator, steps: Array) -> Array:
    bounds = np.array(limits(op.output, *_RELU_RANGES[op.kind]))
    # TFLite Micro has kernels for RELU and RELU6 alone. The others follow LiteRT.
    scaled = (_rescaled if op.kind in ("RELU", "RELU6") else _requantize)(op, steps)
    return np.asarray(np.clip(scaled, *bounds - quantization(op.output).zero_point))


def _leaky_relu(op: Operator, steps: Array) -> Array:
    (source, result), alpha = _scales(op), np.float32(op.options["alpha"])
    below = int(np.sign(alpha)) * scale(steps, factor_of(source * abs(alpha) / result))
    return np.where(steps >= 0, _rescaled(op, steps), below)


def _decay(op: Operator, steps: Array, integer_bits: int) -> tuple[Array, Array]:
    """Computes 2 / (1 + e^-|x|), and a mask of the inputs that do not saturate.

    With 5 `integer_bits` in place of 4, the same bits stand for 2x, as tanh needs.
    """
    factor = factor_of(quantization(op.input()).scale * 2**27)
    is_in_range = np.abs(steps) < np.floor((15 << 27) * 2.0 ** -int(factor.exponent))
    x = scale(steps * is_in_range, factor)
    return two_over_one_plus(exponential(-np.abs(x), integer_bits)), is_in_range


def _logistic(op: Operator, steps: Array) -> Array:
    twice, is_in_range = _decay(op, steps, 4)
    value = np.where(steps < 0, INT32_MAX - double(twice, 1), double(twice, 1))
    return np.where(is_in_range, halve(value, 23), 255 * (steps > 0))


def _tanh(op: Operator, steps: Array) -> Array:
    twice, is_in_range = _decay(op, steps, 5)
    value = np.sign(steps) * double(twice - (1 << 29), 2)
    return np.where(is_in_range, halve(value, 24), np.where(steps > 0, 127, -128))


def _inverse_root(op: Operator, steps: Array) -> Array:
    source, result = _scales(op)
    root, factor = inverse_root(steps), factor_of(1 / float(np.sqrt(source) * result))
    wide = scale(np.ones_like(steps), Factor(root.multiplier, root.exponent + 20))
    return np.where(steps > 0, scale(wide, Factor(factor.multiplier, factor.exponent - 20)), 255)


def _root(op: Operator, steps: Array) -> Array:
    """The square root, truncated as TFLite Micro's kernel does."""
    source, result = _scales(op)
    return np.asarray(np.sqrt(source * steps.clip(0).astype(np.float32)) / result, np.int64)


def _hard_swish(op: Operator, steps: Array) -> Array:
    """Hard swish in 16-bit fixed point."""
    source, result = _scales(op)
    fine, fine_scale = steps << 7, source / np.float32(128)
    outer, gate = factor_of(fine_scale / result), factor_of(fine_scale / np.float32(3 / 32768))

    def times(values: Array, factor: Factor) -> Array:
        return np.asarray(
            (values * min((int(factor.multiplier) + 2**15) >> 16, 32767) + 2**14) >> 15
        )

    def shifted(values: Array, count: int) -> Array:
        return np.asarray(np.clip(values << max(count, 0), -32768, 32767))

    exponent = int(gate.exponent)
    opening = shifted(times(shifted(fine, exponent - 1), gate), min(exponent, 1))
    product = ((halve(opening, max(-exponent, 0)) + 2**15) >> 1) * times(fine, outer)
    return halve(np.sign(product) * (np.abs(product) >> 15), max(-int(outer.exponent), 0))


def _through_float(op: Operator, steps: Array) -> Array:
    source, result = _scales(op)
    real = in_float32(op, source * steps.astype(np.float32))
    with np.errstate(over="ignore"):
        return nearest(np.nan_to_num(real * (np.float32(1) / result), nan=-np.inf))


ACTIVATIONS: dict[str, Callable[[Operator, Array], Array]] = {
    **dict.fromkeys(_RELU_RANGES, _relu),
    "LEAKY_RELU": _leaky_relu,
    "LOGISTIC": _logistic,
    "TANH": _tanh,
    "HARD_SWISH": _hard_swish,
    "RSQRT": _inverse_root,
    "ABS": lambda op, steps: _rescaled(op, np.abs(steps)),
    **dict.fromkeys(("ELU", "GELU", "EXP", "LOG"), _through_float),
    "SQRT": _root,
    "QUANTIZE": _requantize,
}

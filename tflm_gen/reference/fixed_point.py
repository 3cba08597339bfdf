"""The chip's fixed-point functions, on int64 arrays. Qn has n integer and 31 - n fraction bits.

The compiled engine has its own on purpose: these are what it is checked against.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tflm_gen.ir.graph import Array

ALMOST_ONE = 2**31 - 1


def _fixed(real: float, integer_bits: int = 0) -> int:
    return math.floor(math.ldexp(real, 31 - integer_bits) + 0.5)


def _product(a: Any, b: Any) -> Any:
    return (a * b + 2**30) >> 31


def shifted(value: Any, bits: int) -> Any:
    """value * 2^bits, saturated, with halves rounded away from zero."""
    if bits >= 0:
        return np.clip(value << min(bits, 31), -ALMOST_ONE - 1, ALMOST_ONE)
    return np.sign(value) * ((np.abs(value) + (1 << (-bits - 1))) >> -bits)


def scaled(value: Array, factor: float) -> Any:
    """value * factor, rounded twice."""
    fraction, exponent = math.frexp(factor)
    if exponent < -31:
        return np.zeros_like(value)
    return shifted(_product(shifted(value, max(exponent, 0)), _fixed(fraction)), min(exponent, 0))


def _exp_of_negative(value: Array, integer_bits: int) -> Any:
    quarter = _fixed(1 / 4, integer_bits)
    rest = value % quarter - quarter
    x = shifted(rest, integer_bits) + _fixed(1 / 8)
    x2 = _product(x, x)
    tail = _product(shifted(_product(x2, x2), -2) + _product(x2, x), _fixed(1 / 3))
    centre = _fixed(math.exp(-1 / 8))
    result = centre + _product(centre, x + shifted(tail + x2, -1))
    quarters = (rest - value) // quarter
    for bit in range(integer_bits + 2):
        factor = _fixed(math.exp(-(2**bit) / 4))
        result = np.where(quarters >> bit & 1, _product(result, factor), result)
    return np.where(value == 0, ALMOST_ONE, result)


def _twice_logistic(value: Array, integer_bits: int) -> Any:
    """2 / (1 + exp(-|value|)) in Q2, by Newton's method."""
    half = (_exp_of_negative(-np.abs(value), integer_bits) + ALMOST_ONE + 1) // 2
    x = _fixed(48 / 17, 2) + _product(half, _fixed(-32 / 17, 2))
    for _ in range(3):
        x = x + shifted(_product(x, _fixed(1, 2) - _product(half, x)), 2)
    return x


def logistic(value: Array) -> Any:
    """The sigmoid of a Q4 value, in Q0."""
    upper = shifted(_twice_logistic(value, 4), 1)
    return np.select([value > 0, value < 0], [upper, ALMOST_ONE - upper], _fixed(1 / 2))


def tanh(value: Array) -> Any:
    """The tanh of a Q4 value, in Q0. Read as Q5, the same bits are twice the value."""
    return np.sign(value) * shifted(_twice_logistic(value, 5) - _fixed(1, 2), 2)


def interpolated(function: Callable[[Array], Any], span: int, zero_point: int) -> Any:
    """A function's value with 15 fraction bits, for each int16 from the lowest up.

    The chip samples it at 513 points in float32, lowers each by half the error that a straight
    line would make midway to the next, and interpolates.
    """

    def nearest(values: Array) -> Any:
        return np.floor(values.astype(np.float64) + 0.5)

    def sampled(points: Array) -> Any:
        return np.float32(function(points.astype(np.float64))) * gain

    extremes = np.array([-(2**15), 2**15 - 1], np.float32)
    first, last = np.float32(span / 65535) * (extremes - zero_point)
    gain = np.float32(65536) / np.diff(np.float32(2 / 65535) * extremes)
    step = (last - first) / 512
    points = first + np.arange(513, dtype=np.float32) * step
    values = sampled(points)
    line = nearest((values[1:] + np.float32(nearest(values[:-1]))) / 2)
    errors = (line - nearest(sampled(points[:-1] + step / 2))).astype(np.int64)
    table = np.minimum(nearest(values) - np.append(shifted(errors, -1), 0), 2**15 - 1).astype(int)
    index, offset = np.divmod(np.arange(2**16), 128)
    return table[index] + ((np.diff(table)[index] * offset + 64) >> 7)

"""TFLite's fixed-point arithmetic, on arrays of int64, for what is worked out at build time."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tflm_gen.ir.graph import Array

INT32_MAX = 2**31 - 1
_EXP_OF_POWERS_OF_TWO = (1672461947, 1302514674, 790015084, 290630308, 39332535, 720401, 242)
"""e^-x for x = 1/4, 1/2, ... 16, with 31 fraction bits."""


class Factor(NamedTuple):
    """A quantized multiplier, whose value is multiplier * 2^(exponent - 31)."""

    multiplier: Array
    exponent: Array


def nearest(real: ArrayLike) -> Array:
    """Rounds to the nearest integer, with halves away from zero."""
    wide = np.asarray(real, np.float64)
    return np.asarray(np.trunc(np.clip(wide + np.copysign(0.5, wide), -(2**62), 2**62)), np.int64)


def factor_of(real: ArrayLike) -> Factor:
    """Splits a real factor into multiplier and exponent, as TFLite's QuantizeMultiplier does."""
    fraction, exponent = np.frexp(np.asarray(real, np.float64))
    multiplier = nearest(fraction * 2**31)
    carry = (multiplier == 2**31).astype(np.int64)
    is_kept = exponent + carry >= -31
    return Factor((multiplier >> carry) * is_kept, (exponent + carry) * is_kept)


def multiply(a: ArrayLike, b: ArrayLike) -> Array:
    """a * b / 2^31, to the nearest."""
    return np.asarray((np.asarray(a, np.int64) * np.asarray(b, np.int64) + 2**30) >> 31)


def halve(values: Array, times: ArrayLike) -> Array:
    """values / 2^times, with halves rounded away from zero."""
    shift = np.asarray(times, np.int64)
    return np.asarray(np.sign(values) * ((np.abs(values) + (1 << shift >> 1)) >> shift))


def double(values: Array, times: ArrayLike) -> Array:
    """values * 2^times, saturated."""
    return np.asarray(np.clip(values << np.asarray(times, np.int64), -INT32_MAX - 1, INT32_MAX))


def scale(values: Array, factor: Factor) -> Array:
    """Multiplies by a factor, rounding twice, as TFLite's MultiplyByQuantizedMultiplier does."""
    product = multiply(double(values, np.maximum(factor.exponent, 0)), factor.multiplier)
    return halve(product, np.maximum(-factor.exponent, 0))


def exponential(values: Array, integer_bits: int) -> Array:
    """e^x for x <= 0, with 31 fraction bits: a Taylor series modulo 1/4, times a table."""
    quarter = 1 << (29 - integer_bits)
    last = (values & (quarter - 1)) - quarter
    x = (last << integer_bits) + (1 << 28)  # the series is around -1/8
    square = multiply(x, x)
    higher = halve(multiply(square, square), 2) + multiply(square, x)
    series = x + halve(multiply(higher, 715827883) + square, 1)
    result = 1895147668 + multiply(1895147668, series)
    for bit, power in enumerate(_EXP_OF_POWERS_OF_TWO[: integer_bits + 2]):
        result = np.where((last - values) & (quarter << bit), multiply(result, power), result)
    return np.where(values == 0, INT32_MAX, result)


def two_over_one_plus(values: Array) -> Array:
    """2 / (1 + x), with 29 fraction bits, for x from 0 to 1 with 31. Three Newton steps."""
    half = (values + INT32_MAX + 1) >> 1
    x = 1515870810 + multiply(half, -1010580540)
    for _ in range(3):
        x = x + double(multiply(x, (1 << 29) - multiply(half, x)), 2)
    return np.asarray(x)


def inverse_root(values: Array) -> Factor:
    """1 / sqrt(x) for whole numbers below 2^27. Five Newton steps, with 28 fraction bits."""
    pairs = (31 - np.frexp(np.maximum(values, 2))[1].astype(np.int64)) // 2 - 1
    half = halve(np.maximum(values, 2) << 2 * pairs >> 1, 1)
    x = np.full(values.shape, 1 << 28)
    for _ in range(5):
        cube = double(multiply(multiply(x, x), x), 6)
        x = double(multiply(3 << 27, x) - multiply(half, cube), 3)
    multiplier = multiply(x, 1518500250) << np.maximum(pairs - 11, 0)
    exponent = np.minimum(pairs - 11, 0)
    return Factor(np.where(values > 1, multiplier, INT32_MAX), np.where(values > 1, exponent, 0))

"""Turns a layer's weights into mantissas with which no sum can overflow, whatever the input."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from tflm_gen.backends.compiled.real.narrow import Narrow
from tflm_gen.ir.graph import Array

LOWEST_EXPONENT = -126
MOST_EXACT_TERMS = 4095
"""The low words of more would lose too many bits."""
_MOST_TERMS = 192
"""A longer sum is always made in parts."""
_LARGEST = 2**31 - 1
_PART_SHARE = 0.99
"""Of a word, that one part of a sum may fill."""
_PRODUCTS_SHARE = 0.93
"""The same for a whole sum beside a small bias."""
_SMALL_BIAS = 16
_MOST_GAIN = 24
_SATURATED = 256.0
"""A tenth of this is enough to saturate a sigmoid, a tanh or a softmax."""

FlatRegion = Literal["none", "below zero", "both ways", "below the rest"]
"""Where the layer's activation ignores the size of its argument."""


@dataclass(frozen=True)
class Parts:
    """How a sum is cut along its channels. Each part keeps 2^shift times the bits of the whole."""

    channels: int
    """In each."""
    shift: int
    """At most log2 of their number. It is less where a few parts outweigh the others."""
    terms: int
    """Of the whole sum."""
    is_exact: bool = False
    """If so it is not cut, and its products' low words are summed beside it."""

    @staticmethod
    def of(channels: int, taps: int, is_fine: bool) -> "Parts":
        """The fewest with which errors grow no faster than float's or, if `is_fine`, as many as
        still make a difference."""
        terms = channels * taps
        bits = ((terms - 1) // _MOST_TERMS).bit_length()
        bits = max(bits + 1, (terms // 2).bit_length() // 2) if is_fine else bits
        size = -(-channels // 2**bits)
        size += -size % math.gcd(channels, 4) if size > 8 else 0  # so that it can be unrolled
        return Parts(size, ((channels - 1) // size).bit_length(), terms)

    @property
    def variance(self) -> float:
        """The variance of a sum's error, in roundings of its result."""
        return 2 if self.is_exact else float(self.terms / 4**self.shift + 3)


@dataclass(frozen=True)
class Scaled:
    mantissas: Array
    """In the shape of the weights."""
    bias: Array
    parts: Parts
    exponent: int
    rise: int
    """From the input's exponent to the output's."""
    lowest_input_exponent: int
    """Any lower, and the bias would not fit."""
    saturation: FlatRegion
    narrow: Narrow | None = None
    """If so, `mantissas` are its codes. Their numbers are shifted up by `weight_shift`, and each
    filter's sums are multiplied by its scale, in units of 2^-30."""
    weight_shift: int = 0
    scales: Array | None = None
    offset: float = 0
    """How far a sum may be off because products with zero weights are not rounded, in units."""
    logit_gains: Array | None = None
    """Set if its results become floats at once. Each was computed times 2 to this power."""

    @property
    def variance(self) -> float:
        """The variance of a result's error, in roundings to its unit."""
        if self.scales is None:
            return self.parts.variance
        return float(self.parts.variance * (self.scales.max() / 2**30) ** 2 + 3)


def fitting_exponent(largest: ArrayLike) -> Array:
    """The lowest exponent at which a value of this size fits a mantissa."""
    return np.where(np.greater(largest, 0), np.frexp(largest)[1] - 31, LOWEST_EXPONENT)


def constant_exponent(*values: ArrayLike) -> int:
    return int(fitting_exponent(max(np.abs(finite(part)).max() for part in values)))


def standardized_exponent(count: int) -> int:
    """The exponent of a row with a variance of 1, with the room that tg_standardize needs."""
    return constant_exponent(math.sqrt(count)) + 3


def finite(values: ArrayLike) -> Array:
    return np.nan_to_num(np.asarray(values, np.float64), posinf=2.0**128, neginf=-(2.0**128))


def scale_weights(
    weights: Array,
    bias: Array,
    parts: Parts,
    rectified_input: bool,
    saturation: FlatRegion,
    narrow: Narrow | None,
) -> Scaled:
    """Scales grouped weights to mantissas whose sums cannot overflow. `narrow` holds the same
    weights, if they are to stay narrow."""
    if saturation == "below the rest":
        bias = bias - bias.max()
    products, lowest_output = _share_range(bias, saturation)
    reach = _reach(weights, parts.channels, rectified_input) / 2**32

    def scaled(mantissas: Array, exponent: int, parts: Parts) -> Scaled:
        rise = exponent + 32 + parts.shift
        lowest_input = max(max(lowest_output, LOWEST_EXPONENT) - rise, LOWEST_EXPONENT)
        return Scaled(mantissas, bias, parts, exponent, rise, lowest_input, saturation)

    if not narrow:
        # A part has its word to itself. The whole sum is shifted only as far as it needs.
        whole = _bits(_reach(weights, weights.shape[4], rectified_input) / (products * 2**32))
        weight_room = 2**30 - 1 if parts.is_exact else 2**31  # There, half an input may be added.
        least = _bits(max(reach / _PART_SHARE, np.abs(weights).max() / weight_room))
        exponent = max(least, whole - parts.shift)
        mantissas = np.rint(np.ldexp(weights, -exponent)).clip(-_LARGEST, _LARGEST).astype(np.int32)
        # A product with zero would lack the rounding that the sums make up for.
        ones = np.resize(np.array([1, -1], np.int32), weights.shape[2:])
        mantissas = mantissas if parts.is_exact else np.where(mantissas == 0, ones, mantissas)
        parts = replace(parts, shift=max(whole - exponent, 0))
        return scaled(mantissas, exponent, parts)
    size = _reach(narrow.numbers, parts.channels, rectified_input) / (2 * _PART_SHARE)
    shift = 31 - _bits(max(size, np.abs(narrow.numbers).max(), 1))
    steps = np.ldexp(narrow.steps, -shift).ravel()
    exponent = _bits(max(reach / products, 0.501 * steps.max()))
    scales = np.rint(np.ldexp(steps, 30 - exponent)).astype(np.int32)
    zeros = (narrow.codes == 0).sum(axis=(2, 3, 4)).ravel()
    offset = float(np.ldexp(zeros * scales.astype(float), -31 - parts.shift).max())
    return replace(
        scaled(narrow.codes, exponent, parts),
        narrow=narrow,
        weight_shift=shift,
        scales=scales,
        offset=offset,
    )


def filling_gains(weights: Array, bias: Array, rectified_input: bool) -> Array:
    """The exponents that bring each filter up to the largest, as far as its bias stays small."""
    if np.abs(bias).max() >= _SMALL_BIAS:
        return np.zeros(bias.size, int)
    reaches = _reaches(weights, weights.shape[4], rectified_input).ravel()
    sizes = [_bits(reach / _PRODUCTS_SHARE) for reach in reaches]
    room = [_bits(_SMALL_BIAS) - 1 - _bits(abs(value)) for value in bias.ravel()]
    return np.asarray(np.minimum(max(sizes) - np.array(sizes), room).clip(max=_MOST_GAIN))


def _share_range(bias: Array, saturation: FlatRegion) -> tuple[float, int]:
    """The share of a sum's range that the products may fill, and the lowest exponent at which the
    bias fits the rest. A large bias gets half, so it still outweighs the products if it saturates.
    """
    limited = bias[np.isfinite(bias)]
    largest = float(np.abs(limited).max(initial=0))
    if largest < _SMALL_BIAS:
        return _PRODUCTS_SHARE, _bits(largest) - 27
    if saturation == "below zero":
        return 0.45, _bits(limited.max(initial=0)) - 30
    if saturation == "none" or largest < _SATURATED:
        return 0.45, _bits(largest) - 30
    # Two logits may be apart by twice the products.
    return 0.45 if saturation == "both ways" else 0.2, _bits(_SATURATED) - 30


def _reach(weights: Array, channels: int, rectified_input: bool) -> float:
    return float(_reaches(weights, channels, rectified_input).max())


def _reaches(weights: Array, channels: int, rectified_input: bool) -> Array:
    """The largest that each part of so many channels can be, with inputs of up to 1 in size."""
    starts = range(0, weights.shape[4], channels)
    up, down = (
        np.add.reduceat(np.maximum(sign * weights, 0).sum(axis=(2, 3)), starts, axis=2)
        for sign in (1, -1)
    )
    return np.asarray(np.maximum(up, down) if rectified_input else up + down)


def _bits(size: float) -> int:
    """The exponent of the next power of two above `size`."""
    return int(np.frexp(size)[1]) if size else 2 * LOWEST_EXPONENT

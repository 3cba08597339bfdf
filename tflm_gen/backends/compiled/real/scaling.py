"""Turns a layer's weights into mantissas with which no sum can overflow, whatever the input."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from tflm_gen.backends.compiled.real.fixed import LOWEST_EXPONENT
from tflm_gen.backends.compiled.real.tiles import MOST_TERMS
from tflm_gen.ir.graph import Array

_LARGEST = 2**31 - 1
_SMALL_BIAS = 16
_MOST_LOGIT_GAIN = 24
_SATURATED = 256.0
"""A tenth of this is enough to saturate a sigmoid, a tanh or a softmax."""

FlatRegion = Literal["none", "below zero", "both ways", "below the rest"]
"""Where the layer's activation ignores the size of its argument."""


@dataclass(frozen=True)
class Parts:
    """How a long sum is cut. Its rounding error then grows no faster than float's."""

    channels: int
    shift: int

    @staticmethod
    def of(channels: int, terms: int) -> "Parts":
        wanted = 1 << ((terms - 1) // MOST_TERMS).bit_length()
        size = -(-channels // wanted)
        return Parts(size, ((channels - 1) // size).bit_length())


@dataclass(frozen=True)
class Scaled:
    mantissas: Array
    bias: Array
    exponent: int
    rise: int
    """From the input's exponent to the output's."""
    lowest_input_exponent: int
    """Any lower, and the bias would not fit."""


def scale_weights(
    weights: Array, bias: Array, parts: Parts, rectified_input: bool, saturation: FlatRegion
) -> Scaled:
    """Scales [group, filter, channel, term] weights to mantissas whose sums cannot overflow."""
    if saturation == "below the rest":
        bias = bias - bias.max()
    products, lowest_output = _share_range(bias, saturation)
    reach = _reach(weights, parts, rectified_input) / (products * 2**32)
    exponent = _bits(max(reach, np.abs(weights).max() / 2**31))
    mantissas = np.rint(np.ldexp(weights, -exponent)).clip(-_LARGEST, _LARGEST).astype(np.int32)
    # A product with zero would lack the rounding that the sums make up for.
    ones = np.resize(np.array([1, -1], np.int32), weights.shape[2:])
    rise = exponent + 32 + parts.shift
    lowest_input = max(max(lowest_output, LOWEST_EXPONENT) - rise, LOWEST_EXPONENT)
    return Scaled(np.where(mantissas == 0, ones, mantissas), bias, exponent, rise, lowest_input)


def logit_gains(weights: Array, bias: Array) -> Array:
    """The exponents that bring each filter up to the largest, as far as its bias stays small."""
    if np.abs(bias).max() >= _SMALL_BIAS:
        return np.zeros(bias.size, int)
    sizes = [_bits(size) for size in np.abs(weights).reshape(bias.size, -1).sum(axis=1)]
    room = [_bits(_SMALL_BIAS) - 1 - _bits(abs(value)) for value in bias.ravel()]
    return np.asarray(np.minimum(max(sizes) - np.array(sizes), room).clip(max=_MOST_LOGIT_GAIN))


def _share_range(bias: Array, saturation: FlatRegion) -> tuple[float, int]:
    """The share of a sum's range that the products may fill, and the lowest exponent at which the
    bias fits the rest. A large bias gets half, so it still outweighs the products if it saturates.
    """
    finite = bias[np.isfinite(bias)]
    largest = float(np.abs(finite).max(initial=0))
    if largest < _SMALL_BIAS:
        return 0.93, _bits(largest) - 27
    if saturation == "below zero":
        return 0.45, _bits(finite.max(initial=0)) - 30
    if saturation == "none" or largest < _SATURATED:
        return 0.45, _bits(largest) - 30
    # Two logits may be apart by twice the products.
    return 0.45 if saturation == "both ways" else 0.2, _bits(_SATURATED) - 30


def _reach(weights: Array, parts: Parts, rectified_input: bool) -> float:
    """The largest that one part of a sum can be, with inputs of up to 1 in size."""
    starts = range(0, weights.shape[2], parts.channels)
    up, down = (
        np.add.reduceat(np.maximum(sign * weights, 0).sum(axis=3), starts, axis=2)
        for sign in (1, -1)
    )
    return float((np.maximum(up, down) if rectified_input else up + down).max())


def _bits(size: float) -> int:
    """The exponent of the next power of two above `size`."""
    return int(np.frexp(size)[1]) if size else 2 * LOWEST_EXPONENT

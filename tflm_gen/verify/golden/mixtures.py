"""Inputs that the C makes for itself: a level for each channel, with weak noise on it.

A softmax that is sure of itself hides a wrong weight, and loud probes nearly always make it sure.
Among many quiet mixtures, some fall near a boundary between classes, wherever training put it.
"""

from dataclasses import dataclass

import numpy as np

from tflm_gen.ir.costs import total_macs
from tflm_gen.ir.graph import Array, Graph

_MOST = 512
_OUTPUT_BYTES = 2048
_WORK = 8_000_000  # multiplies for all of them: the tests run on the chip too
_FLOAT_COST = 4  # Float arithmetic is dearer, and its outputs hide less.


@dataclass(frozen=True)
class Mixtures:
    count: int
    start: int
    """The offset, in the table of probes, of the noise that they are made from."""
    rows: int
    channels: int

    def inputs(self, probes: Array, size: int) -> Array:
        """The inputs, as `tg_mix` in templates/golden/model/tg_check.c.j2 makes them."""
        noise = probes[self.start :][: self.rows * self.channels]
        number, index = np.arange(self.count)[:, None], np.arange(size)
        channel = index % self.channels
        levels = noise[self._row(number * self.channels + channel) * self.channels + channel]
        grain = noise[(self._row(number) * self.channels + index) % noise.size]
        return _divided(levels, 2) + _divided(grain, 2 << number % 4)

    def _row(self, seed: Array) -> Array:
        bits = seed.astype(np.uint32) * np.uint32(0x9E3779B1)
        return np.asarray(((bits ^ bits >> 15) * np.uint32(0x85EBCA6B) >> 16) % self.rows, np.int64)


def plan_mixtures(graph: Graph, start: int, rows: int, channels: int) -> Mixtures:
    is_quantized = any(tensor.quantization for tensor in graph.tensors())
    work = (total_macs(graph) + graph.input.size) * (1 if is_quantized else _FLOAT_COST)
    count = min(_MOST, _OUTPUT_BYTES // graph.output.nbytes, _WORK // work)
    is_signal = graph.input.dtype in ("float32", "int8", "uint8", "int16")
    return Mixtures(count * is_signal, start, rows, channels)


def _divided(values: Array, divisor: Array | int) -> Array:
    """Divides as C does, rounding integers toward zero."""
    return np.asarray(values / divisor).astype(values.dtype)

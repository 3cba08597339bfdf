"""Lifelike inputs for the emulator, since instruction counts depend a little on them."""

from collections.abc import Iterator
from itertools import cycle, islice

import numpy as np

from tflm_gen.ir.graph import Array, Graph
from tflm_gen.pipeline.pipeline import Pipeline
from tflm_gen.pipeline.stages.frame import rgb565
from tflm_gen.verify.golden.noise import noise
from tflm_gen.verify.golden.samples import make_track

_EXTREME_STRETCHES = 2
"""A track opens with silence and full scale, or with hands that are no use."""


def samples(pipeline: Pipeline) -> Iterator[Array]:
    """The golden tests' samples as the chip takes them, without end."""
    track = make_track(pipeline, {})
    if pipeline.sample.pixels:
        return cycle(rgb565(track.values))
    held = pipeline.sample.stored(track.values)
    return islice(cycle(held), track.stretches[_EXTREME_STRETCHES].first, None)


def model_inputs(graph: Graph, count: int) -> Array:
    """Noise over an integer input's whole range, or from -1 to 1."""
    values, dtype = noise("profile", count, graph.input.size), np.dtype(graph.input.dtype)
    if dtype.kind in "iu":
        values = np.interp(values, [-1, 1], [np.iinfo(dtype).min, np.iinfo(dtype).max])
    return values.astype(dtype)

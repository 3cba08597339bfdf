"""What is fed to the emulator. Counts depend a little on it, so it should be lifelike."""

from collections.abc import Iterator
from itertools import cycle, islice

import numpy as np

from tflm_gen.ir.graph import Array, Graph
from tflm_gen.pipeline.oldspec.schema import Spec
from tflm_gen.reference.columns import is_camera
from tflm_gen.reference.frames import rgb565
from tflm_gen.reference.signal import to_counts
from tflm_gen.verify.golden.noise import noise
from tflm_gen.verify.golden.samples import make_track

_EXTREME_STRETCHES = 2
"""A track opens with silence and full scale, or with hands that are no use."""


def samples(spec: Spec) -> Iterator[Array]:
    """The golden tests' samples as the chip takes them, without end."""
    track = make_track(spec, {})
    if is_camera(spec):
        return cycle(rgb565(track.values))
    held = to_counts(spec, track.values) if spec.holds_counts else track.values.astype(np.float32)
    return islice(cycle(held), track.stretches[_EXTREME_STRETCHES].first, None)


def model_inputs(graph: Graph, count: int) -> Array:
    """Noise over an integer input's whole range, or from -1 to 1."""
    values, dtype = noise("profile", count, graph.input.size), np.dtype(graph.input.dtype)
    if dtype.kind in "iu":
        values = np.interp(values, [-1, 1], [np.iinfo(dtype).min, np.iinfo(dtype).max])
    return values.astype(dtype)

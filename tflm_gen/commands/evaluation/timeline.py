"""What a plot needs of a continuous recording, at a size that does not grow with its length."""

from dataclasses import dataclass

import numpy as np

from tflm_gen.ir.graph import Array
from tflm_gen.pipeline.spec import Spec
from tflm_gen.recordings.expected import LANDMARK_CHANNELS
from tflm_gen.recordings.recording import Recording

_POINTS = 1500
_CHANNELS = 6


@dataclass(frozen=True)
class Band:
    """The least and the greatest value of each series, from each time to the next."""

    names: tuple[str, ...]
    times: Array
    low: Array
    high: Array


def signal_band(spec: Spec, recording: Recording) -> Band:
    assert spec.sensor
    names: tuple[str, ...]
    if recording.values.ndim > 2:
        names, values = ("red", "green", "blue"), recording.values[:, ::8, ::8].mean(axis=(1, 2))
    elif spec.landmarks:  # The last are a fingertip's, which move the most.
        names, values = LANDMARK_CHANNELS[-2:], recording.values[:, -2:]
    else:
        names, values = spec.sensor.channels[:_CHANNELS], recording.values[:, :_CHANNELS]
    return band_of(names, np.arange(len(values)) / spec.sensor.rate_hz, values)


def band_of(names: tuple[str, ...], times: Array, values: Array) -> Band:
    starts = np.arange(0, len(values), 1 + len(values) // _POINTS)
    extremes = np.minimum.reduceat(values, starts), np.maximum.reduceat(values, starts)
    return Band(names, times[starts], *extremes)

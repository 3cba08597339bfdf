"""What a plot needs of a continuous recording, at a size that does not grow with its length."""

from dataclasses import dataclass

import numpy as np

from tflm_gen.commands.evaluation.events import EventScore
from tflm_gen.ir.graph import Array
from tflm_gen.pipeline.spec import Spec
from tflm_gen.recordings.expected import expected_by
from tflm_gen.recordings.recording import Recording, Span

_POINTS = 1500
_CHANNELS = 6


@dataclass(frozen=True)
class Band:
    """The least and the greatest value of each series, from each time to the next."""

    times: Array
    low: Array
    high: Array


@dataclass(frozen=True)
class Timeline:
    source: str
    spans: tuple[Span, ...]
    channels: tuple[str, ...]
    signal: Band
    probabilities: Band
    score: EventScore


def make_timeline(
    spec: Spec, recording: Recording, ends: Array, probabilities: Array, score: EventScore
) -> Timeline:
    expected = expected_by(spec)
    rate = expected.sensor.rate_hz
    channels: tuple[str, ...]
    if expected.is_camera:
        channels, values = ("red", "green", "blue"), recording.values[:, ::8, ::8].mean(axis=(1, 2))
    else:
        # A hand's last landmarks are a fingertip's, which move the most.
        shown = slice(-2, None) if spec.landmarks else slice(_CHANNELS)
        channels, values = expected.channels[shown], recording.values[:, shown]
    starts = _bins(len(values))
    signal = Band(starts / rate, *_extremes(values, starts))
    starts = _bins(len(ends))
    scores = Band(ends[starts] / rate, *_extremes(probabilities, starts))
    return Timeline(recording.source, recording.labelled, channels, signal, scores, score)


def _bins(count: int) -> Array:
    return np.arange(0, count, 1 + count // _POINTS)


def _extremes(values: Array, starts: Array) -> tuple[Array, Array]:
    return np.minimum.reduceat(values, starts), np.maximum.reduceat(values, starts)

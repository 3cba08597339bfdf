"""Finds the single gestures in a recording that repeats one with pauses in between."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from tflm_gen.ir.graph import Array
from tflm_gen.pipeline.sensors.source import Accelerometer, Gyroscope, Sensor, unit_size
from tflm_gen.pipeline.spec import Spec
from tflm_gen.recordings.contents import spec_key
from tflm_gen.recordings.notes import Notes
from tflm_gen.recordings.recording import Recording, Span

_MOVING = {Accelerometer: 0.1, Gyroscope: 15}
"""In g, and in degrees a second."""
_SMOOTHING_S = 0.1
_SHORTEST_GESTURE_S = 0.2
_USUAL_PAUSE_MS = 500
_FEWEST_REPEATS = 3


def least_movement(sensor: Sensor, channels: tuple[str, ...]) -> Array:
    """For each channel, the deviation that counts as movement; 0 if it is no motion sensor's."""
    sections = map(sensor.section_of, channels)
    return np.array(
        [_MOVING[type(s)] * unit_size(s.unit, s.full_scale) if s else 0 for s in sections]
    )


@dataclass
class PauseFinder:
    spec: Spec
    undivided: Notes = field(default_factory=Notes)
    """The recordings that seem to hold several gestures, if the spec does not say."""

    @cached_property
    def _least(self) -> Array:
        sensor = self.spec.sensor
        return least_movement(sensor, sensor.channels) if sensor else np.zeros(0)

    def divided(self, take: Recording) -> Recording:
        """The take with a span for each gesture, if the spec sets `recordings.pause_ms`."""
        sensor, pause_ms = self.spec.sensor, self.spec.recordings.pause_ms
        if not (sensor and self._least.any() and take.label and self.spec.is_gesture(take.label)):
            return take
        pause = (pause_ms or _USUAL_PAUSE_MS) / 1000 * sensor.rate_hz
        fewest = 2 if pause_ms else _FEWEST_REPEATS
        if pause_ms == 0 or len(take.values) < max(fewest * pause, self.spec.window.size + 1):
            return take
        bursts = self._bursts(sensor, take.values, pause)
        if len(bursts) < fewest:
            return take
        if pause_ms:
            return replace(take, label="", spans=tuple(Span(take.label, *each) for each in bursts))
        cause = "it moves and pauses several times, but counts as one gesture, pauses and all"
        cure = f"if each movement is a gesture, set {spec_key('pause_ms', _USUAL_PAUSE_MS)}; "
        self.undivided.add(take.source, cause, f"{cure}if not, set it to 0")
        return take

    def _bursts(self, sensor: Sensor, values: Array, pause: float) -> list[list[int]]:
        """The start and end of each stretch of movement that has no pause of so many samples."""
        size = max(2, round(_SMOOTHING_S * sensor.rate_hz))
        is_moving = np.zeros(len(values), bool)
        for column in np.flatnonzero(self._least):
            x = values[:, column].astype(float)
            # Gravity is steady, while a steady rate of turn is a movement.
            x -= _running_mean(x, 4 * size) if sensor.channels[column].startswith("accel") else 0
            is_moving |= _running_mean(x * x, size) > self._least[column] ** 2
        starts, ends = np.flatnonzero(np.diff(is_moving, prepend=0, append=0)).reshape(-1, 2).T
        is_pause = starts[1:] - ends[:-1] >= pause
        starts, ends = (
            np.append(starts[:1], starts[1:][is_pause]),
            np.append(ends[:-1][is_pause], ends[-1:]),
        )
        bursts = np.column_stack([starts, ends])
        return list(bursts[ends - starts >= _SHORTEST_GESTURE_S * sensor.rate_hz].tolist())


def _running_mean(x: Array, size: int) -> Array:
    sums = np.cumsum(np.pad(x, (size // 2 + 1, (size - 1) // 2), "edge"))
    return np.asarray((sums[size:] - sums[:-size]) / size)

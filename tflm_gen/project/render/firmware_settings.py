"""The constants of the firmware component, worked out from a spec."""

import math
from dataclasses import dataclass

from tflm_gen.pipeline.motion import MOTION_SENSORS, MPU6050_FILTERS_HZ, MotionSensor, Sampling
from tflm_gen.pipeline.oldspec import wiring
from tflm_gen.pipeline.oldspec.schema import Spec
from tflm_gen.pipeline.oldspec.sensor import Sensor
from tflm_gen.project.render.text import json_text
from tflm_gen.reference.signal import sample_width

_SECOND_US = 1_000_000
_LONGEST_PERIOD_US = 86_400 * _SECOND_US
_MOST_BACKLOG_BYTES = 16 * 1024
_LEAST_BACKLOG = 4
_SETTLING_MS = 100
_JSON_BYTES = 72
"""Of an event, less its label."""


@dataclass(frozen=True)
class Timing:
    period_us: int
    pause_us: int
    backlog: int
    empty_line_gap: int


@dataclass(frozen=True)
class Imu:
    part: MotionSensor
    sampling: Sampling
    period_us: int
    settling_ms: int
    filter_hz: int
    filter_code: int
    sda: int | None
    scl: int | None
    sources: list[tuple[str, int, bool]]
    """For each channel: accel or gyro, the sensor's own axis, and whether it is negated."""


def timing(spec: Spec, sensor: Sensor) -> Timing:
    period_us = round(min(_SECOND_US / sensor.rate_hz, _LONGEST_PERIOD_US))
    # A whole window, so that a capture survives a slow console; and a second, for a slow callback.
    wanted = max(spec.window.size, math.ceil(sensor.rate_hz))
    entry_bytes = 8 + sample_width(spec) * (2 if spec.holds_counts else 4)
    backlog = 0 if sensor.type == "camera" else min(wanted, _MOST_BACKLOG_BYTES // entry_bytes)
    return Timing(
        period_us,
        pause_us=max(_SECOND_US, 3 * period_us),
        backlog=max(backlog, _LEAST_BACKLOG),
        empty_line_gap=1 if spec.landmarks else spec.vote.release * spec.window.step,
    )


def imu(spec: Spec, sensor: Sensor) -> Imu | None:
    if not (part := MOTION_SENSORS.get(sensor.type)):
        return None
    sampling = part.sampling(sensor.rate_hz)
    period_us = round(_SECOND_US / sampling.native_hz)
    narrow_enough = (hz for hz in MPU6050_FILTERS_HZ if hz <= sensor.rate_hz / 2)
    filter_hz = max(narrow_enough, default=min(MPU6050_FILTERS_HZ))
    return Imu(
        part,
        sampling,
        period_us,
        settling_ms=_SETTLING_MS + 2 * period_us // 1000,
        filter_hz=filter_hz,
        filter_code=MPU6050_FILTERS_HZ[filter_hz],
        sda=wiring.i2c_pin(spec, "sda"),
        scl=wiring.i2c_pin(spec, "scl"),
        sources=[_source(sensor, channel) for channel in sensor.channels],
    )


def json_size(spec: Spec) -> int:
    return _JSON_BYTES + max(len(json_text(label).encode()) for label in spec.labels)


def _source(sensor: Sensor, channel: str) -> tuple[str, int, bool]:
    kind, _, wanted = channel.partition("_")
    axis = sensor.axes["xyz".index(wanted)]
    return kind, "xyz".index(axis[-1]), axis.startswith("-")

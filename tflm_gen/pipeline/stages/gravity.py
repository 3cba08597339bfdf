"""Takes gravity out of the acceleration, by the tilt that both sensors give."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from tflm_gen.errors import Problem
from tflm_gen.frontend.section import ONE_OR_MORE, Positive, Section
from tflm_gen.ir.graph import Array
from tflm_gen.pipeline.constants import Constant, Row
from tflm_gen.pipeline.part import listed, repeated, unknown
from tflm_gen.pipeline.sensors.source import AXES
from tflm_gen.pipeline.signal import FULL_SCALE_COUNTS, Signal
from tflm_gen.pipeline.stage import Stage
from tflm_gen.pipeline.stages.tilt import TURN, arctangent_table, direction_table, follow_tilt

_KEY = "remove_gravity"
_FRACTION_BITS = 12
_LEAST_GAIN, _LEAST_KALMAN_GAIN = 0.0001, 0.002


class Kalman(Section):
    process_noise: Positive
    """Q, which each sample adds to the variance P."""
    measurement_noise: Positive
    """R. The gain is K = P / (P + R), after which P is multiplied by 1 - K."""
    initial_variance: float = Field(ge=0, le=1e30)
    """P at a start."""

    @property
    def last_gain(self) -> float:
        """The gain that the filter settles at."""
        return 2 / (1 + math.sqrt(1 + 4 * self.measurement_noise / self.process_noise))

    def gains(self) -> Iterator[float]:
        """The filter's gains, from the first sample until they have settled."""
        variance = self.initial_variance
        while True:
            variance += self.process_noise
            gain = variance / (variance + self.measurement_noise)
            if abs(gain - self.last_gain) < 1e-5 * self.last_gain:
                break
            yield gain
            variance = gain * self.measurement_noise
        yield self.last_gain


class GravitySettings(Section):
    frame: Literal["body", "world"]
    """Whether the acceleration stays on the sensor's axes, or is turned so that z points up."""
    gain: float | None = Field(default=None, ge=_LEAST_GAIN, le=1)
    """How far each sample pulls the tilt toward the accelerometer's: 0.02 where firmware has 0.98
    and 0.02."""
    kalman: Kalman | None = None
    """In place of `gain`, that of a Kalman filter on each angle."""
    wrap: bool = True
    """Whether angles go the short way round. Without it, the tilt swings where roll passes 180
    degrees, as in firmware that never wraps them."""
    keep: Annotated[tuple[str, ...], ONE_OR_MORE] = ()
    """The channels that go on to the model, in its order. By default, all."""


class GravityKeys(Section):
    remove_gravity: GravitySettings | None = None
    """Follow the tilt with the gyroscope, and take gravity out of the `accel_` channels."""


class Gravity(Stage):
    name = "gravity"
    keys: GravityKeys
    order = 20
    sources = ("tg_roots.h", "tg_angle.h", "tg_gravity.c")

    @property
    def settings(self) -> GravitySettings:
        assert self.keys.remove_gravity
        return self.keys.remove_gravity

    @property
    def axes(self) -> list[int]:
        return [self.source.names.index(name) for name in AXES]

    @property
    def kept(self) -> list[int]:
        return [self.source.names.index(name) for name in self.settings.keep or self.source.names]

    @cached_property
    def gains(self) -> list[int]:
        """For each sample from a start, times 2^30. The last stays."""
        kalman = self.settings.kalman
        gains = kalman.gains() if kalman else [self.settings.gain or 0]
        return [round(gain * 2**30) for gain in gains]

    @property
    def one_g(self) -> int:
        """1 g in counts, with their fraction."""
        assert self.spec.sensor and self.spec.sensor.accel
        return round((FULL_SCALE_COUNTS << _FRACTION_BITS) / self.spec.sensor.accel.range_g)

    @property
    def turn_per_count(self) -> int:
        """The angle from one sample to the next at a rate of one count, times 2^16."""
        assert self.spec.sensor and self.spec.sensor.gyro
        turns = self.spec.sensor.gyro.full_scale / 360 / self.spec.sensor.rate_hz
        return self.handedness * round(turns * (TURN << 16) / FULL_SCALE_COUNTS)

    @property
    def handedness(self) -> int:
        """-1 if `sensor.axes` is a mirror image, in which each rate turns the other way."""
        assert self.spec.sensor
        axes = self.spec.sensor.axes
        is_swapped = "".join(axis[-1] for axis in axes) not in "xyzxy"
        return -1 if (is_swapped + "".join(axes).count("-")) % 2 else 1

    @cached_property
    def output(self) -> Signal:
        kept = (self.source.columns[index] for index in self.kept)
        columns = (replace(each, unit=each.unit * (1 + (each.name in AXES[:3]))) for each in kept)
        return replace(self.source, columns=tuple(columns))

    def apply(self, values: Array) -> Array:
        rows = values.copy()
        for stream in rows if rows.size else ():
            accel, gyro = np.split(stream[:, self.axes].T.astype(np.int64), 2)
            turns = gyro * self.turn_per_count >> 16
            tilt = follow_tilt(accel, turns, self.gains, self.settings.wrap)
            motion = np.array(self._without_gravity(accel << _FRACTION_BITS, tilt))
            counts = (motion + (1 << _FRACTION_BITS)) >> (_FRACTION_BITS + 1)
            stream[:, self.axes[:3]] = counts.clip(-32767, 32767).T
        return rows[..., self.kept]

    def _without_gravity(self, accel: Array, tilt: Array) -> tuple[Array, Array, Array]:
        (x, y, z), (cos_roll, sin_roll, cos_pitch, sin_pitch), g = accel, tilt, self.one_g
        if self.settings.frame == "body":
            across = g * cos_pitch >> 30
            down = -(g * sin_pitch >> 30), across * sin_roll >> 30, across * cos_roll >> 30
            return x - down[0], y - down[1], z - down[2]
        y, z = (
            (y * cos_roll >> 30) - (z * sin_roll >> 30),
            (y * sin_roll >> 30) + (z * cos_roll >> 30),
        )
        up = (z * cos_pitch >> 30) - (x * sin_pitch >> 30)
        return (x * cos_pitch >> 30) + (z * sin_pitch >> 30), y, up - g

    def instructions(self) -> float:
        return 440 + 3 * self.output.size

    def ram_bytes(self) -> int:
        return 32

    def switches(self) -> Mapping[str, object]:
        return {"world_frame": self.settings.frame == "world"}

    def constants(self) -> Iterator[Constant]:
        names = self.source.names
        yield Constant("GRAVITY_AXES", self.axes, "accel_x to gyro_z in a sample")
        yield Constant("GRAVITY_KEPT", [Row(index, names[index]) for index in self.kept])
        yield Constant("GRAVITY_ONE_G", self.one_g, "counts, times 2^12")
        yield Constant("GRAVITY_TURN_PER_COUNT", self.turn_per_count, "for each sample, times 2^16")
        yield Constant("GRAVITY_WRAPS", self.settings.wrap, "angles go the short way round")
        about = "the accelerometer's share for each sample from a start, times 2^30; the last stays"
        yield Constant("GRAVITY_GAINS", np.array(self.gains), about, "tables")
        about = "cosine and sine at equal steps round a circle, times 2^30"
        yield Constant("DIRECTIONS", list(map(Row, direction_table())), about, "tables")
        about = "the angles of the slopes 0, 1/128, 2/128 and so on"
        yield Constant("ARCTANGENTS", arctangent_table(), about, "tables")

    def problems(self) -> Iterator[Problem]:
        settings, names = self.settings, self.source.names
        yield from list(self.counts_problems(_KEY)) or self._sensor_problems()
        yield from unknown(listed((_KEY, "keep"), settings.keep), names, "channel")
        yield from repeated(settings.keep, (_KEY, "keep"), "channel")
        if bool(settings.gain) == bool(settings.kalman):
            cure = "give one of them as in training, such as `gain: 0.02`"
            yield Problem("the filter takes either `gain` or `kalman`", cure, (_KEY,))
        elif settings.kalman and settings.kalman.last_gain < _LEAST_KALMAN_GAIN:
            cause = f"this gain falls to {settings.kalman.last_gain:.2g}, which takes too long"
            cure = "raise `process_noise`, or use a fixed `gain`"
            yield Problem(cause, cure, (_KEY, "kalman"))

    def _sensor_problems(self) -> Iterator[Problem]:
        sensor = self.spec.sensor
        assert sensor
        if missing := [name for name in AXES if name not in self.source.names]:
            cure = f"add {', '.join(missing)} to `sensor.channels`, and list the model's in `keep`"
            yield Problem("following the tilt takes all six axes", cure, (_KEY,))
        if sensor.accel and not sensor.accel.gravity:
            cause = "`sensor.accel.gravity` says that gravity has been removed already"
            yield Problem(cause, f"remove that, or `{_KEY}`", (_KEY,))
        if sensor.accel and sensor.accel.range_g < 1:
            cause = "gravity lies outside this range"
            yield Problem(cause, "use 1 g or more", ("sensor", "accel", "range_g"))
        if sensor.gyro and sensor.gyro.full_scale > 360 * sensor.rate_hz:
            cause = "at this rate, the sensor could turn more than once between two samples"
            yield Problem(cause, "raise `sensor.rate_hz`, or lower the gyroscope's range", (_KEY,))

"""The `sensor` section, and the interface of a sensor."""

import math
from collections.abc import Iterator, Mapping
from typing import ClassVar, Literal

from pydantic import Field, PrivateAttr

from tflm_gen.errors import Problem
from tflm_gen.frontend.section import Axes, Positive, Section
from tflm_gen.pipeline.constants import Code, Constant, CType, Row
from tflm_gen.pipeline.device import Device
from tflm_gen.pipeline.part import repeated
from tflm_gen.pipeline.signal import FULL_SCALE_COUNTS, Column, Signal
from tflm_gen.pipeline.spec import Spec

AXES = tuple(f"{kind}_{axis}" for kind in ("accel", "gyro") for axis in "xyz")
_UNITS = {"g": 1.0, "mg": 1000.0, "m/s2": 9.80665}
_UNITS |= {"dps": 1.0, "mdps": 1000.0, "rad/s": math.pi / 180, "rpm": 1 / 6}
SECOND_US = 1_000_000
_MOST_BACKLOG_BYTES = 16 * 1024
_LEAST_BACKLOG = 4


def unit_size(unit: str, full_scale: float) -> float:
    """The size of one g, or of one degree a second, in a unit. Counts depend on the full scale,
    which is given in those."""
    return FULL_SCALE_COUNTS / full_scale if unit == "counts" else _UNITS[unit]


class Accelerometer(Section):
    range_g: Positive
    """Full scale, in g. Use the range that the training data was recorded with."""
    unit: Literal["g", "mg", "m/s2", "counts"]
    """The unit that the model was trained on."""
    gravity: bool = True
    """Whether the samples include gravity. A `serial` or `custom` source may have removed it."""

    @property
    def full_scale(self) -> float:
        """The range, in g."""
        return self.range_g

    @property
    def one_g(self) -> float:
        return unit_size(self.unit, self.range_g)


class Gyroscope(Section):
    range_dps: Positive
    """Full scale, in degrees a second. Use the range that the training data was recorded with."""
    unit: Literal["dps", "rad/s", "counts"]
    """The unit that the model was trained on."""

    _overrange: float = PrivateAttr(default=1)

    def fit_to(self, source: "type[Source]") -> None:
        self._overrange = source.gyro_overrange

    @property
    def full_scale(self) -> float:
        """What 32768 counts are in degrees a second, which on some sensors is past the range."""
        return self.range_dps * self._overrange


class Sensor(Section):
    type: str
    rate_hz: float = Field(gt=0, le=100_000)
    """Samples a second, as the model saw them in training."""
    channels: tuple[str, ...] = Field(default=(), max_length=4096)
    """The values of one sample, in the model's order: `accel_x` to `gyro_z` or, for `serial` and
    `custom`, names of your own. Leave it out for a camera or landmarks."""
    accel: Accelerometer | None = None
    """Required when an `accel_` channel is used."""
    gyro: Gyroscope | None = None
    """Required when a `gyro_` channel is used."""
    range: Positive | None = None
    """Full scale of the channels with names of your own. With it they are held as 16-bit counts,
    which `features` need; without it, as floats."""
    axes: Axes = ("x", "y", "z")
    """The sensor's axes that serve as the model's x, y and z, such as [y, -x, z], when it is
    mounted otherwise than in training."""

    def own_axis(self, channel: str) -> tuple[str, str]:
        """The sign, "-" or "", and the sensor's own channel that give one of the model's."""
        if channel not in AXES:
            return "", channel
        axis = self.axes["xyz".index(channel[-1])]
        return axis[:-1], channel[:-1] + axis[-1]

    def section_of(self, channel: str) -> Accelerometer | Gyroscope | None:
        return {"accel_": self.accel, "gyro_": self.gyro}.get("".join(channel.partition("_")[:2]))

    def full_scale(self, channel: str) -> float | None:
        """A channel's full scale in the spec's unit, or None if it has no range."""
        if not (section := self.section_of(channel)):
            return self.range
        return section.full_scale * unit_size(section.unit, section.full_scale)


class Source(Device):
    """A sensor: a value of `sensor.type`. The manual has an example with its C."""

    common_keys: ClassVar[tuple[str, ...]] = ()
    """Which of `axes` and `range` it takes."""
    stack_bytes: ClassVar[dict[str, int]] = {"sampling": 4096}
    is_driven = True
    """False if something else pushes its samples."""
    can_collect = True
    console_bytes = 256
    gyro_overrange: ClassVar[float] = 1
    """Its gyroscope's full scale over the range that names it."""

    def __init__(self, spec: Spec, sample: Signal | None) -> None:
        """`sample` is given if a stage settles what a sample is."""
        super().__init__(spec, spec.sensor)
        assert spec.sensor
        self.sensor, self.sample = spec.sensor, sample or self._channels(spec.sensor)

    @property
    def wokwi_part(self) -> str:
        """Its name in the Wokwi simulator, if that can run the project."""
        return ""

    @property
    def sleep_obstacle(self) -> str:
        """Why the chip cannot sleep between its samples, if it cannot."""
        return ""

    def _channels(self, sensor: Sensor) -> Signal:
        full_scales = [sensor.full_scale(name) or 0 for name in sensor.channels]
        if not (full_scales and all(full_scales)):
            return Signal(tuple(map(Column, sensor.channels)))
        units = [full_scale / FULL_SCALE_COUNTS for full_scale in full_scales]
        columns = map(Column, sensor.channels, units, [FULL_SCALE_COUNTS] * len(units))
        return Signal(tuple(columns), "int16")

    def sample_problems(self) -> Iterator[Problem]:
        """The problems that leave the meaning of a sample undefined."""
        key = ("sensor", "channels")
        yield from repeated(self.sensor.channels, key, "channel")
        if not self.sample.columns:
            cure = (
                "list a sample's values in the model's order, such as [accel_x, accel_y, accel_z]"
            )
            yield Problem("the sensor has no channels", cure, key)

    def problems(self) -> Iterator[Problem]:
        examples = {"accel": "{range_g: 4, unit: g}", "gyro": "{range_dps: 2000, unit: dps}"}
        for kind, example in examples.items():
            is_used = any(name in AXES and name.startswith(kind) for name in self.sensor.channels)
            if is_used and not getattr(self.sensor, kind):
                cause = f"the {kind} channels have no range and unit, and a guess could be wrong"
                cure = f"add those of the training data, such as `{kind}: {example}`"
                yield Problem(cause, cure, ("sensor", kind))

    def switches(self) -> Mapping[str, object]:
        return {"counts": self.sample.is_counts, "driven": self.is_driven, "imu": False}

    def constants(self) -> Iterator[Constant]:
        yield from self.sample_constants()
        period_us = round(min(SECOND_US / self.sensor.rate_hz, 86_400 * SECOND_US))
        yield Constant("RATE_HZ", self.sensor.rate_hz, is_public=True)
        yield Constant("SAMPLE_PERIOD_US", Code(f"INT64_C({period_us})"))
        pause = Code(f"INT64_C({max(SECOND_US, 3 * period_us)})")
        yield Constant("PAUSE_US", pause, "no window spans a longer silence")
        yield Constant("POLL_MS", 10)
        yield Constant("BACKLOG", self.backlog(), "samples that may wait for recognition")
        yield Constant("CONSOLE_BUFFER", self.console_bytes, "bytes of input")

    def sample_constants(self) -> Iterator[Constant]:
        sample = self.sample
        unit = "the sensor's counts" if sample.is_counts else "the units of training"
        about = sample.about or f"{', '.join(sample.names)}, in {unit}"
        yield Constant("sample_t", CType(sample.dtype), f"A sample is {about}.", is_public=True)
        yield Constant("SAMPLE_SIZE", sample.size, "values", is_public=True)
        rows = [Row(c.unit, f"{c.name}, up to {c.unit * c.full_scale:g}") for c in sample.columns]
        yield Constant("UNITS_PER_COUNT", rows if sample.is_counts else [])

    def backlog(self) -> int:
        """How many samples the queue holds: a window or a second, within a limit on its bytes."""
        wanted = max(self.spec.window.size, math.ceil(self.sensor.rate_hz))
        return max(min(wanted, _MOST_BACKLOG_BYTES // (8 + self.sample.nbytes)), _LEAST_BACKLOG)

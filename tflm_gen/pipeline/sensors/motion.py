"""What the motion sensors on I2C share. Each adds a table of settings, and a driver."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Annotated, ClassVar, Literal, NamedTuple

from pydantic import BeforeValidator

from tflm_gen.errors import Problem, suggest
from tflm_gen.frontend.section import Pin, Positive, Section
from tflm_gen.pipeline.constants import Code, Constant, Row
from tflm_gen.pipeline.device import AtReset, Connection
from tflm_gen.pipeline.sensors.source import AXES, SECOND_US, Source

_LOWEST_RATE_HZ = 1
_SETTLING_READINGS = 3
_ACCEL_START_MS = 5
_NARROWEST_FILTER_HZ = 1
"""The firmware waits for the filter to settle, and a narrower one would take seconds."""
_CLOCK_ADDRESS = 0x68
# The resampler sums 16-bit counts, with weights that add up to this at most, in 32 bits.
_LARGEST_WEIGHT = 32767


def _address(text: object) -> int:
    with suppress(ValueError):
        return int(str(text), 0)
    raise ValueError("write it like 0x68, or leave it out to try each that the sensor may have")


def _bandwidth(text: object) -> float | str:
    if str(text).lower() in ("off", "false"):  # Some YAML writers turn the one into the other.
        return "off"
    with suppress(ValueError):
        if 0 < (hz := float(str(text))) < 1e6:
            return hz
    raise ValueError("write a bandwidth in Hz, such as 21, or `off`")


class I2cKeys(Section):
    sda: Pin | None = None
    """The GPIO of the I2C data line, unless the board sets it."""
    scl: Pin | None = None
    """The GPIO of the I2C clock line, unless the board sets it."""
    address: Annotated[int, BeforeValidator(_address)] | None = None
    """The I2C address, such as 0x68. By default each that the sensor may have is tried."""
    low_pass_hz: Annotated[Positive | Literal["off"], BeforeValidator(_bandwidth)] | None = None
    """The bandwidth of the sensor's own low-pass filter, or `off`, as in training. With it, samples
    are single readings and never means. By default the filter suits the rate."""


@dataclass(frozen=True)
class LowPass:
    """A setting of the sensor's filter."""

    code: int
    figures_hz: tuple[float, ...] = ()
    """Its bandwidth, as datasheets and libraries variously give it."""
    share: float = 0
    """Or its bandwidth over the sensor's rate."""
    is_off: bool = False

    @property
    def names(self) -> list[str]:
        return ["off"] * self.is_off + [f"{hz:.3g}" for hz in self.figures_hz]


OFF = LowPass(0, is_off=True)


@dataclass(frozen=True)
class Sampling:
    """How a sensor is set to give a rate."""

    code: int
    """For its rate register."""
    native_hz: Fraction
    ratio: Fraction
    """Samples wanted for each one measured: 1, or else they are resampled."""


class SensorCurrent(NamedTuple):
    """Typical figures of a datasheet, in mA. For a mode that it leaves out, the next higher one."""

    accel: float
    gyro: float
    both: float
    watching: float
    """The accelerometer alone, in the low-power mode of wake on motion."""


class MotionSensor(Source):
    """A motion sensor on I2C. Its driver defines the functions of tg_imu.h."""

    keys: I2cKeys
    common_keys = ("axes",)

    description: ClassVar[str]
    driver: ClassVar[tuple[str, ...]] = ()
    """Its templates, unless they are `tg_<name>.c`."""
    addresses: ClassVar[range]
    id_register: ClassVar[int]
    id_value: ClassVar[int]
    dump_holds_id: ClassVar[bool] = False
    """Whether a burst read from register 0 reaches `id_register`. Most stop at the FIFO's."""
    rates_hz: ClassVar[Mapping[Fraction, int]]
    """Each with its register code, as are the ranges."""
    accel_ranges_g: ClassVar[Mapping[float, int]]
    gyro_ranges_dps: ClassVar[Mapping[float, int]]
    low_passes: ClassVar[tuple[LowPass, ...]] = (OFF,)
    """From the widest to the narrowest."""
    needs_low_pass: ClassVar[bool] = False
    """Whether its bandwidth stays wide at a low rate, unless a filter is chosen."""
    start_ms: ClassVar[int] = 100
    """From power on to its first sound reading."""
    discarded_readings: ClassVar[int] = 0
    """After each flush."""
    fifo_readings: ClassVar[tuple[int, int]] = (0, 0)
    """How many its FIFO can be left with, of one part and of both. 0 if its driver lacks the
    functions for light sleep."""
    bus_bytes: ClassVar[tuple[float, float]] = (0, 0)
    """The traffic for one reading of a batch, of one part and of both."""
    gyro_start_ms: ClassVar[int] = 100
    current: ClassVar[SensorCurrent | None] = None

    @property
    def sources(self) -> tuple[str, ...]:
        driver = self.driver or super().sources
        return *driver, "tg_imu.h", "tg_imu.c", "idf/tg_i2c.c", "idf/tg_i2c.Kconfig"

    def uses(self, kind: str) -> bool:
        """Whether a channel is of the "accel" or the "gyro"."""
        return any(channel.startswith(f"{kind}_") for channel in self.sensor.channels)

    @property
    def uses_both(self) -> bool:
        return self.uses("accel") and self.uses("gyro")

    @property
    def sleep_obstacle(self) -> str:
        return (
            ""
            if all(self.fifo_readings)
            else f"the {self.name}'s driver does not support light sleep"
        )

    @property
    def keeps_start(self) -> bool:
        """Whether it goes on measuring while it watches for motion."""
        return not self.uses("gyro")

    @property
    def _filter_ms(self) -> int:
        """The time that its filters take to settle."""
        native_hz = float(self.sampling.native_hz)
        return math.ceil(
            1000 / min([native_hz / _SETTLING_READINGS, *self.low_pass.figures_hz[:1]])
        )

    @property
    def waking_ms(self) -> int:
        """The time from the end of a rest in which it did not measure to a sound reading."""
        return (self.gyro_start_ms if self.uses("gyro") else _ACCEL_START_MS) + self._filter_ms

    def reading_seconds(self, batch: int) -> float:
        """How long a batch of readings takes to read, at the bus's default clock."""
        return batch * self.bus_bytes[self.uses_both] * 9 / 400_000

    def native_rates(self) -> Mapping[Fraction, int]:
        """The rates that it has under the spec's other settings, with their codes."""
        return self.rates_hz

    @cached_property
    def sampling(self) -> Sampling:
        """The sensor's setting for the spec's rate, or for a higher one that is resampled."""
        wanted, codes = Fraction(self.sensor.rate_hz), self.native_rates()
        exact = (rate for rate in codes if abs(rate - wanted) < wanted / 10_000)
        if native := next(exact, None):
            return Sampling(codes[native], native, Fraction(1))
        # A mean covers its sample's time exactly, but a single reading can be a period late.
        least = wanted * (4 if self.keys.low_pass_hz else 2)
        fast = sorted(rate for rate in codes if rate >= least) or [max(codes)]
        multiples = (rate for rate in fast if rate < 2 * fast[0] and rate % wanted == 0)
        native = next(multiples, fast[0]) if self.keys.low_pass_hz else fast[0]
        ratio = (wanted / native).limit_denominator(_LARGEST_WEIGHT)
        return Sampling(codes[native], native, ratio)

    def low_passes_at(self, native_hz: Fraction) -> Sequence[LowPass]:
        """The filters that it offers at one of its own rates, each with its bandwidth."""
        return [
            replace(each, figures_hz=(each.share * native_hz,)) if each.share else each
            for each in self.low_passes
            if not 0 < each.share * native_hz < _NARROWEST_FILTER_HZ
        ]

    @cached_property
    def _low_passes(self) -> Sequence[LowPass]:
        return self.low_passes_at(self.sampling.native_hz)

    def choose_low_pass(self, offered: Sequence[LowPass]) -> LowPass | None:
        """The one that `low_pass_hz` names, to within a rounding."""
        wanted = self.keys.low_pass_hz
        if wanted == "off":
            return next((each for each in offered if each.is_off), None)
        figures = ((hz, each) for each in offered for hz in each.figures_hz)
        return next((each for hz, each in figures if abs(hz - (wanted or 0)) < hz / 100), None)

    @property
    def low_pass(self) -> LowPass:
        """The spec's filter, or else the widest that keeps aliases out."""
        offered = self._low_passes
        if chosen := self.choose_low_pass(offered):
            return chosen
        if not self.needs_low_pass:
            return offered[0]
        filters = (each for each in offered if not each.is_off)
        narrow = (each for each in filters if each.figures_hz[0] <= self.sensor.rate_hz / 2)
        return next(narrow, offered[-1])

    def pin(self, line: str) -> int | None:
        """The GPIO of "sda" or "scl", from the spec or else from its board."""
        pins = (getattr(source, line, None) for source in (self.keys, self.spec.preset))
        return next((pin for pin in pins if pin is not None), None)

    def connections(self) -> Iterator[Connection]:
        for line in ("sda", "scl"):
            if (pin := self.pin(line)) is not None:
                key = ("board",) if getattr(self.keys, line) is None else ("sensor", line)
                yield Connection(f"{self.name} {line}".upper(), pin, key, at_reset=AtReset.PULL_UP)

    def _ranges(self) -> Iterator[tuple[str, str, float, Mapping[float, int]]]:
        """For each part that the spec describes: its name, unit, range, and the ranges it has."""
        if self.sensor.accel:
            yield "accel", "g", self.sensor.accel.range_g, self.accel_ranges_g
        if self.sensor.gyro:
            yield "gyro", "dps", self.sensor.gyro.range_dps, self.gyro_ranges_dps

    def problems(self) -> Iterator[Problem]:
        yield from super().problems()
        sensor, highest = self.sensor, float(max(self.native_rates()))
        for index, name in enumerate(sensor.channels):
            if name not in AXES:
                cure = "put the sign in `sensor.axes`" if name[1:] in AXES else suggest(name, AXES)
                cause = f"the {self.name} has no channel {name!r}"
                yield Problem(cause, cure, ("sensor", "channels", index))
        if not _LOWEST_RATE_HZ <= sensor.rate_hz <= highest:
            cause = f"the {self.name} cannot give {sensor.rate_hz:g} samples a second"
            yield Problem(cause, f"use {_LOWEST_RATE_HZ} to {highest:g}", ("sensor", "rate_hz"))
        elif self.keys.low_pass_hz and not self.choose_low_pass(self._low_passes):
            cause = f"at this rate the {self.name} has no filter of {self.keys.low_pass_hz:g} Hz"
            cure = f"use one of: {', '.join(' or '.join(each.names) for each in self._low_passes)}"
            yield Problem(cause, cure, ("sensor", "low_pass_hz"))
        for kind, unit, found, ranges in self._ranges():
            if found not in ranges:
                cause = f"the {self.name} has no range of {found:g} {unit}"
                cure = f"use one of: {', '.join(map(str, ranges))}"
                yield Problem(cause, cure, ("sensor", kind, f"range_{unit}"))
        for line in (line for line in ("sda", "scl") if self.pin(line) is None):
            cure = f"add `{line}:` with its GPIO number under `sensor`, or name a `board` with one"
            yield Problem(f"the sensor's {line.upper()} pin is not known", cure, ("sensor", line))
        if self.keys.address not in (None, *self.addresses):
            cure = f"write {self._addresses}, or leave it out to try both"
            yield Problem(f"the {self.name} has no such address", cure, ("sensor", "address"))
        if sensor.accel and not sensor.accel.gravity:
            cause, key = (
                f"the {self.name}'s samples include gravity",
                ("sensor", "accel", "gravity"),
            )
            yield Problem(cause, "remove this key, and train on such samples", key)

    @property
    def _addresses(self) -> str:
        return " or ".join(f"0x{address:02X}" for address in self.addresses)

    def switches(self) -> Mapping[str, object]:
        own = {"accel": self.uses("accel"), "gyro": self.uses("gyro"), "imu": True}
        own["clock_address"] = _CLOCK_ADDRESS in self.addresses
        own["averaging"] = not self.keys.low_pass_hz
        return {**super().switches(), **own, "resampling": self.sampling.ratio != 1}

    def constants(self) -> Iterator[Constant]:
        yield from super().constants()
        sampling, low_pass = self.sampling, self.low_pass
        sda, scl = map(self.pin, ("sda", "scl"))
        period_us, native = round(SECOND_US / sampling.native_hz), float(sampling.native_hz)
        yield Constant("SENSOR_NAME", self.name.upper())
        yield Constant("SENSOR_WIRING", f"SDA on GPIO {sda}, SCL on GPIO {scl} and the pull-ups")
        yield Constant("SENSOR_ADDRESSES", self._addresses.replace(" or ", " or at "))
        yield Constant("SDA_PIN", sda)
        yield Constant("SCL_PIN", scl)
        for name, value in (
            ("FIRST_ADDRESS", self.keys.address or self.addresses[0]),
            ("LAST_ADDRESS", self.keys.address or self.addresses[-1]),
            ("DRIVER_ID_REGISTER", self.id_register),
            ("DRIVER_ID", self.id_value),
        ):
            yield Constant(name, Code(f"0x{value:02X}"))
        yield Constant(
            "DUMP_HOLDS_ID", self.dump_holds_id, "whether a read from register 0 reaches it"
        )
        yield Constant("RATE_CODE", sampling.code, f"{native:g} Hz")
        for kind, unit, found, ranges in self._ranges():
            yield Constant(f"{kind.upper()}_RANGE_CODE", ranges[found], f"{found:g} {unit}")
        yield Constant("READING_PERIOD_US", period_us)
        discarded_us = self.discarded_readings * period_us
        yield Constant("DISCARDED_US", discarded_us, "of readings after each flush")
        about = f"low pass at {low_pass.names[0]} Hz" if not low_pass.is_off else "low pass off"
        yield Constant("FILTER_CODE", low_pass.code, about)
        settling_ms = self.start_ms + self._filter_ms
        yield Constant("SETTLING_MS", settling_ms, "earlier readings are not to be trusted")
        yield Constant("READING_TICKS", sampling.ratio.numerator, f"at {native:g} Hz")
        yield Constant("SAMPLE_TICKS", sampling.ratio.denominator, f"at {self.sensor.rate_hz:g} Hz")
        axes = [Row(self._reading(name), name) for name in self.sensor.channels]
        yield Constant("SAMPLE_OF(reading)", axes, "from the sensor's own axes")

    def _reading(self, channel: str) -> Code:
        sign, own = self.sensor.own_axis(channel)
        value = f"(reading)->{own[:-2]}[{'xyz'.index(own[-1])}]"
        return Code(f"tg_clip(-{value})" if sign else value)

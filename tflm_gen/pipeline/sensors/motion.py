"""What the motion sensors on I2C share. Each adds a table of settings, and a driver."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Annotated, ClassVar

from pydantic import BeforeValidator

from tflm_gen.errors import Problem, suggest
from tflm_gen.frontend.section import Pin, Section
from tflm_gen.pipeline.constants import Code, Constant, Row
from tflm_gen.pipeline.device import AtReset, Connection
from tflm_gen.pipeline.sensors.source import AXES, SECOND_US, Source

_LOWEST_RATE_HZ = 1
_SETTLING_MS = 100
# The resampler sums 16-bit counts, with weights that add up to this at most, in 32 bits.
_LARGEST_WEIGHT = 32767


def _address(text: object) -> int:
    with suppress(ValueError):
        return int(str(text), 0)
    raise ValueError("write it like 0x68, or leave it out to try each that the sensor may have")


class I2cKeys(Section):
    sda: Pin | None = None
    """The GPIO of the I2C data line, unless the board sets it."""
    scl: Pin | None = None
    """The GPIO of the I2C clock line, unless the board sets it."""
    address: Annotated[int, BeforeValidator(_address)] | None = None
    """The I2C address, such as 0x68. By default each that the sensor may have is tried."""


@dataclass(frozen=True)
class Sampling:
    """How a sensor is set to give a rate."""

    code: int
    """For its rate register."""
    native_hz: Fraction
    ratio: Fraction
    """Samples wanted for each one measured: 1, or else they are resampled."""


class MotionSensor(Source):
    """A motion sensor on I2C. Its driver, `tg_<name>.c`, defines the functions of tg_imu.h."""

    keys: I2cKeys
    common_keys = ("axes",)

    description: ClassVar[str]
    addresses: ClassVar[range]
    id_register: ClassVar[int]
    id_value: ClassVar[int]
    dump_holds_id: ClassVar[bool] = True
    """Whether a burst read from register 0 reaches `id_register`."""
    rates_hz: ClassVar[Mapping[Fraction, int]]
    """Each with its register code, as are the ranges."""
    accel_ranges_g: ClassVar[Mapping[float, int]]
    gyro_ranges_dps: ClassVar[Mapping[float, int]]

    @property
    def sources(self) -> tuple[str, ...]:
        return *super().sources, "tg_imu.h", "tg_imu.c", "idf/tg_i2c.c", "idf/tg_i2c.Kconfig"

    @cached_property
    def sampling(self) -> Sampling:
        """The sensor's setting for the spec's rate. A rate that it lacks is averaged down from one
        at least twice as high."""
        wanted, rates = Fraction(self.sensor.rate_hz), sorted(self.rates_hz)
        exact = (rate for rate in rates if abs(rate - wanted) < wanted / 10_000)
        if native := next(exact, None):
            return Sampling(self.rates_hz[native], native, Fraction(1))
        native = next((rate for rate in rates if rate >= 2 * wanted), rates[-1])
        ratio = (wanted / native).limit_denominator(_LARGEST_WEIGHT)
        return Sampling(self.rates_hz[native], native, ratio)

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
        sensor, highest = self.sensor, max(self.rates_hz)
        for index, name in enumerate(sensor.channels):
            if name not in AXES:
                cure = "put the sign in `sensor.axes`" if name[1:] in AXES else suggest(name, AXES)
                cause = f"the {self.name} has no channel {name!r}"
                yield Problem(cause, cure, ("sensor", "channels", index))
        if not _LOWEST_RATE_HZ <= sensor.rate_hz <= highest:
            cause = f"the {self.name} cannot give {sensor.rate_hz:g} samples a second"
            yield Problem(cause, f"use {_LOWEST_RATE_HZ} to {highest}", ("sensor", "rate_hz"))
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
        parts = {channel.partition("_")[0] for channel in self.sensor.channels}
        own = {"accel": "accel" in parts, "gyro": "gyro" in parts, "imu": True}
        own["dump_holds_id"] = self.dump_holds_id
        return {**super().switches(), **own, "resampling": self.sampling.ratio != 1}

    def constants(self) -> Iterator[Constant]:
        yield from super().constants()
        sampling, (sda, scl) = self.sampling, map(self.pin, ("sda", "scl"))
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
        yield Constant("RATE_CODE", sampling.code, f"{native:g} Hz")
        for kind, unit, found, ranges in self._ranges():
            yield Constant(f"{kind.upper()}_RANGE_CODE", ranges[found], f"{found:g} {unit}")
        yield Constant("READING_PERIOD_US", period_us)
        settling_ms = _SETTLING_MS + 2 * period_us // 1000
        yield Constant("SETTLING_MS", settling_ms, "earlier readings are not to be trusted")
        yield Constant("READING_TICKS", sampling.ratio.numerator, f"at {native:g} Hz")
        yield Constant("SAMPLE_TICKS", sampling.ratio.denominator, f"at {self.sensor.rate_hz:g} Hz")
        axes = [Row(self._reading(name), name) for name in self.sensor.channels]
        yield Constant("SAMPLE_OF(reading)", axes, "from the sensor's own axes")

    def _reading(self, channel: str) -> Code:
        kind, _, wanted = channel.partition("_")
        axis = self.sensor.axes["xyz".index(wanted)]
        value = f"(reading)->{kind}[{'xyz'.index(axis[-1])}]"
        return Code(f"tg_clip(-{value})" if axis.startswith("-") else value)

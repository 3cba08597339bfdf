"""Converts a file's accelerations and angular rates to the spec's units, or refuses them."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tflm_gen.errors import InputError, bad_file
from tflm_gen.pipeline.schema import SOURCES
from tflm_gen.pipeline.sensors.source import AXES, Accelerometer, Gyroscope, unit_size
from tflm_gen.recordings.agreement import stuck_columns
from tflm_gen.recordings.contents import Contents, spec_key
from tflm_gen.recordings.expected import Expected, sensor_ranges
from tflm_gen.recordings.notes import Notes
from tflm_gen.recordings.spelling import GRAVITY_FREE, Name

_KNOWN = {"accel": ("g", "m/s2", "mg", "counts"), "gyro": ("dps", "rad/s", "mdps", "counts")}

_IN_MOTION = (0.6, 3.0)
"""The steady part of an acceleration, in g. A swung sensor feels more than gravity."""
_AT_REST = (0.9, 1.1)
"""Only this outweighs a unit that the file or the spec states."""
_MOST_STEADY_G = 6
_WEIGHTLESS_G, _LONGEST_FALL_S = 0.4, 4
_STRETCH_S = 2
_SURVEYED_STRETCHES = 50


@dataclass
class UnitConverter:
    expected: Expected
    notes: Notes
    _fastest_turn: float = 0
    """Among the angular rates that were taken to be in degrees a second."""

    def convert(self, path: Path, contents: Contents) -> None:
        channels = self.expected.channels
        for kind in _KNOWN:
            columns = [
                i for i, name in enumerate(channels) if name in AXES and name.startswith(kind)
            ]
            if columns and (section := self.expected.sensor.section_of(channels[columns[0]])):
                own = contents.declared.paths.get(kind, path)
                sensor = _Sensor(own, contents, self.expected, self.notes, kind, columns, section)
                is_known = sensor.convert()
                if section.unit == "dps" and not is_known:
                    peaks = (np.abs(contents.values[:, column]).max() for column in columns)
                    self._fastest_turn = max(self._fastest_turn, *map(float, peaks))

    def conclude(self, place: str) -> None:
        """Warns if a whole set turns so slowly that its degrees are probably radians."""
        gyro = self.expected.sensor.gyro
        if gyro and 0 < self._fastest_turn < math.radians(gyro.range_dps):
            cause = f"its angular rates state no unit, and never pass {self._fastest_turn:.3g} dps"
            cure = f"if they are radians, set {spec_key('gyro_unit', 'rad/s')}"
            self.notes.add(place, cause, cure)


@dataclass(frozen=True)
class _Sensor:
    """The columns of one sensor in one file."""

    path: Path
    contents: Contents
    expected: Expected
    notes: Notes
    kind: str
    columns: list[int]
    section: Accelerometer | Gyroscope

    @property
    def wanted(self) -> str:
        return self.section.unit

    @property
    def given(self) -> str | None:
        keys = self.expected.given
        return keys.accel_unit if self.kind == "accel" else keys.gyro_unit

    @property
    def names(self) -> list[Name]:
        names = self.contents.declared.channels
        return [names[column] for column in self.columns] if names else []

    def size(self, unit: str) -> float:
        """The size of one g, or of one degree a second, in this unit. Counts are those of the range
        that the file states, or else of the spec's."""
        key = {"accel": "accel_range_g", "gyro": "gyro_range_dps"}[self.kind]
        own = sensor_ranges(self.expected.sensor)[key]
        stated = self.contents.declared.ranges.get(key, 0)
        return unit_size(unit, self.section.full_scale * (stated / own if stated > 0 else 1))

    def refusal(self, cause: str, likely: str = "") -> InputError:
        key = spec_key(f"{self.kind}_unit", likely or self.wanted)
        cure = f"say which unit it holds, as in {key}, out of {', '.join(_KNOWN[self.kind])}"
        return bad_file(self.path, cause, cure)

    def convert(self) -> bool:
        """Converts the columns in place, and returns whether the file or the spec gave their
        unit."""
        stated, writer = self._stated(), self.contents.declared.writer
        if stated == "m/s2" and writer == "Edge Impulse":
            stated = self._forwarded()
        unit = stated or self.given or self.wanted
        if self.kind == "accel" and writer != "tflm-gen":
            unit = self._borne_out(stated)
        if (factor := unit_size(self.wanted, self.section.full_scale) / self.size(unit)) != 1:
            for column in self.columns:
                self.contents.values[:, column] *= np.float64(factor)
        if unit == stated != self.wanted:
            cause = f"its unit is {unit}, but the spec's is {self.wanted}"
            self.notes.add(self.path, cause, "the values are converted")
        if not (stated or self.given):
            self._check_size()
        return bool(stated or self.given)

    def _stated(self) -> str:
        """The unit in the headings. An unknown one is refused, unless the spec gives the unit."""
        units = {name.unit for name in self.names} - {"", "raw"}
        if unknown := units.difference(_KNOWN[self.kind], ["rpm"] * (self.kind == "gyro")):
            if self.given:
                return ""
            raise self.refusal(f"its {self.kind} columns are in an unknown unit, {min(unknown)!r}")
        if len(units) > 1:
            cause = f"its {self.kind} columns are in {' and '.join(sorted(units))}"
            raise bad_file(self.path, cause, "give all axes one unit")
        return next(iter(units), "")

    def _borne_out(self, stated: str) -> str:
        """The unit of the accelerations, if the size of gravity in them does not contradict it."""
        unit, sensor = stated or self.given or self.wanted, self.expected.sensor.type
        length = self._gravity()
        is_named_free = any(name.qualifiers & GRAVITY_FREE for name in self.names)
        if SOURCES[sensor].is_driven and not length and (is_named_free or self._floats(unit)):
            cause = f"gravity was taken out of it, but the {sensor} measures it"
            cure = "record the acceleration with gravity, which some apps call total"
            raise bad_file(self.path, cause, cure)
        if is_named_free:
            return unit
        measured = self._fitting(length, unit, _AT_REST if stated or self.given else _IN_MOTION)
        if measured and measured == self.given:
            return measured
        is_too_long = length > _MOST_STEADY_G * self.size(unit) and unit != self.given
        if measured not in ("", unit) or is_too_long:
            cause = f"{'its heading' if stated else 'the spec'} says {unit}, but gravity has "
            cause += f"the size that it has in {measured}" if measured else "another size here"
            raise self.refusal(cause, measured or "counts")
        return unit

    def _floats(self, unit: str) -> bool:
        """Whether it is weightless for most of a time that is too long for a fall."""
        values = self.contents.values
        if len(self.columns) < 3 or len(values) < _LONGEST_FALL_S * self.expected.sensor.rate_hz:
            return False
        some = values[:: 1 + len(values) // 100_000, self.columns] / self.size(unit)
        return bool(np.median(np.linalg.norm(some, axis=1)) < _WEIGHTLESS_G)

    def _forwarded(self) -> str:
        """The true unit in a file from Edge Impulse's data forwarder, which always writes m/s2."""
        measured = self._fitting(self._gravity(), self.wanted, _IN_MOTION)
        if measured == "m/s2":
            return measured
        if measured == self.wanted and not self.given:
            cause = f"its unit is given as m/s2, but by gravity its values are in {measured}"
            self.notes.add(self.path, cause, "they are used as they stand")
        elif not self.given and (measured or self.wanted != "m/s2"):
            cause = "it says m/s2, as Edge Impulse does of any unit, and gravity does not agree"
            raise self.refusal(cause, measured)
        return ""

    def _fitting(self, length: float, first: str, band: tuple[float, float]) -> str:
        """The unit in which gravity has this length. With fewer than three axes it may have any."""
        units = (first, *_KNOWN["accel"]) if len(self.columns) == 3 else ()
        return next((unit for unit in units if band[0] < length / self.size(unit) < band[1]), "")

    def _gravity(self) -> float:
        """The length of the steady part of the acceleration, or 0 if none stands out."""
        values, accel = self.contents.values, self.expected.sensor.accel
        if accel and not accel.gravity:
            return 0
        size = min(len(values), max(16, round(_STRETCH_S * self.expected.sensor.rate_hz)))
        starts = range(0, len(values) - size + 1, max(size, len(values) // _SURVEYED_STRETCHES))
        some = np.array([values[start : start + size, self.columns] for start in starts], float)
        moving = ~stuck_columns(some.reshape(-1, len(self.columns)))
        for axes in (some[..., moving], some):
            steady = float(np.median(np.linalg.norm(axes.mean(axis=1), axis=1)))
            # The mean of a few samples is never quite zero.
            if steady > np.median(np.linalg.norm(axes, axis=2)) * max(0.25, 3 / size**0.5):
                return steady
        return 0

    def _check_size(self) -> None:
        """Refuses values that are mostly far past the range, since they are in another unit."""
        full_scale = self.section.full_scale * unit_size(self.wanted, self.section.full_scale)
        some = self.contents.values[:: 1 + len(self.contents.values) // 100_000, self.columns]
        if np.mean(np.abs(some) > 2 * full_scale) > 0.1:
            cause = f"it states no unit, and its {self.kind} values are far past the spec's range"
            raise self.refusal(f"{cause} of {full_scale:g} {self.wanted}")

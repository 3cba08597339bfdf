"""Measures a sensor's offsets while the board rests at start-up, and subtracts them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from pydantic import Field

from tflm_gen.errors import Problem
from tflm_gen.frontend.section import Positive, Section, SignedAxis
from tflm_gen.ir.graph import Array
from tflm_gen.pipeline.constants import Constant, Row
from tflm_gen.pipeline.part import Part
from tflm_gen.pipeline.sensors.source import AXES, unit_size
from tflm_gen.pipeline.signal import FULL_SCALE_COUNTS, Signal
from tflm_gen.pipeline.spec import Spec

_ANY = 2 * FULL_SCALE_COUNTS


class CalibrationSettings(Section):
    samples: int = Field(ge=2, le=30_000)
    """How many samples at rest are averaged."""
    up: SignedAxis | None = None
    """The model's axis that points up meanwhile. Without it, only the gyroscope is calibrated."""
    still_g: Positive = 0.1
    """The board moves if an acceleration varies by more than this."""
    still_dps: Positive = 8
    """The board moves if an angular rate varies by more than this."""
    most_offset_g: Positive = 0.25
    """A larger offset means that the board lies another way, and is refused."""
    most_offset_dps: Positive = 25
    """A larger offset means that the board turns steadily, and is refused."""


class CalibrationKeys(Section):
    calibration: CalibrationSettings | None = None
    """Measure the sensor's offsets at start-up, and subtract them from every sample."""


class _Rule(NamedTuple):
    """For one channel, in counts."""

    most_spread: int = _ANY
    is_calibrated: bool = False
    at_rest: int = 0
    most_offset: int = _ANY


class Calibration(Part):
    """It comes before the pipeline, so that triggers and recordings have calibrated samples."""

    name = "calibration"

    def __init__(self, spec: Spec, sample: Signal) -> None:
        super().__init__(spec, spec)
        assert spec.calibration
        self.sample, self.settings = sample, spec.calibration

    def _rule(self, channel: str, unit: float) -> _Rule:
        assert self.spec.sensor
        section, given = self.spec.sensor.section_of(channel), self.settings
        if channel not in AXES or not section:
            return _Rule()
        one = unit_size(section.unit, section.full_scale) / unit

        def counts(amount: float) -> int:
            return min(round(amount * one), _ANY)

        if channel.startswith("gyro"):
            return _Rule(counts(given.still_dps), True, 0, counts(given.most_offset_dps))
        if not given.up:
            return _Rule(counts(given.still_g))
        gravity = (-1 if "-" in given.up else 1) * (channel[-1] == given.up[-1])
        return _Rule(counts(given.still_g), True, counts(gravity), counts(given.most_offset_g))

    @property
    def rules(self) -> list[_Rule]:
        return [self._rule(column.name, column.unit) for column in self.sample.columns]

    def measure(self, samples: Array) -> tuple[int, Array] | None:
        """How many samples calibration uses up, and the offsets that it finds. Each try takes
        `samples` of them, or ends at one that shows a movement."""
        spread, is_calibrated, at_rest, most = np.array(self.rules).T
        start, count = 0, self.settings.samples
        while len(tried := samples[start : start + count].astype(np.int32)):
            spreads = np.maximum.accumulate(tried) - np.minimum.accumulate(tried)
            moved = np.flatnonzero((spreads > spread).any(1))
            start += int(moved[0]) + 1 if moved.size else count
            total = tried.sum(0)
            mean = np.sign(total) * ((np.abs(total) + count // 2) // count)
            offsets = (mean - at_rest) * is_calibrated
            if len(tried) == count and not moved.size and (np.abs(offsets) <= most).all():
                return start, offsets
        return None

    def apply(self, samples: Array) -> Array:
        """The samples that follow the calibration, less their offsets. Both are in counts."""
        start, offsets = self.measure(samples) or (len(samples), np.zeros(1, int))
        moved = samples[start:] - offsets
        return np.asarray(moved.clip(-FULL_SCALE_COUNTS, FULL_SCALE_COUNTS - 1), samples.dtype)

    def ram_bytes(self) -> int:
        return 8 + 12 * self.sample.size

    def constants(self) -> Iterator[Constant]:
        yield Constant("CALIBRATION_SAMPLES", self.settings.samples, is_public=True)
        rows = [
            Row(list(rule), name) for rule, name in zip(self.rules, self.sample.names, strict=True)
        ]
        yield Constant("CALIBRATION_RULES", rows, f"{', '.join(_Rule._fields)}, in counts")

    def problems(self) -> Iterator[Problem]:
        assert self.spec.sensor
        accel, key = self.spec.sensor.accel, ("calibration",)
        if not self.sample.is_counts:
            cause = "calibration works on 16-bit counts, so every channel needs a range"
            yield Problem(cause, "give each its range, or remove `calibration`", key)
        elif not any(rule.is_calibrated for rule in self.rules):
            cure = "for accel_x to accel_z, add `up` with the axis that points up, such as z"
            yield Problem("no channel is a gyroscope's, so none would be calibrated", cure, key)
        elif self.settings.up and accel and not accel.gravity:
            yield Problem("these samples hold no gravity", "remove this key", (*key, "up"))

"""A sample's activity: the sum of its absolute values, which starts and ends takes."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tflm_gen.errors import Key, Problem
from tflm_gen.ir.graph import Array
from tflm_gen.pipeline.constants import Code, Constant, Row
from tflm_gen.pipeline.part import listed, unknown
from tflm_gen.pipeline.sensors.source import AXES, Sensor, Source, unit_size
from tflm_gen.pipeline.signal import Signal
from tflm_gen.pipeline.spec import Spec
from tflm_gen.pipeline.stages.scaling import fixed_normalization

_DRIFT_DPS = 5
"""What a gyroscope's axes add up to in a hand at rest, at the least."""


@dataclass(frozen=True)
class Activity:
    """A sum over channels, and the threshold above which a sample is active."""

    spec: Spec
    sample: Signal
    key: Key
    """Of the threshold."""
    threshold: float
    channels: tuple[str, ...]
    is_scaled: bool

    @cached_property
    def _normalization(self) -> tuple[Array, Array]:
        given = fixed_normalization(self.spec) if self.is_scaled else None
        mean, std = (given.mean, given.std) if given else ((0.0,), (1.0,))
        return np.resize(mean, self.sample.size), np.resize(std or 1.0, self.sample.size)

    @property
    def weights(self) -> Array:
        """What 1 of each sample value, as the chip holds it, adds to the sum."""
        is_summed = [not self.channels or name in self.channels for name in self.sample.names]
        return np.asarray(self.sample.units / self._normalization[1] * is_summed)

    @property
    def centres(self) -> Array:
        """The sample whose sum is 0, as the chip holds it."""
        return self.sample.stored(self._normalization[0])

    def is_active(self, samples: Array) -> Array:
        """For [samples, values], as the chip holds them."""
        terms = zip(samples.T, self.centres.tolist(), self.weights, strict=True)
        total = sum(np.abs(np.subtract(x, at, dtype=np.float64)) * by for x, at, by in terms if by)
        # A sum that equals the threshold does not pass it, whichever way its last bit was rounded.
        threshold = self.threshold if self.sample.is_counts else float(np.float32(self.threshold))
        return np.asarray(total > threshold * (1 + 1e-12))

    @property
    def _step(self) -> float:
        """The unit of the chip's sum. For counts, weights round down to it and a threshold up, so
        that a sum that equals the threshold never passes."""
        return float(self.weights.max()) / 2**30

    def terms(self, name: str) -> Constant:
        weights = (self.weights / self._step).astype(int) if self.sample.is_counts else self.weights
        rows = [
            Row({"weight": weight} | ({"centre": centre} if centre else {}), channel)
            for weight, centre, channel in zip(
                weights.tolist(), self.centres.tolist(), self.sample.names, strict=True
            )
        ]
        return Constant(name, rows, "each value adds weight * |value - centre| to the activity")

    def level(self, name: str) -> Constant:
        steps = Code(f"UINT64_C({math.ceil(self.threshold / self._step)})")
        unit = "after `normalize`" if self.is_scaled else "in the spec's units"
        value = steps if self.sample.is_counts else self.threshold
        return Constant(name, value, f"{self.threshold} {unit}")

    def problems(self, source: Source) -> Iterator[Problem]:
        sample, accel = self.sample, source.sensor.accel
        if self.key[0] == "window":
            named = listed((*self.key[:-1], "channels"), self.channels)
            yield from unknown(named, sample.names, "channel")
        if sample.is_counts:
            most = self.weights @ (sample.full_scales - 1 + np.abs(self.centres.astype(int)))
            if self.threshold >= most > 0:
                cause = f"the channels add up to {most:.4g} at most, so this is never passed"
                yield Problem(cause, "lower it, or check its unit", self.key)
        # At rest, three axes add up to between 1 g and sqrt(3) g.
        if not (accel and accel.gravity and set(AXES[:3]) <= set(self.channels or sample.names)):
            return
        axes = [index for index, name in enumerate(sample.names) if name in AXES[:3]]
        if len(axes) < 3 or self.centres[axes].any():
            return
        one_g = accel.one_g / self._normalization[1][axes]
        if self.threshold <= 1.001 * one_g.min():  # Most people write 9.81.
            unit = "" if self.is_scaled else f" {accel.unit}"
            cause = f"gravity alone adds up to {round(one_g.min(), 2):g}{unit} or more, "
            cure = f"use more than {math.ceil(np.linalg.norm(one_g) * 100) / 100:g}, "
            cure += "which no pose reaches"
            if not source.is_driven:
                cure += ", or write `gravity: false` under `sensor.accel` if it has been removed"
            yield Problem(f"{cause}so this is always passed", cure, self.key)
        elif self._is_within_drift(source.sensor, float(one_g.min())):
            cause = "this sums the gyroscope too, whose drift passes it at rest"
            own = f"`channels: [{', '.join(AXES[:3])}]`"
            cure = f"add {own} to `window.trigger`, or raise it"
            yield Problem(cause, cure, self.key)

    def _is_within_drift(self, sensor: Sensor, one_g: float) -> bool:
        """Whether a threshold that was meant for accelerations is left to sum angular rates too."""
        gyro = sensor.gyro
        if self.channels or self.is_scaled or not (gyro and {*AXES[3:]} & {*self.sample.names}):
            return False
        return self.threshold < one_g + _DRIFT_DPS * unit_size(gyro.unit, gyro.full_scale)

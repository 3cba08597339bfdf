"""Every feature, in float64. Each has its C in templates/pipeline/tg_feature.h."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import combinations
from typing import Literal, cast

import numpy as np

from tflm_gen.ir.graph import Array
from tflm_gen.pipeline.spec import Spec
from tflm_gen.pipeline.stages.magnitude import MagnitudeKeys


def paired_channels(spec: Spec, channels: int) -> int:
    """How many of a row's channels make pairs: all but the magnitudes, which come last."""
    return max(0, channels - len(cast(MagnitudeKeys, spec).magnitude))


class WindowStatistics:
    """Windows of whole counts, [windows, channels, samples], and the sums that features share."""

    def __init__(self, spec: Spec, counts: Array) -> None:
        assert spec.sensor
        self.x = np.ascontiguousarray(counts, np.float64)
        self.spec = spec
        self.hz_per_bin = spec.sensor.rate_hz / spec.window.size
        self.pairs = list(combinations(range(paired_channels(spec, counts.shape[1])), 2))

    @cached_property
    def centered(self) -> Array:
        return np.asarray(self.x - self.x.mean(-1, keepdims=True))

    @cached_property
    def squares(self) -> Array:
        return self.centered * self.centered

    @cached_property
    def variance(self) -> Array:
        return np.asarray(self.squares.mean(-1))

    @cached_property
    def power(self) -> Array:
        """The one-sided power of each frequency bin. It adds up to the variance."""
        size = self.x.shape[-1]
        spectrum = np.fft.rfft(self.centered) / size
        sides = np.where(2 * np.arange(size // 2 + 1) == size, 1, 2)
        power = (spectrum.real**2 + spectrum.imag**2) * sides
        # What rounding leaves in an empty bin differs between machines.
        return np.where(power > 1e-18 * self.variance[..., None], power, 0)


@dataclass(frozen=True)
class Feature:
    description: str
    compute: Callable[[WindowStatistics], Array]
    """Gives [windows, channels], [windows, channels, bands] or [windows, pairs], from counts."""
    power: int = 1
    """Its unit is the channel's to this power."""
    largest: Callable[[Spec], float] = lambda spec: 1
    """Its full scale, over the channel's to that power."""
    per: Literal["channel", "band", "pair"] = "channel"
    needs: tuple[str, ...] = ()
    """Which of the shared sums, moments and spectrum its C uses."""
    error: Callable[[WindowStatistics], Array | float] = lambda signals: 0
    """How far the chip's value may lie from ours, besides the rounding of a float."""


def band_bins(spec: Spec) -> list[range]:
    """The frequency bins of each band. One that reaches half the rate includes that bin."""
    assert spec.sensor
    size, rate = spec.window.size, Fraction(str(spec.sensor.rate_hz))

    def bins(low: Fraction, high: Fraction) -> range:
        end = size // 2 + 1 if 2 * high >= rate else math.ceil(high * size / rate)
        return range(max(1, math.ceil(low * size / rate)), end)

    # As decimals, so that an edge that is typed on a bin is on it.
    return [bins(Fraction(str(low)), Fraction(str(high))) for low, high in spec.bands_hz]


def ratio(above: Array, below: Array) -> Array:
    return np.asarray(np.divide(above, below, out=np.zeros_like(above), where=below > 0))


def _sign_changes(x: Array) -> Array:
    return np.asarray(np.diff(x < 0).sum(-1))


def _band_power(s: WindowStatistics) -> Array:
    return np.stack([s.power[..., b.start : b.stop].sum(-1) for b in band_bins(s.spec)], -1)


def _correlation(s: WindowStatistics) -> Array:
    def of(a: int, b: int) -> Array:
        covariance = (s.centered[:, a] * s.centered[:, b]).mean(-1)
        return ratio(covariance, np.sqrt(s.variance[:, a] * s.variance[:, b]))

    return np.stack([of(a, b) for a, b in s.pairs], -1)


def _size(spec: Spec) -> float:
    return spec.window.size


def _moment_error(s: WindowStatistics) -> Array:
    """A bound on the chip's error in a moment, which it sums in float32 if it has an FPU."""
    return 1e-5 * ratio((s.squares**2).mean(-1), s.variance**2)


def _peak_error(s: WindowStatistics) -> Array:
    """A bound on the peak frequency's error: of two nearly equal bins, the chip may pick either."""
    highest = s.power.max(-1, keepdims=True)
    return np.where((s.power > highest * (1 - 1e-4)).sum(-1) > 1, np.inf, 0)


FEATURES = {
    "mean": Feature("sum(x) / N", lambda s: s.x.mean(-1), needs=("total",)),
    "std": Feature(
        "population standard deviation: sqrt(variance)",
        lambda s: np.sqrt(s.variance),
        needs=("total", "squares"),
    ),
    "rms": Feature(
        "sqrt(sum(x^2) / N)", lambda s: np.sqrt((s.x * s.x).mean(-1)), needs=("squares",)
    ),
    "min": Feature("the smallest value", lambda s: s.x.min(-1), needs=("lowest",)),
    "max": Feature("the largest value", lambda s: s.x.max(-1), needs=("highest",)),
    "mean_abs_diff": Feature(
        "sum(abs(x[i] - x[i - 1])) / (N - 1)",
        lambda s: np.abs(np.diff(s.x)).mean(-1),
        needs=("travel",),
    ),
    "variance": Feature(
        "sum((x - mean)^2) / N", lambda s: s.variance, power=2, needs=("total", "squares")
    ),
    "peak_to_peak": Feature("max - min", lambda s: np.ptp(s.x, -1), needs=("lowest", "highest")),
    "zero_crossings": Feature(
        "how often x < 0 changes from one sample to the next",
        lambda s: _sign_changes(s.x),
        power=0,
        largest=_size,
    ),
    "mean_crossings": Feature(
        "how often x < mean changes from one sample to the next",
        lambda s: _sign_changes(s.centered),
        power=0,
        largest=_size,
        needs=("total",),
    ),
    "skewness": Feature(
        "sum((x - mean)^3) / N / std^3; 0 if x is constant",
        lambda s: ratio((s.squares * s.centered).mean(-1), s.variance * np.sqrt(s.variance)),
        power=0,
        largest=lambda spec: math.sqrt(spec.window.size),
        needs=("total", "squares", "moments"),
        error=_moment_error,
    ),
    "kurtosis": Feature(
        "sum((x - mean)^4) / N / std^4 - 3; 0 if x is constant",
        lambda s: ratio((s.squares**2).mean(-1) - 3 * s.variance**2, s.variance**2),
        power=0,
        largest=_size,
        needs=("total", "squares", "moments"),
        error=_moment_error,
    ),
    "band_power": Feature(
        "for each band of `bands_hz`, the part of the variance that lies in it",
        _band_power,
        power=2,
        per="band",
        needs=("total", "spectrum"),
        error=lambda s: 1e-5 * s.variance[..., None],
    ),
    "peak_frequency": Feature(
        "the frequency of the bin with the most power, in Hz; 0 if x is constant",
        lambda s: s.power.argmax(-1) * s.hz_per_bin,
        power=0,
        largest=lambda spec: spec.sensor.rate_hz / 2 if spec.sensor else 1,
        needs=("total", "spectrum"),
        error=_peak_error,
    ),
    "correlation": Feature(
        "Pearson's r of each pair of the sensor's channels; 0 if either is constant",
        _correlation,
        power=0,
        per="pair",
        needs=("total", "squares"),
        error=lambda s: 1e-9,
    ),
}


def compute_features(spec: Spec, counts: Array) -> Array:
    """[windows, features] in counts: each channel's in turn, then those of pairs."""
    signals = WindowStatistics(spec, counts)
    return _in_order(spec, lambda feature: feature.compute(signals))


def feature_errors(spec: Spec, counts: Array) -> Array:
    signals = WindowStatistics(spec, counts)
    return _in_order(spec, lambda feature: 0 * feature.compute(signals) + feature.error(signals))


def _in_order(spec: Spec, values_of: Callable[[Feature], Array]) -> Array:
    chosen = [FEATURES[name] for name in spec.features]
    own = [np.atleast_3d(values_of(feature)) for feature in chosen if feature.per != "pair"]
    by_channel = list(np.concatenate(own, -1).swapaxes(0, 1)) if own else []
    by_pair = [values_of(feature) for feature in chosen if feature.per == "pair"]
    return np.concatenate([*by_channel, *by_pair], -1, dtype=np.float64)

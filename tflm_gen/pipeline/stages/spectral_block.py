"""Edge Impulse's spectral block in float64, with bounds on how far the chip may lie from it."""

from functools import cached_property, lru_cache
from typing import Literal, NamedTuple

import numpy as np
from pydantic import Field

from tflm_gen.frontend.section import Positive, Section
from tflm_gen.ir.graph import Array
from tflm_gen.pipeline.stages.butterworth import Biquad, butterworth, gains, headroom_for
from tflm_gen.pipeline.stages.feature_table import ratio

_FLOAT = np.finfo(np.float32)
_EMPTY = 2.0**-26
"""A bin whose |X| / length is below this share of the signal's span holds only rounding."""
_FFT_NOISE = 2.0**-23
"""A bound on the rounding from centring on, as a share of the span."""
_LOST = 0.01
"""Once rounding may be this share of a value, no bound is given for what follows from it."""


class SpectralSettings(Section):
    implementation_version: int = Field(ge=1, le=4)
    """The block's version: 2, 3 or 4. An export has it, and the rest, in `model_variables.h`."""
    scale_axes: Positive
    """What each sample is multiplied by first."""
    filter_type: Literal["none", "low", "high"]
    """The filter on each window, which also drops the bins beyond its cut-off."""
    filter_cutoff: Positive | None = None
    """In Hz. Required with a filter."""
    filter_order: int | None = Field(default=None, ge=0, le=8)
    """2, 4, 6 or 8, or 0 to drop bins only. Required with a filter."""
    fft_length: int = Field(ge=8, le=4096)
    """Samples in a frame: a power of 2."""
    do_log: bool
    """Whether the model takes log10 of each bin's power."""
    do_fft_overlap: bool
    """Whether frames overlap by half."""
    analysis_type: Literal["FFT", "Wavelet"] = "FFT"
    """Wavelets are refused."""
    input_decimation_ratio: int = Field(default=1, ge=1)
    """All but 1 are refused."""
    extra_low_freq: bool = False
    """`true` is refused."""

    @property
    def has_spectrum_moments(self) -> bool:
        return self.implementation_version == 4

    @property
    def hop(self) -> int:
        """Samples from one frame to the next."""
        return self.fft_length // 2 if self.do_fft_overlap else self.fft_length

    def padded_size(self, size: int) -> int:
        """Where the last frame of a window ends."""
        return (size - 1) // self.hop * self.hop + self.fft_length

    def sections(self, rate_hz: float) -> tuple[Biquad, ...]:
        if self.filter_type == "none" or not (self.filter_order and self.filter_cutoff):
            return ()
        return butterworth(self.filter_type, self.filter_order, (self.filter_cutoff / rate_hz,))

    def bins(self, rate_hz: float) -> range:
        """The frequency bins that the model takes."""
        edge = min(self.filter_cutoff or 0, rate_hz / 2) * self.fft_length / rate_hz
        first = int(edge - 0.5) + 1 if self.filter_type == "high" else 1
        last = int(edge + 0.5) if self.filter_type == "low" else self.fft_length // 2
        return range(first, last + 1)


def headroom(sections: tuple[Biquad, ...]) -> int:
    """The bits that the chip leaves free, for any one section and then for centring its output."""
    each = (gains((section,)) for section in sections)
    return headroom_for(max(max(one.inside, 2 * one.output) for one in each))


class Moments(NamedTuple):
    deviation: Array
    skewness: Array
    kurtosis: Array

    def errors(self, noise: Array) -> tuple[Array, Array]:
        """Bounds on the errors of skewness and kurtosis, if each value may be off by `noise`."""
        share = ratio(noise, self.deviation)
        bound = (2e-6 + 8 * share) * (self.kurtosis + 3) ** 0.75
        lost = np.where(noise > _LOST * self.deviation, np.inf, 0)
        return bound + lost, bound * np.sqrt(self.kurtosis + 3) + lost


def _moments(centered: Array) -> Moments:
    """The last axis's moments. As on Edge Impulse's devices, a constant has the kurtosis -3."""
    deviation = np.sqrt((centered * centered).mean(-1, keepdims=True))
    scores = ratio(centered, deviation)
    squares = scores * scores
    skewness, kurtosis = (np.mean(squares * x, -1, keepdims=True) for x in (scores, squares))
    # What rounding leaves of a moment that is 0 differs between machines, even in its sign.
    return Moments(deviation, skewness.round(9) + 0.0, (kurtosis - 3).round(9) + 0.0)


def _centered(values: Array) -> Array:
    above = values - values[..., :1]  # so that a constant leaves exactly 0
    return np.asarray(above - above.mean(-1, keepdims=True))


@lru_cache(maxsize=16)
def _response(section: Biquad, size: int) -> Array:
    """The first `size` samples of its impulse response."""
    to_band, to_low, from_high, from_band, from_low = section.factors
    band = low = 0.0
    response = []
    for time in range(size):
        high = (time == 0) - low - band
        response.append(from_high * high + from_band * band + from_low * low)
        band += to_band * high
        low += to_low * band
    return np.array(response)


class SpectralBlock:
    """Edge Impulse's spectral features of [windows, channels, samples] in the spec's units.

    Results are [windows, channels, n].
    """

    def __init__(self, settings: SpectralSettings, rate_hz: float, values: Array) -> None:
        self.settings, self.bins = settings, settings.bins(rate_hz)
        self.sections, size = settings.sections(rate_hz), values.shape[-1]
        self.signals = [np.ascontiguousarray(values, np.float64) * settings.scale_axes]
        for section in self.sections:
            a, b = (np.fft.rfft(x, 2 * size) for x in (self.signals[-1], _response(section, size)))
            self.signals.append(np.fft.irfft(a * b)[..., :size])
        self.centered = _centered(self.signals[-1])
        self.span = np.ptp(self.centered, -1, keepdims=True)

    @cached_property
    def powers(self) -> Array:
        """The most of |X|^2 / length over the frames, from bin 0."""
        length, size = self.settings.fft_length, self.centered.shape[-1]
        most = np.zeros((*self.centered.shape[:2], length // 2 + 1))
        for start in range(0, size, self.settings.hop):
            spectrum = np.fft.rfft(self.centered[..., start : start + length], length)
            np.maximum(most, spectrum.real**2 + spectrum.imag**2, out=most)
        return most / length

    @property
    def amplitudes(self) -> Array:
        """|X| / length, of the bins that the model takes."""
        return np.asarray(np.sqrt(self.powers[..., self.bins] / self.settings.fft_length))

    def features(self) -> Array:
        powers = np.where(self.amplitudes > _EMPTY * self.span, self.powers[..., self.bins], 0)
        powers = powers.clip(max=_FLOAT.max)
        if self.settings.do_log:
            powers = np.log10(np.where(powers < _FLOAT.tiny, 1e-10, powers))
        has_moments = self.settings.has_spectrum_moments
        shape = _moments(_centered(self.powers))[1:] if has_moments else ()
        return np.concatenate([*_moments(self.centered), *shape, powers], -1)

    def _noise(self, inherited: Array) -> Array:
        """How far each value of the chip's centred signal may be off."""
        size = self.centered.shape[-1]
        noise = inherited.max(-1, keepdims=True) * self.settings.scale_axes
        for section, signal in zip(self.sections, self.signals, strict=False):
            to_band, to_low, *_ = section.factors
            step = 2.0 ** (headroom(self.sections) - 30) * np.abs(signal).max(-1, keepdims=True)
            noise *= min(1, np.abs(_response(section, size)).sum())
            noise += step * (2 + min(size, 1 / to_band + 1 / to_low) / 2)
        return np.asarray(noise + _FFT_NOISE * self.span)

    def errors(self, inherited: Array) -> Array:
        """Bounds on the chip's errors, given those of the samples. They are infinite where rounding
        decides a value."""
        noise, length, amplitudes = (
            self._noise(inherited),
            self.settings.fft_length,
            self.amplitudes,
        )
        if self.settings.do_log:
            share = ratio(noise + 0 * amplitudes, amplitudes)
            is_empty = (amplitudes <= 1e-13 * self.span) & (noise <= _FFT_NOISE * self.span)
            is_lost = (share > _LOST) | (amplitudes < 1e-18)
            bins = np.where(is_empty, 0, np.where(is_lost, np.inf, 5e-6 + 1.5 * share))
        else:
            bins = length * noise * (2 * amplitudes + noise)
        highest = np.sqrt(self.powers.max(-1, keepdims=True) / length)
        shape = _moments(_centered(self.powers)).errors(length * noise * (2 * highest + noise))
        own = _moments(self.centered).errors(noise)
        return np.concatenate([noise, *own, *shape * self.settings.has_spectrum_moments, bins], -1)

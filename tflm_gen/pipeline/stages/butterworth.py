"""Designs Butterworth filters as second-order sections, for templates/pipeline/tg_biquad.h."""

import cmath
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np

from tflm_gen.errors import Key, Problem
from tflm_gen.ir.graph import Array
from tflm_gen.pipeline.constants import Code, Row

Pass = Literal["low", "high", "band"]

# In shares of the rate. Beyond these, 32 bits do not hold a section's state precisely enough.
LOWEST_CUTOFF, HIGHEST_CUTOFF = 0.0002, 0.48


class Factors(NamedTuple):
    """A section as a state-variable filter, which unlike a direct form stays precise at low
    cut-offs. For each sample:

        high = input - low - band
        output = from_high * high + from_band * band + from_low * low
        band += to_band * high
        low += to_low * band
    """

    to_band: float
    to_low: float
    from_high: float
    from_band: float
    from_low: float

    def fixed(self) -> list[int]:
        """The coefficients, each times 2^32."""
        return [round(factor * 2**32) for factor in self]


@dataclass(frozen=True)
class Biquad:
    """The bilinear transform of (high s^2 + band 2 d c s + low c^2) / (s^2 + 2 d c s + c^2)."""

    corner: float
    """c, which is tan(pi * frequency / rate)."""
    damping: float
    """d, which is 1 / (2 Q)."""
    high: float = 0
    band: float = 0
    low: float = 0

    @property
    def factors(self) -> Factors:
        width, square = 2 * self.damping * self.corner, self.corner**2
        total = 1 + width + square
        from_high = (self.high + self.band * width + self.low * square) / total
        return Factors(2 * width / total, 2 * square / width, from_high, self.band, self.low)

    @property
    def poles(self) -> Array:
        to_band, to_low, *_ = self.factors
        return np.roots([1, to_band * (1 + to_low) - 2, 1 - to_band])


def butterworth(kind: Pass, order: int, cutoffs: tuple[float, ...]) -> tuple[Biquad, ...]:
    """The sections, the least resonant first. Cut-offs are shares of the rate; a band has two."""
    corners = [math.tan(math.pi * cutoff) for cutoff in cutoffs]
    dampings = [math.sin(math.pi * (2 * i + 1) / (2 * order)) for i in range(order // 2)][::-1]
    if kind == "band":
        return tuple(_band_sections(corners[0], corners[1], order, dampings))
    high, low = float(kind == "high"), float(kind == "low")
    # A single pole is a double one with a zero on it.
    single = [Biquad(corners[0], 1, high, 0.5, low)] * (order % 2)
    return *single, *(Biquad(corners[0], damping, high, 0, low) for damping in dampings)


def _band_sections(start: float, end: float, order: int, dampings: list[float]) -> Iterator[Biquad]:
    """Each pair of the low-pass prototype's poles becomes a high-pass and a low-pass section."""
    center, width = math.sqrt(start * end), end - start
    if order % 2:
        yield Biquad(center, width / (2 * center), band=1)
    for damping in dampings:
        half = complex(-damping, math.sqrt(1 - damping**2)) * width / 2
        offset = cmath.sqrt(half**2 - center**2)
        lower, upper = sorted((half + offset, half - offset), key=abs)
        yield Biquad(abs(lower), -lower.real / abs(lower), high=(width / abs(upper)) ** 2)
        yield Biquad(abs(upper), -upper.real / abs(upper), low=1)


class Gains(NamedTuple):
    """The most that any input can be amplified: the L1 norms of impulse responses."""

    output: float
    inside: float
    """Of any value that a section computes."""


def headroom_for(gain: float) -> int:
    """The bits that such a gain needs above the input, with a margin for rounding."""
    return math.ceil(math.log2(1.01 * gain))


@lru_cache(maxsize=64)
def gains(sections: tuple[Biquad, ...]) -> Gains:
    slowest = min(1 - np.abs(section.poles).max() for section in sections)
    length = 1 << math.ceil(math.log2(64 + 12 / slowest))  # in which a response dies away
    delay = np.exp(-2j * np.pi * np.arange(length // 2 + 1) / length)
    step, signal, norms = 1 - delay, np.ones_like(delay), [1.0]
    for to_band, to_low, from_high, from_band, from_low in (each.factors for each in sections):
        poles = signal / (step * step + to_band * delay * (step + to_low))
        high, band, low = poles * step * step, poles * step * to_band, poles * to_band * to_low
        kept = delay * (from_band * band + from_low * low)
        inside = (high, to_band * high, band, to_low * band, low, signal - delay * low)
        signal = from_high * high + kept
        values = np.array([*inside, from_high * high, kept, signal])
        norms += np.abs(np.fft.irfft(values)).sum(-1).tolist()
    return Gains(norms[-1], max(norms))


def section_rows(sections: tuple[Biquad, ...], rate_hz: float) -> list[Row]:
    """The rows of a table of `biquad_t`."""
    return [
        Row(
            Code(f"{{{', '.join(map(str, each.factors.fixed()))}}}"),
            f"{math.atan(each.corner) / math.pi * rate_hz:.4g} Hz, Q {0.5 / each.damping:.3g}",
        )
        for each in sections
    ]


def cutoff_problems(cutoff_hz: float, rate_hz: float, key: Key) -> Iterator[Problem]:
    lowest, highest = LOWEST_CUTOFF * rate_hz, HIGHEST_CUTOFF * rate_hz
    if not lowest * (1 - 1e-9) <= cutoff_hz <= highest * (1 + 1e-9):
        cause = f"at a rate of {rate_hz:g} Hz, a cut-off must lie from {lowest:g} to {highest:g} Hz"
        yield Problem(cause, "correct it, or `sensor.rate_hz`", key)

"""A Butterworth filter on the stream of a sensor's counts."""

from collections.abc import Iterator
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
from tflm_gen.pipeline.signal import Signal
from tflm_gen.pipeline.stage import Stage
from tflm_gen.pipeline.stages.butterworth import (
    Biquad,
    Pass,
    butterworth,
    cutoff_problems,
    gains,
    headroom_for,
    section_rows,
)

_MOST_CHANNELS = 128  # The C has them on its stack.
_LEAST_WIDTH_OF_RATE, _LEAST_WIDTH_OF_EDGE = 0.001, 0.05
"""A narrower band resonates more than 32 bits hold precisely."""


class FilterSettings(Section):
    type: Pass
    """Which frequencies pass."""
    order: int = Field(ge=1, le=8)
    """As in scipy's `butter`, where a band-pass has twice as many poles."""
    cutoff_hz: Annotated[tuple[Positive, ...], ONE_OR_MORE]
    """Where the gain is -3 dB. A band takes [from, to]."""
    channels: Annotated[tuple[str, ...], ONE_OR_MORE] = ()
    """The channels to filter. By default, all."""
    start: Literal["steady", "zero"] = "steady"
    """The state at a start or after a gap: as if the first sample had always been there, or zero,
    which rings on gravity."""


class FilterKeys(Section):
    filter: FilterSettings | None = None
    """A Butterworth filter on the stream of samples."""


class Filter(Stage):
    name = "filter"
    keys: FilterKeys
    order = 40
    sources = ("tg_biquad.h", "tg_filter.c")

    @property
    def settings(self) -> FilterSettings:
        assert self.keys.filter
        return self.keys.filter

    @property
    def rate_hz(self) -> float:
        assert self.spec.sensor
        return self.spec.sensor.rate_hz

    @cached_property
    def sections(self) -> tuple[Biquad, ...]:
        cutoffs = tuple(cutoff / self.rate_hz for cutoff in self.settings.cutoff_hz)
        return butterworth(self.settings.type, self.settings.order, cutoffs)

    @property
    def fraction_bits(self) -> int:
        return 16 - headroom_for(gains(self.sections).inside)

    @property
    def is_filtered(self) -> list[bool]:
        return [name in (self.settings.channels or [name]) for name in self.source.names]

    @cached_property
    def output(self) -> Signal:
        columns = zip(self.source.columns, self.is_filtered, strict=True)
        doubled = (replace(each, unit=each.unit * (1 + chosen)) for each, chosen in columns)
        return replace(self.source, columns=tuple(doubled))

    def apply(self, values: Array) -> Array:
        rows, bits = values.copy(), self.fraction_bits
        chosen = values[..., self.is_filtered].swapaxes(0, 1)
        if chosen.size:
            lanes = chosen.reshape(len(chosen), -1).astype(np.int64) << bits
            lanes = run_sections(self.sections, lanes, self.settings.start == "steady")
            counts = ((lanes + (1 << bits)) >> (bits + 1)).clip(-32768, 32767)
            rows[..., self.is_filtered] = counts.reshape(chosen.shape).swapaxes(0, 1)
        return rows

    def instructions(self) -> float:
        count = len(self.sections)
        return 8 + 6 * count + 2 * self.source.size + sum(self.is_filtered) * (1 + 15 * count)

    def ram_bytes(self) -> int:
        return 8 * len(self.sections) * self.source.size + 4

    def constants(self) -> Iterator[Constant]:
        settings, sections = self.settings, self.sections
        edges = " to ".join(f"{cutoff:g}" for cutoff in settings.cutoff_hz)
        about = f"a {settings.type}-pass of order {settings.order}, {edges} Hz"
        yield Constant("FILTER_SECTION_COUNT", len(sections))
        yield Constant("FILTER_SECTIONS", section_rows(sections, self.rate_hz), about)
        yield Constant("FILTER_CHANNELS", self.source.size)
        yield Constant("FILTER_IS_FILTERED", list(map(Row, self.is_filtered, self.source.names)))
        yield Constant("FILTER_FRACTION_BITS", self.fraction_bits, "no input can overflow the rest")
        yield Constant("FILTER_MAY_CLIP", gains(sections).output > 1.99)
        yield Constant("FILTER_STARTS_STEADY", settings.start == "steady", "or else from zero")

    def problems(self) -> Iterator[Problem]:
        settings, key = self.settings, ("filter", "cutoff_hz")
        yield from self.counts_problems("filter")
        channels = listed(("filter", "channels"), settings.channels)
        yield from unknown(channels, self.source.names, "channel")
        yield from repeated(settings.channels, ("filter", "channels"), "channel")
        if self.source.size > _MOST_CHANNELS:
            cause = f"`filter` takes samples of at most {_MOST_CHANNELS} channels"
            yield Problem(cause, "filter them in the application", ("filter",))
        cutoffs = settings.cutoff_hz
        narrowest = max(
            _LEAST_WIDTH_OF_RATE * self.rate_hz, _LEAST_WIDTH_OF_EDGE * sum(cutoffs[:1])
        )
        for cutoff in cutoffs:
            yield from cutoff_problems(cutoff, self.rate_hz, key)
        if settings.type != "band" and len(cutoffs) != 1:
            cause = f"a {settings.type}-pass has one cut-off"
            yield Problem(cause, "give one, or set `type: band`", key)
        elif settings.type == "band" and len(cutoffs) != 2:
            yield Problem("a band has two cut-offs", "write them as [from, to]", key)
        elif settings.type == "band" and cutoffs[1] - cutoffs[0] < narrowest * (1 - 1e-9):
            cause = f"this band must be at least {narrowest:g} Hz wide"
            yield Problem(cause, "widen it, with the lower edge first", key)


def run_sections(sections: tuple[Biquad, ...], lanes: Array, starts_steady: bool) -> Array:
    """Filters [samples, lanes] of 32-bit values, with the chip's rounding.

    Rounding in a recursion leaves no way to vectorize over time. So all lanes go side by side into
    one of Python's long integers (SWAR), which is several times faster than a row of NumPy.
    """
    size = 8 * lanes.shape[1]
    ones = int.from_bytes(b"\1\0\0\0\0\0\0\0" * lanes.shape[1], "little")
    signs, lower_halves, lower_signs = ones << 63, ones * 0xFFFFFFFF, ones << 31

    def times(value: int, factor: int) -> int:
        """Each lane times factor / 2^32, rounded down. `signs` keeps lanes from borrowing."""
        return ((value * factor + signs) >> 32 & lower_halves) - lower_signs

    def run(section: Biquad, values: list[int]) -> Iterator[int]:
        to_band, to_low, from_high, from_band, from_low = section.factors.fixed()
        band, low = 0, values[0] * starts_steady
        for value in values:
            high = value - low - band
            output = times(high, from_high)
            if from_band:
                output += times(band, from_band)
            if from_low:
                output += times(low, from_low)
            yield output
            band += times(high, to_band)
            low += times(band, to_low)

    rows = np.ascontiguousarray(lanes + 2**31, "<i8").view(f"V{size}").ravel().tolist()
    values = [int.from_bytes(row, "little") - lower_signs for row in rows]
    for section in sections:
        values = list(run(section, values))
    packed = b"".join((value + lower_signs).to_bytes(size, "little") for value in values)
    return np.asarray(np.frombuffer(packed, "<i8").reshape(lanes.shape) - 2**31)

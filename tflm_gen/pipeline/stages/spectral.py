"""Reduces each window to the features of Edge Impulse's spectral block."""

import math
from collections.abc import Iterator, Mapping
from functools import cached_property

import numpy as np

from tflm_gen.errors import Problem
from tflm_gen.frontend.section import Section
from tflm_gen.ir.graph import Array, Graph
from tflm_gen.pipeline.constants import Constant, Row
from tflm_gen.pipeline.signal import Column, Signal
from tflm_gen.pipeline.stage import Stage, shown
from tflm_gen.pipeline.stages.butterworth import Biquad, cutoff_problems, section_rows
from tflm_gen.pipeline.stages.circle import circle_points
from tflm_gen.pipeline.stages.spectral_block import SpectralBlock, SpectralSettings, headroom

_MOST_FEATURES = 8192
_LOG_FULL_SCALE = 20
"""No logarithm of a float passes twice this."""
_FILTER_GAIN = 4
"""More than any low-pass or high-pass can amplify a signal."""


class SpectralKeys(Section):
    spectral: SpectralSettings | None = None
    """The model takes the features of Edge Impulse's spectral analysis block, with these
    parameters."""


class Spectral(Stage):
    name = "spectral"
    keys: SpectralKeys
    order = 210
    output_buffer = "tg_features"

    @property
    def settings(self) -> SpectralSettings:
        assert self.keys.spectral
        return self.keys.spectral

    @property
    def rate_hz(self) -> float:
        assert self.spec.sensor
        return self.spec.sensor.rate_hz

    @property
    def sections(self) -> tuple[Biquad, ...]:
        return self.settings.sections(self.rate_hz)

    @property
    def bins(self) -> range:
        return self.settings.bins(self.rate_hz)

    @cached_property
    def output(self) -> Signal:
        columns = tuple(column for channel in self.source.columns for column in self._of(channel))
        return Signal(columns, kind="feature", is_bounded=self.source.is_counts)

    def _of(self, channel: Column) -> Iterator[Column]:
        """A channel's features, in their own units."""
        settings, length = self.settings, self.settings.fft_length
        largest = channel.unit * channel.full_scale * settings.scale_axes
        largest *= _FILTER_GAIN if self.sections else 1
        yield Column(f"{channel.name} rms", 1, largest)
        counts = {"": self.spec.window.size, "spectral ": length / 2}
        for kind, count in list(counts.items())[: 1 + settings.has_spectrum_moments]:
            yield Column(f"{channel.name} {kind}skewness", 1, math.sqrt(count))
            yield Column(f"{channel.name} {kind}kurtosis", 1, count)
        most = _LOG_FULL_SCALE if settings.do_log else min(2 * length * largest**2, 1e38)
        for index in self.bins:
            yield Column(f"{channel.name} power {index * self.rate_hz / length:.4g} Hz", 1, most)

    def _by_channel(self, values: Array) -> Array:
        return np.asarray((values * self.source.units).swapaxes(1, 2))

    def _block(self, values: Array) -> SpectralBlock:
        return SpectralBlock(self.settings, self.rate_hz, self._by_channel(values))

    def apply(self, values: Array) -> Array:
        return self._block(values).features().reshape(len(values), self.output.size)

    def error(self, values: Array, inherited: Array | float) -> Array | float:
        inherited = self._by_channel(np.broadcast_to(inherited, values.shape))
        return self._block(values).errors(inherited).reshape(len(values), self.output.size)

    @property
    def sources(self) -> tuple[str, ...]:
        shared = ("tg_biquad.h",) * bool(self.sections) + ("tg_roots.h", "tg_block.h", "tg_welch.h")
        return *shared, "tg_spectral.h", "tg_spectral.c.j2"

    def switches(self) -> Mapping[str, object]:
        return {"features": True, "spectral_filter": self.sections}

    def constants(self) -> Iterator[Constant]:
        settings, length, bins = self.settings, self.settings.fft_length, self.bins
        yield Constant("FEATURE_COUNT", self.output.size, "values")
        gains = [Row(float(c.unit * settings.scale_axes), c.name) for c in self.source.columns]
        yield Constant("SPECTRAL_GAINS", gains, "each channel's unit, times scale_axes")
        if sections := self.sections:
            about = f"a {settings.filter_type}-pass of order {settings.filter_order}"
            yield Constant("SPECTRAL_SECTION_COUNT", len(sections))
            yield Constant("SPECTRAL_SECTIONS", section_rows(sections, self.rate_hz), about)
            yield Constant("SPECTRAL_HEADROOM", headroom(sections), "bits; no input overflows them")
        yield Constant("FFT_LENGTH", length, "samples in a frame")
        yield Constant("FRAME_HOP", settings.hop, "samples")
        padded = settings.padded_size(self.spec.window.size)
        yield Constant("PADDED_SIZE", padded, "samples, to the end of the last frame")
        for name, index in (("FIRST_BIN", bins[0]), ("LAST_BIN", bins[-1])):
            yield Constant(name, index, f"{index * self.rate_hz / length:.4g} Hz")
        twiddles = list(map(Row, circle_points(length, 31)[: length // 2].tolist()))
        yield Constant("TWIDDLES", twiddles, "cosine and sine, times 2^31", "tables")
        bits = length.bit_length() - 4
        starts = [2 * int(f"{group:0{bits}b}"[::-1], 2) for group in range(length // 8)]
        yield Constant("GROUP_STARTS", np.array(starts), "samples into a frame", "tables")

    def ram_bytes(self) -> int:
        padded = self.settings.padded_size(self.spec.window.size)
        return self.output.nbytes + 4 * padded + 10 * self.settings.fft_length + 32

    def instructions(self) -> float:
        settings, size, length = self.settings, self.spec.window.size, self.settings.fft_length
        has_fpu = self.spec.chip.target.has_fpu
        value, moments, power = (22, 100, 22) if has_fpu else (38, 2800, 560)
        sample = value + 15 * (not self.source.is_counts) + 19 * len(self.sections)
        frames = math.ceil(size / settings.hop) * length * (7 * math.log2(length) - 2)
        shape = (moments + (value + 10) * length / 2) * settings.has_spectrum_moments
        bins = len(self.bins) * power * (1.5 if settings.do_log else 1)
        return self.source.size * (size * sample + frames + moments + shape + bins)

    def problems(self) -> Iterator[Problem]:
        settings, key = self.settings, "spectral"
        if self.spec.features:
            yield Problem("the model takes either these or `features`", "remove one", (key,))
        elif self.source.kind != "channel":
            yield Problem("`spectral` is for a sensor's channels", "remove `spectral`", (key,))
        if self.spec.window.size == 1 and self.spec.is_given("window"):
            yield Problem("a spectrum needs two samples or more", "enlarge it", ("window", "size"))
        if settings.fft_length.bit_count() != 1:
            cure = "copy it from the block, such as 16 or 128"
            yield Problem("an FFT's length is a power of 2", cure, (key, "fft_length"))
        if not 1e-12 <= settings.scale_axes <= 1e12:
            cause = "so extreme a scale takes powers out of a float's range"
            yield Problem(cause, "copy it from the block", (key, "scale_axes"))
        yield from self._unsupported()
        yield from (faults := list(self._filter_problems()))
        if not faults and self.source.size * len(self.bins) > _MOST_FEATURES:
            cause = f"these make more than {_MOST_FEATURES} values"
            yield Problem(cause, "use a shorter FFT or fewer channels", (key, "fft_length"))

    def _unsupported(self) -> Iterator[Problem]:
        def refusal(key: str, cause: str, instead: str) -> Problem:
            return Problem(cause, f"train again in Edge Impulse with {instead}", ("spectral", key))

        if self.settings.implementation_version == 1:
            cause = "version 1 has other features, which Edge Impulse computes one way for "
            cause += "training and another on devices"
            yield refusal("implementation_version", cause, "a new spectral block")
        if self.settings.analysis_type != "FFT":
            yield refusal("analysis_type", "wavelets are not supported", "the type FFT")
        if self.settings.input_decimation_ratio != 1:
            yield refusal("input_decimation_ratio", "decimation is not supported", "a ratio of 1")
        if self.settings.extra_low_freq:
            cause = "the second spectrum, of the decimated signal, is not supported"
            yield refusal("extra_low_freq", cause, '"Improve low frequency resolution" off')

    def _filter_problems(self) -> Iterator[Problem]:
        settings, key = self.settings, ("spectral", "filter_cutoff")
        cutoff, order = settings.filter_cutoff, settings.filter_order
        if settings.filter_type == "none":
            return
        if cutoff is None or order is None:
            cure = "add `filter_cutoff` and `filter_order`, as in the block"
            yield Problem("the filter needs its cut-off and its order", cure, ("spectral",))
        elif order % 2:
            cause = "Edge Impulse's filters have an even order"
            yield Problem(cause, "copy it from the block", ("spectral", "filter_order"))
        elif not self.bins:
            cause = f"this leaves no bin: they are {self.rate_hz / settings.fft_length:g} Hz apart"
            yield Problem(cause, "check it, `fft_length` and `sensor.rate_hz`", key)
        elif order:
            yield from cutoff_problems(cutoff, self.rate_hz, key)

    def model_problems(self, model: Graph) -> Iterator[Problem]:
        count, channels = self.output.size, self.source.size
        if count != model.input.size:
            cause = f"this makes {count} features, {count // channels} for each of {channels} "
            cause += f"channels, but the model takes {shown(model.input.shape)}"
            cure = (
                "check the version, the filter, `fft_length`, the channels and `sensor.rate_hz`; "
            )
            yield Problem(
                cause, cure + "an impulse with more blocks is not supported", ("spectral",)
            )

"""Reduces each window of counts to a few features of each channel."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import combinations

from pydantic import Field

from tflm_gen.errors import Problem
from tflm_gen.frontend.section import Section
from tflm_gen.ir.graph import Array, Graph
from tflm_gen.pipeline.constants import Constant, Row
from tflm_gen.pipeline.part import listed, repeated, unknown
from tflm_gen.pipeline.signal import Column, Signal
from tflm_gen.pipeline.stage import Stage, shown, sides
from tflm_gen.pipeline.stages.circle import circle_points
from tflm_gen.pipeline.stages.feature_table import (
    FEATURES,
    Feature,
    band_bins,
    compute_features,
    feature_errors,
    paired_channels,
)

_MOST_FEATURES = 4096
_SUMS = ("total", "squares", "lowest", "highest", "travel")


class FeatureKeys(Section):
    features: tuple[str, ...] = ()
    """What to compute for each channel of a window. Without it, the model takes the samples."""
    bands_hz: tuple[tuple[float, float], ...] = Field(default=(), max_length=64)
    """For the feature `band_power`, each band as [from, below]."""


class Features(Stage):
    name = "features"
    keys: FeatureKeys
    order = 200
    function = "features_compute"
    output_buffer = "tg_features"

    @cached_property
    def chosen(self) -> dict[str, Feature]:
        return {name: FEATURES[name] for name in self.keys.features if name in FEATURES}

    @property
    def needs(self) -> set[str]:
        return {need for feature in self.chosen.values() for need in feature.needs}

    @property
    def bins(self) -> list[range]:
        """The frequency bins of each band."""
        return band_bins(self.spec)

    @property
    def paired(self) -> int:
        return paired_channels(self.spec, self.source.size)

    @property
    def pairs(self) -> list[tuple[Column, Column]]:
        return list(combinations(self.source.columns[: self.paired], 2))

    @cached_property
    def output(self) -> Signal:
        def column(name: str, feature: Feature, channel: Column) -> Column:
            full_scale = feature.largest(self.spec) * math.prod(
                [channel.full_scale] * feature.power
            )
            return Column(name, math.prod([channel.unit] * feature.power), full_scale)

        bands = [f" {low:g}-{high:g} Hz" for low, high in self.keys.bands_hz]
        suffixes = {"channel": [""], "band": bands, "pair": []}
        own = (
            column(f"{channel.name} {name}{suffix}", feature, channel)
            for channel in self.source.columns
            for name, feature in self.chosen.items()
            for suffix in suffixes[feature.per]
        )
        shared = (
            column(f"{a.name} {b.name} {name}", feature, a)
            for name, feature in self.chosen.items()
            for a, b in (self.pairs if feature.per == "pair" else ())
        )
        return Signal((*own, *shared), kind="feature", is_bounded=True)

    def apply(self, values: Array) -> Array:
        return compute_features(self.spec, values.swapaxes(1, 2))

    def error(self, values: Array, inherited: Array | float) -> Array | float:
        return feature_errors(self.spec, values.swapaxes(1, 2))

    @property
    def block_size(self) -> int:
        """The run of samples whose sums the chip shares between windows; 0 if too short to pay."""
        window = self.spec.window
        size = math.gcd(window.size, window.step)
        return size if window.slides and 8 <= size < window.size else 0

    def _spectrum_costs(self) -> tuple[int, int, int]:
        """How often the transform halves the window, the length left then, and the bands' bins."""
        size = self.spec.window.size
        halvings = (size & -size).bit_length() - 1
        return halvings, size >> halvings, sum(map(len, self.bins))

    @property
    def sources(self) -> tuple[str, ...]:
        sums = ("tg_sums.h",) * bool(self.needs)
        spectrum = ("tg_spectrum.h",) * ("spectrum" in self.needs)
        return "tg_roots.h", *sums, *spectrum, "tg_feature.h", "tg_features.c.j2"

    def switches(self) -> Mapping[str, object]:
        halvings, rest, bins = self._spectrum_costs()
        # Few bins are cheaper one by one than by transforming the whole.
        few_bins = "peak_frequency" not in self.chosen and 0 < bins < rest / 2 + 2 * halvings
        return {
            **{need: need in self.needs for need in (*_SUMS, "moments", "spectrum")},
            "sums": self.needs,
            "wide_values": self.source.dtype != "int16",
            "blocks": self.block_size,
            "few_bins": few_bins,
            "one_bin": few_bins and bins == 1,
        }

    def constants(self) -> Iterator[Constant]:
        yield Constant("FEATURE_COUNT", self.output.size, "values")
        yield Constant("PAIRED_CHANNELS", self.paired, "all but magnitudes")
        yield Constant("BLOCK_SIZE", self.block_size, "samples; it divides the window and the hop")
        if "spectrum" in self.needs:
            # Rounded to 30 bits even as floats, so that no machine's last bits show.
            points = circle_points(self.spec.window.size, 30)
            circle = (points / 2**30 if self.spec.chip.target.has_fpu else points).tolist()
            about = "cosine and sine at equal steps; as integers, times 2^30"
            yield Constant("CIRCLE", list(map(Row, circle)), about, "tables")

    def ram_bytes(self) -> int:
        size, block = self.spec.window.size, self.block_size
        sums = 32 * self.source.size * (size // block + 2 if block else 2)
        return self.output.nbytes + sums + 16 * size * ("spectrum" in self.needs)

    def instructions(self) -> float:
        size, block, needs = self.spec.window.size, self.block_size, self.needs
        has_fpu, sums = self.spec.chip.target.has_fpu, len(needs.intersection(_SUMS))
        summed = min(self.spec.window.step, size) + 2 * size / block if block else size
        channel = summed * (1.5 + 2.1 * sums) * bool(sums)
        channel += size * 6 * sum(name.endswith("_crossings") for name in self.chosen)
        channel += size * (6 if has_fpu else 28) * ("moments" in needs)
        if "spectrum" in needs:
            term, butterfly, value = (10, 12, 60) if has_fpu else (22, 24, 70)
            halvings, rest, bins = self._spectrum_costs()
            whole = term * rest / 4 + butterfly * halvings + value
            is_whole = "peak_frequency" in self.chosen
            channel += size * (whole if is_whole else min(whole, term * (bins + 1) / 2))
        pairs = sum(len(self.pairs) for feature in self.chosen.values() if feature.per == "pair")
        return self.source.size * channel + 13 * size * pairs + 65 * self.output.size

    def problems(self) -> Iterator[Problem]:
        assert self.spec.sensor
        names, key = self.keys.features, ("features",)
        yield from self.counts_problems("features") if names else ()
        yield from unknown(listed(key, names), list(FEATURES), "feature")
        yield from repeated(names, key, "feature")
        kinds = Counter(feature.per for feature in self.chosen.values())
        count, bands = self.paired, len(self.keys.bands_hz)
        if kinds["band"] and not bands:
            cure = "add `bands_hz`, such as [[0.5, 3], [3, 10]]"
            yield Problem("`band_power` has no bands", cure, key)
        if bands and not kinds["band"]:
            yield Problem("no feature uses these", "add `band_power` to `features`", ("bands_hz",))
        if kinds["pair"] and count == 1:
            yield Problem("`correlation` needs two channels", "remove it", key)
        each = kinds["channel"] + kinds["band"] * bands
        total = len(self.source.columns) * each + kinds["pair"] * math.comb(count, 2)
        if total > _MOST_FEATURES:
            cause = f"these make {total} values, and the most is {_MOST_FEATURES}"
            yield Problem(cause, "use fewer features or channels", key)
        rate, size = self.spec.sensor.rate_hz, self.spec.window.size
        if names and size == 1 and self.spec.is_given("window"):
            yield Problem("features need two samples or more", "enlarge it", ("window", "size"))
        for index in (index for index, bins in enumerate(self.bins) if not bins):
            cause = f"no frequency bin lies in this band: they are {rate / size:g} Hz apart, "
            cure = "widen it, with the lower edge first"
            yield Problem(f"{cause}up to {rate / 2:g} Hz", cure, ("bands_hz", index))

    def model_problems(self, model: Graph) -> Iterator[Problem]:
        count, channels, found = self.output.size, self.source.size, sides(model.input.shape)
        if count != model.input.size:
            cause = f"these make {count} features of {channels} channels, "
            is_raw = model.input.size == self.spec.window.size * channels
            cure = "remove `features`" if is_raw else "list the features and channels of training"
            yield Problem(f"{cause}but the model takes {shown(found)}", cure, ("features",))
        elif len(found) == 2 and found[1] == channels != found[0]:
            cause = f"the model takes {shown(found)}, but features come channel after channel"
            yield Problem(cause, f"train it on a flat list of {count}", ("features",))

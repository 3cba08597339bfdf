"""What each value means, at each stage between a sample and the model."""

import math
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from tflm_gen.ir.graph import Array
from tflm_gen.pipeline.motion import FULL_SCALE_COUNTS
from tflm_gen.pipeline.oldspec.schema import Spec
from tflm_gen.pipeline.oldspec.signal import LANDMARK_VALUES
from tflm_gen.reference.features import FEATURES, Feature

_DIRECTIONS = ("up_x", "up_y", "across_x", "across_y")


@dataclass(frozen=True)
class Column:
    name: str
    unit: float = 1
    """The size of 1 as the chip holds it, in the spec's units."""
    full_scale: float = 1
    """As the chip holds it."""


def is_camera(spec: Spec) -> bool:
    return spec.sensor is not None and spec.sensor.type == "camera"


def frame_shape(spec: Spec) -> tuple[int, int, int]:
    """Rows, columns and colours of a camera's frame."""
    return (96, 96, 3)


def sample_columns(spec: Spec) -> list[Column]:
    """The values of one sample; for a camera, of one pixel."""
    assert spec.sensor
    if is_camera(spec):
        return [Column(colour) for colour in ("red", "green", "blue")]
    if spec.landmarks:
        return [Column(f"{'xy'[index % 2]}{index // 2}") for index in range(LANDMARK_VALUES)]
    if not spec.holds_counts:
        return [Column(name) for name in spec.sensor.channels]
    return [
        Column(name, spec.sensor.units_per_count(name) or 1, FULL_SCALE_COUNTS)
        for name in spec.sensor.channels
    ]


def channel_columns(spec: Spec) -> list[Column]:
    """A sample's values, then those that are derived from them."""
    columns = sample_columns(spec)
    if spec.landmarks and spec.landmarks.directions:
        return columns + [Column(name) for name in _DIRECTIONS]
    units = {column.name: column.unit for column in columns}
    return columns + [
        Column(name, units[axes[0]], FULL_SCALE_COUNTS * math.sqrt(len(axes)))
        for name, axes in spec.magnitude.items()
    ]


def input_columns(spec: Spec) -> list[Column]:
    """The values that `normalize` applies to: the features, or else the channels."""
    if not spec.features:
        return channel_columns(spec)

    def column(name: str, feature: Feature, channel: Column) -> Column:
        full_scale = feature.largest(spec) * math.prod([channel.full_scale] * feature.power)
        return Column(name, math.prod([channel.unit] * feature.power), full_scale)

    chosen = [(name, FEATURES[name]) for name in spec.features]
    suffixes = {"channel": [""], "band": [f" {a:g}-{b:g} Hz" for a, b in spec.bands_hz], "pair": []}
    return [
        column(f"{channel.name} {name}{suffix}", feature, channel)
        for channel in channel_columns(spec)
        for name, feature in chosen
        for suffix in suffixes[feature.per]
    ] + [
        column(f"{a.name} {b.name} {name}", feature, a)
        for name, feature in chosen
        if feature.per == "pair"
        for a, b in combinations(sample_columns(spec), 2)
    ]


def units(columns: list[Column]) -> Array:
    return np.array([column.unit for column in columns])


def normalization(spec: Spec) -> tuple[Array, Array]:
    """The mean and std of each input column."""
    count = len(input_columns(spec))
    mean, std = (spec.normalize.mean, spec.normalize.std) if spec.normalize else ((0.0,), (1.0,))
    return np.broadcast_to(mean, count), np.broadcast_to(std, count)

"""From samples to a model's inputs, stage for stage as on the chip.

samples -> per-sample step -> rows -> windows of rows -> features, if any -> normalize
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tflm_gen.ir.graph import Array, Graph
from tflm_gen.pipeline.oldspec.schema import Spec
from tflm_gen.reference.columns import (
    channel_columns,
    frame_shape,
    input_columns,
    is_camera,
    normalization,
    sample_columns,
    units,
)
from tflm_gen.reference.features import FEATURES, compute_features
from tflm_gen.reference.frames import Encode, pixel_values
from tflm_gen.reference.landmarks import hand_values

_BATCH_VALUES = 1 << 19


@dataclass(frozen=True)
class Windows:
    inputs: Array
    """float32, one for each window: normalized, but not yet quantized."""
    ends: Array
    """How many samples had been consumed when each was complete."""
    rejected: Array
    """Whether each holds a frame of landmarks that is no usable hand."""


def sample_width(spec: Spec) -> int:
    """How many numbers a recording holds for each sample."""
    return math.prod(frame_shape(spec)) if is_camera(spec) else len(sample_columns(spec))


def iter_windows(
    spec: Spec, values: Array, encode: Encode | None = None, is_take: bool = False
) -> Iterator[Windows]:
    """The windows of one unbroken stretch of samples, which are in the spec's units.

    They come in pieces of bounded size. There is always one, though it may be empty.
    """
    size = spec.window.size
    (rows,), (rejected,) = sample_rows(spec, values[None], encode)
    ends = window_ends(spec, rows, is_take)
    for part in _batches(len(ends), size * math.prod(rows.shape[1:])):
        places = ends[part, None] + np.arange(-size, 0)
        yield Windows(row_inputs(spec, rows[places]), ends[part], rejected[places].any(1))


def cut_windows(spec: Spec, windows: Array, encode: Encode | None = None) -> Windows:
    """For windows that are already cut, [N, size, ...], each taken on its own."""
    inputs, rejected = [], []
    for part in _batches(len(windows), math.prod(windows.shape[1:])):
        rows, rejected_rows = sample_rows(spec, windows[part], encode)
        inputs.append(row_inputs(spec, rows))
        rejected.append(rejected_rows.any(1))
    ends = (np.arange(len(windows)) + 1) * spec.window.size
    return Windows(np.concatenate(inputs), ends, np.concatenate(rejected))


def window_inputs(spec: Spec, windows: Array, encode: Encode | None = None) -> Array:
    return cut_windows(spec, windows, encode).inputs


def to_counts(spec: Spec, values: Array) -> Array:
    """As the sensor would give them: rounded, halves away from zero, and clipped to its range."""
    steps = np.nan_to_num(values / units(sample_columns(spec))).clip(-32768, 32767)
    return np.asarray(np.trunc(steps + np.copysign(0.5, steps)), np.int16)


def with_magnitudes(spec: Spec, counts: Array) -> Array:
    names = [column.name for column in sample_columns(spec)]
    vectors = (counts[..., list(map(names.index, axes))] for axes in spec.magnitude.values())
    lengths = [np.sqrt(np.square(v, dtype=np.float64).sum(-1, keepdims=True)) for v in vectors]
    return np.concatenate([counts, *(np.rint(v).astype(np.int32) for v in lengths)], -1)


def trigger_weights(spec: Spec) -> Array:
    """What 1 of each sample value, as the chip holds it, adds to the trigger's sum."""
    assert spec.capture_trigger
    columns, chosen = sample_columns(spec), spec.capture_trigger.channels
    return units(columns) * [not chosen or column.name in chosen for column in columns]


def window_ends(spec: Spec, rows: Array, is_take: bool = False) -> Array:
    """How many rows have come when each window is complete.

    The first row of a take may be a rise. After a start or a loss it may be the middle of a burst.
    """
    size, trigger = spec.window.size, spec.window.trigger
    if not trigger:
        return np.arange(size, len(rows) + 1, spec.window.step)
    weights = enumerate(trigger_weights(spec))
    activity = sum(np.abs(rows[:, index], dtype=np.float64) * weight for index, weight in weights)
    # A sum that equals the threshold does not pass it, whichever way its last bit was rounded.
    threshold = trigger.threshold if spec.holds_counts else float(np.float32(trigger.threshold))
    is_active = np.asarray(activity > threshold * (1 + 1e-12))
    rises = np.flatnonzero(is_active & ~np.append(False, is_active[:-1]))
    ends, free_from = [], 0
    for rise in rises.tolist():
        if rise >= free_from:
            free_from = rise - trigger.before + size
            # A window that lacks its start still runs its course, so that its tail opens no other.
            if rise >= max(trigger.before, not is_take) and free_from <= len(rows):
                ends.append(free_from)
    return np.array(ends, np.int64)


def block_size(spec: Spec) -> int:
    """The run of samples whose sums the chip shares between windows; 0 if too short to pay."""
    window = spec.window
    size = math.gcd(window.size, window.step)
    return size if spec.features and not window.trigger and 8 <= size < window.size else 0


def window_ram_bytes(spec: Spec, encoder: Graph | None, model: Graph) -> int:
    """At most what the ring buffer and the pipeline's tables take."""
    if not spec.sensor:
        return 0
    if is_camera(spec):
        row_size = encoder.output.size if encoder else sample_width(spec)
    else:
        row_size = len(channel_columns(spec))
    if spec.features:
        value_bytes = 4 if spec.magnitude else 2
    else:
        value_bytes = np.dtype(model.input.dtype).itemsize
    size, block = spec.window.size, block_size(spec)
    sums = 32 * row_size * (size // block + 2 if block else 2) if spec.features else 0
    has_spectrum = any("spectrum" in FEATURES[name].needs for name in spec.features)
    tables = 512 + 24 * len(input_columns(spec))
    return size * (row_size * value_bytes + 16 * has_spectrum) + sums + tables


def _batches(count: int, item_size: int) -> list[slice]:
    step = max(1, _BATCH_VALUES // max(1, item_size))
    return [slice(start, start + step) for start in range(0, max(1, count), step)]


def sample_rows(spec: Spec, streams: Array, encode: Encode | None) -> tuple[Array, Array]:
    """The per-sample step on [streams, samples, ...], and which samples it rejects."""
    if spec.landmarks:
        return hand_values(spec.landmarks, streams)

    def step(samples: Array) -> Array:
        if is_camera(spec):
            pixels = pixel_values(spec, samples)
            return encode(pixels) if encode else pixels
        if spec.holds_counts:
            return with_magnitudes(spec, to_counts(spec, samples))
        return np.asarray(samples, np.float32)

    samples = streams.reshape(math.prod(streams.shape[:2]), *streams.shape[2:])
    parts = _batches(len(samples), math.prod(samples.shape[1:]))
    rows = np.concatenate([step(samples[part]) for part in parts])
    return rows.reshape(*streams.shape[:2], *rows.shape[1:]), np.zeros(streams.shape[:2], bool)


def row_inputs(spec: Spec, windows: Array) -> Array:
    """The window step, on [windows, size, ...] of rows."""
    if spec.features:
        windows = compute_features(spec, windows.swapaxes(1, 2))
    if not is_camera(spec):
        mean, std = normalization(spec)
        windows = (windows * units(input_columns(spec)) - mean) / std
    if spec.window.channels_first:
        windows = windows.swapaxes(1, 2)
    return np.ascontiguousarray(windows, np.float32)

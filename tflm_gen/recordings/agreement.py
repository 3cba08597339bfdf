"""Checks a file's values, in the spec's units, against what the sensor can give."""

import math
from collections import defaultdict
from itertools import compress
from pathlib import Path

import numpy as np

from tflm_gen.errors import bad_file
from tflm_gen.ir.graph import Array
from tflm_gen.pipeline.sensors.source import unit_size
from tflm_gen.recordings.contents import Contents
from tflm_gen.recordings.expected import Expected, channel_unit, sensor_ranges
from tflm_gen.recordings.notes import Notes

_USUAL_RANGES = {"accel": (2, 4, 8), "gyro": (125, 250, 500, 1000)}
_SMALLER_RANGE = "the chip will see larger values, so use one range for training and on the chip"
_STUCK = 0.01
"""An axis that moves less than this share of the sensor's liveliest is stuck."""
_FEWEST_TO_JUDGE = 16
_SURVEYED_SAMPLES = 100_000


def check_values(path: Path, contents: Contents, expected: Expected, notes: Notes) -> None:
    for key, wanted in sensor_ranges(expected.sensor).items():
        if (found := contents.declared.ranges.get(key, wanted)) != wanted:
            cause = f"recorded with {key} {found:g}, but the spec's range is {wanted:g}"
            notes.add(
                path, cause, _SMALLER_RANGE if found < wanted else "it is clipped as on the chip"
            )
    for column, channel in enumerate(expected.channels):
        own = _file_of(channel, path, contents)
        _check_range(own, contents.values[:, column], channel, expected, notes)
    if (
        expected.size > 1
        and expected.channels
        and not (expected.is_landmarks or expected.is_model_only)
    ):
        _note_stuck(path, contents, expected, notes)


def check_landmarks(path: Path, values: Array) -> None:
    """Refuses landmarks outside the picture, for a spec that would clip them."""
    if np.mean((values < -0.05) | (values > 1.05)) > 0.4:
        cause = "its landmarks are not fractions of the picture, and would be clipped to 0 and 1"
        raise bad_file(
            path, cause, "set `landmarks.clip: false`, or divide them by the picture's size"
        )


def stuck_columns(axes: Array) -> Array:
    """Which axes of one sensor stand still while another moves."""
    spread = axes.std(axis=0, dtype=np.float64)
    return np.asarray(spread < _STUCK * spread.max())


def _file_of(channel: str, path: Path, contents: Contents) -> Path:
    return contents.declared.paths.get(channel.partition("_")[0], path)


def _note_stuck(path: Path, contents: Contents, expected: Expected, notes: Notes) -> None:
    if len(values := contents.values) < _FEWEST_TO_JUDGE:
        return
    some = np.asfortranarray(values[:: 1 + len(values) // _SURVEYED_SAMPLES])  # for speed
    is_stuck = some.min(axis=0) == some.max(axis=0)
    if is_stuck.all():
        return
    for section in filter(None, (expected.sensor.accel, expected.sensor.gyro)):
        own = [expected.sensor.section_of(channel) is section for channel in expected.channels]
        if any(own):
            is_stuck[own] |= stuck_columns(some[:, own])
    by_file = defaultdict(list)
    for channel in compress(expected.channels, is_stuck):
        by_file[_file_of(channel, path, contents)].append(channel)
    for file, stuck in by_file.items():
        cause = f"{', '.join(stuck[:12])} never {'move' if stuck[1:] else 'moves'}"
        notes.add(file, cause, "check the sensor, and record again if it was stuck")


def _check_range(path: Path, values: Array, channel: str, expected: Expected, notes: Notes) -> None:
    if not (full_scale := expected.sensor.full_scale(channel)):
        return
    peak = max(float(values.max()), -float(values.min()))
    kind, unit = channel.partition("_")[0], channel_unit(expected.sensor, channel)
    subject = f"{kind} values" if unit else "values"
    if peak > full_scale * 1.01:
        cause = f"{subject} pass the spec's range of {full_scale:g} {unit or ''}".rstrip()
        notes.add(path, cause, "they are clipped as on the chip, so check the range and the unit")
    elif (section := expected.sensor.section_of(channel)) and peak < full_scale * 0.9:
        usual = [size * unit_size(section.unit, section.full_scale) for size in _USUAL_RANGES[kind]]
        limit = next((size for size in usual if math.isclose(size, peak, rel_tol=0.005)), None)
        if limit and 5 <= np.count_nonzero(np.abs(values) > peak * 0.9999) < len(values) / 2:
            cause = f"{subject} clip at {limit:g} {unit}, but the spec's range is {full_scale:g}"
            notes.add(path, cause, _SMALLER_RANGE)

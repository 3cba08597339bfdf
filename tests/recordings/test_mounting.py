"""Recordings from a sensor that was mounted otherwise."""

from dataclasses import replace

import numpy as np
import pytest

from tests.evaluation.streams import as_json, saved
from tests.support.recordings import (
    LABELS,
    load_with_warnings,
    motion_spec,
    write_largest_channel_model,
    write_spec,
)
from tflm_gen.api import Recording, save_recordings
from tflm_gen.errors import InputError
from tflm_gen.pipeline.sensors.source import AXES
from tflm_gen.recordings.rotations import matrix_of, mountings, turned


def takes(seed, channels=AXES[:3]):
    """Level, with a push along x or a swing along y, and some turning."""
    random, time = np.random.default_rng(seed), np.linspace(0, 1, 40)[:, None]
    shapes = {0: np.sin(2 * np.pi * time) * [1, 0.3, 0, 90, 0, 0]}
    shapes[1] = np.cos(2 * np.pi * time) * [0, 0.6, 0.2, 0, 0, 50]
    return [
        Recording(
            LABELS[x],
            (shape + random.normal([0, 0, 1, 0, 0, 0], [0.05] * 3 + [3] * 3, (40, 6)))[
                :, : len(channels)
            ],
        )
        for x, shape in [*shapes.items()] * 3
    ]


def mounted(recordings, channels, matrix):
    """As a sensor gives them that `matrix` would mend."""
    return [replace(r, values=turned(r.values, channels, matrix.T)) for r in recordings]


@pytest.mark.parametrize("channels", [AXES[:3], AXES], ids=["accel", "both"])
@pytest.mark.parametrize("axes", ["x, -y, -z", "-x, y, -z", "y, x, -z", "z, x, y", "x, z, -y"])
def test_the_axes_that_it_names_mend_them(axes, channels, tmp_path):
    spec, data = motion_spec(tmp_path, channels), tmp_path / "data"
    for seed in range(2):
        save_recordings(spec, takes(seed, channels), data / "first")
    odd = mounted(takes(2, channels), channels, matrix_of(axes.split(", ")))
    save_recordings(spec, odd, data / "a second")
    (warning,) = load_with_warnings(spec, data)[1].splitlines()
    assert "first" not in warning.replace(str(tmp_path), "")
    assert f"otherwise, `axes: [{axes}]` mends it" in warning
    spec = motion_spec(tmp_path, channels, axes={"a second": axes.split(", ")})
    mended, warnings = load_with_warnings(spec, data)
    assert not warnings
    np.testing.assert_allclose(mended[0].values, takes(2, channels)[0].values, atol=1e-5)


def test_its_advice_allows_for_the_axes_that_are_set(tmp_path):
    spec = motion_spec(tmp_path, axes={"odd": ["y", "-x", "z"]})
    spec = spec.model_copy(
        update={"sensor": spec.sensor.model_copy(update={"axes": ("z", "x", "y")})}
    )
    save_recordings(spec, takes(0), tmp_path / "data/first")
    save_recordings(
        spec, mounted(takes(1), AXES[:3], matrix_of(["x", "-y", "-z"])), tmp_path / "data/odd"
    )
    warning = load_with_warnings(spec, tmp_path / "data")[1]
    assert "`axes: [x, -y, -z]` mends it" in warning
    assert "`axes: [z, -x, -y]` under `sensor`" in warning


def test_a_label_may_stand_for_a_pose(tmp_path):
    spec, flipped = motion_spec(tmp_path), matrix_of(["x", "-y", "-z"])
    for seed in range(2):
        both = takes(seed)
        save_recordings(
            spec, [*both[::2], *mounted(both[1::2], AXES[:3], flipped)], tmp_path / "data"
        )
    assert not load_with_warnings(spec, tmp_path / "data")[1]


def test_axes_cannot_draw_on_a_channel_that_is_not_read(tmp_path):
    spec = motion_spec(tmp_path, AXES[:2], axes={"*": ["z", "y", "-x"]})
    save_recordings(spec, takes(0, AXES[:2]), tmp_path / "data")
    with pytest.raises(InputError, match="not among the spec's channels"):
        load_with_warnings(spec, tmp_path / "data")


def test_there_are_as_many_mountings_as_the_channels_show():
    assert [len(mountings(x)) for x in (AXES, AXES[3:], AXES[:2], AXES[:1], ["a"])] == [
        24,
        24,
        8,
        2,
        1,
    ]


@pytest.mark.parametrize("length", [4, 12])
def test_eval_finds_the_mounting_that_the_model_was_trained_for(length, tmp_path):
    write_largest_channel_model(tmp_path / "model.tflite")
    sensor = {"type": "custom", "rate_hz": 10, "channels": list(AXES[3:])}
    sensor["gyro"] = {"range_dps": 2000, "unit": "dps"}
    spec = write_spec(tmp_path, sensor=sensor, decision={"background": "idle"})
    good = [Recording(LABELS[x], np.tile(np.eye(3)[x] * 99, (length, 1))) for x in (0, 1) * 5]
    assert not as_json("eval", spec, saved(spec, *good))["warnings"]
    odd = saved(spec, *mounted(good, AXES[3:], matrix_of(["y", "x", "-z"])), folder="odd")
    # These takes cannot tell a turned sensor from swapped labels, so both are named.
    swap, warning = as_json("eval", spec, odd)["warnings"]
    assert "its outputs look like [left swipe, circle, idle]" in swap
    assert "otherwise, `axes: [y, x, -z]` mends it" in warning

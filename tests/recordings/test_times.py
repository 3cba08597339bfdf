"""Clocks: the order of rows, gaps, and rates."""

import re
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.recordings import ACCEL, assert_takes, motion_spec, rows
from tflm_gen.api import Span, load_recordings
from tflm_gen.errors import InputError
from tflm_gen.recordings.resampling import resample

START = datetime(2026, 3, 1, 11, 59, 59, 900_000, UTC)
SECONDS = np.arange(40) / 100 + 600 * (np.arange(40) >= 20)
"""Two takes, ten minutes apart."""


def dated(form):
    return lambda seconds: f"{START + timedelta(seconds=seconds):{form}}"


CLOCKS = {
    "ISO": dated("%Y-%m-%dT%H:%M:%S.%f"),
    "ISO in UTC": dated("%Y-%m-%dT%H:%M:%S.%fZ"),
    "with an offset": dated("%Y-%m-%d %H:%M:%S.%f+05:30"),
    "European": dated('"%d.%m.%Y %H:%M:%S,%f"'),
    "American": dated("%m/%d/%Y %I:%M:%S.%f %p"),
    "time of day": dated("%H:%M:%S.%f"),
    "a spreadsheet's days": lambda seconds: 46082.5 + seconds / 86400,
    "a spreadsheet's minutes": lambda seconds: f"{seconds // 60:02.0f}:{seconds % 60:05.2f}",
    "seconds": lambda seconds: round(seconds, 2),
    "milliseconds": lambda seconds: round(seconds * 1000),
    "nanoseconds since 1970": lambda seconds: 1_700_000_000 * 10**9 + round(seconds * 1000) * 10**6,
    "a counter": lambda seconds: round(seconds * 100),
}


def timed(times, values=ACCEL, header="timestamp,ax,ay,az\n"):
    return header + rows([time, *row] for time, row in zip(times, values, strict=True))


@pytest.fixture(scope="module")
def spec(tmp_path_factory):
    return motion_spec(tmp_path_factory.mktemp("spec"))


@pytest.mark.parametrize("clock", CLOCKS.values(), ids=CLOCKS)
@pytest.mark.parametrize("header", ["timestamp,ax,ay,az\n", "Host time,ax,ay,az\n", ""])
@pytest.mark.parametrize("order", [1, -1], ids=["oldest first", "newest first"])
def test_a_gap_ends_a_take(read, clock, header, order):
    text = timed([*map(clock, SECONDS.tolist())][::order], ACCEL[::order], header)
    recordings, warnings = read(text)
    assert_takes(recordings, ["circle"] * 2, [ACCEL[:20], ACCEL[20:]])
    assert not warnings


@pytest.mark.parametrize("form", ["{} -> {}", "[{}] {}", "{} imu: {}", "{} {}", "I ({}) imu: {}"])
def test_a_gap_in_a_log_s_clock_ends_a_take(read, form):
    stamps = map(CLOCKS["milliseconds" if "(" in form else "time of day"], SECONDS.tolist())
    lines = (form.format(stamp, rows([row])) for stamp, row in zip(stamps, ACCEL, strict=True))
    assert_takes(read("".join(lines), "circle.log")[0], ["circle"] * 2, [ACCEL[:20], ACCEL[20:]])


@pytest.mark.parametrize("form", ["{}: {}", "Sample {}: {}"])
def test_a_number_before_a_colon_is_a_clock(read, form):
    pairs = zip(map(CLOCKS["a counter"], SECONDS.tolist()), ACCEL, strict=True)
    text = "".join(form.format(number, rows([row])) for number, row in pairs)
    assert_takes(read(text, "circle.log")[0], ["circle"] * 2, [ACCEL[:20], ACCEL[20:]])


def test_one_readable_clock_is_enough(read):
    times = (f"noon,{seconds}" for seconds in SECONDS)
    text = timed(times, header="timestamp,elapsed (s),ax,ay,az\n")
    assert_takes(read(text)[0], ["circle"] * 2, [ACCEL[:20], ACCEL[20:]])


def test_an_array_of_times(tmp_path, spec):
    np.savez(tmp_path / "circle.npz", x=ACCEL[::-1], time=SECONDS[::-1])
    assert_takes(load_recordings(spec, tmp_path), ["circle"] * 2, [ACCEL[:20], ACCEL[20:]])


def test_labels_follow_rows_that_are_newest_first(read):
    labelled = [[*row, "idle" if index < 30 else "circle"] for index, row in enumerate(ACCEL)]
    text = timed(range(390, -1, -10), labelled[::-1], "time,ax,ay,az,label\n")
    assert read(text, "all.csv")[0][0].spans == (Span("idle", 0, 30), Span("circle", 30, 40))


LONG = np.tile(ACCEL, (15, 1))
STEPS = np.arange(600)
UNEVEN = {
    "whole seconds": (STEPS + 37) // 100 * 1000,
    "bursts": STEPS // 8 * 80 + STEPS % 8 * 0.01,
    "jitter": STEPS * 10 + np.random.default_rng(0).uniform(0, 9, 600).round(),
    "a slow crystal": STEPS * 10.2,
}


@pytest.mark.parametrize("times", UNEVEN.values(), ids=UNEVEN)
def test_an_uneven_clock_at_the_spec_s_rate_changes_nothing(read, times):
    recordings, warnings = read(timed(times, LONG, "time_ms,ax,ay,az\n"))
    assert_takes(recordings, ["circle"], [LONG])
    assert not warnings


def test_a_counter_may_wrap(read):
    assert_takes(read(timed(STEPS % 256, LONG, "seq,ax,ay,az\n"))[0], ["circle"], [LONG])


FASTER = {
    "times with a unit": (timed(STEPS / 400, LONG, "time (s),ax,ay,az\n"), {}),
    "dates": (timed(map(CLOCKS["ISO"], (STEPS / 400).tolist()), LONG), {}),
    "time_unit": (timed(STEPS * 2.5, LONG), {"time_unit": "ms"}),
    "rate_hz": (rows(LONG), {"rate_hz": 400}),
    "our own line": ("# rate_hz: 400\n" + rows(LONG), {"rate_hz": 50}),
    "a title": ("Sampling rate,400 Hz\nax,ay,az\n" + rows(LONG), {}),
}


@pytest.mark.parametrize(("text", "keys"), FASTER.values(), ids=FASTER)
def test_a_faster_recording_is_averaged_down(read, tmp_path, text, keys):
    (take,), warnings = read(text, spec=motion_spec(tmp_path, **keys))
    np.testing.assert_allclose(take.values, LONG.reshape(-1, 4, 3).mean(axis=1), atol=1e-5)
    assert "recorded at 400 Hz, and resampled to the spec's 100 Hz" in warnings


def test_each_take_has_its_own_rate_and_keeps_its_spans(read):
    labelled = [[*row, "idle" if index % 20 < 8 else "circle"] for index, row in enumerate(ACCEL)]
    times = np.append(np.arange(20) * 10, 9000 + np.arange(20) * 5)
    takes, _ = read(timed(times, labelled, "t_ms,ax,ay,az,label\n"), "all.csv")
    assert [take.spans for take in takes] == [
        (Span("idle", 0, 8), Span("circle", 8, 20)),
        (Span("idle", 0, 4), Span("circle", 4, 10)),
    ]


@pytest.mark.parametrize(
    ("times", "heading", "message"),
    [
        (STEPS * 20, "t_ms", "recorded at 50 Hz, which cannot be resampled"),
        (STEPS * 2.5, "t", "no unit, and suggest 400 Hz where the spec has 100; give their unit"),
        (STEPS // 2 * 10, "t_ms", "too uneven"),
        (np.cumsum(np.where(STEPS < 300, 4, 16)), "t_ms", "too uneven"),
        (["noon"] * 600, "time", "'noon' under 'time' is no time"),
    ],
    ids=["slower", "no unit", "two sensors", "two rates", "words"],
)
def test_a_rate_that_cannot_be_met_is_refused(read, times, heading, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read(timed(times, LONG, f"{heading},ax,ay,az\n"))


def test_the_spec_may_overrule_a_clock(read, tmp_path):
    text = timed(STEPS * 20, LONG, "t_ms,ax,ay,az\n")
    assert_takes(read(text, spec=motion_spec(tmp_path, rate_hz=100))[0], ["circle"], [LONG])


@given(reading=st.integers(1, 40), extra=st.integers(0, 300), length=st.integers(0, 200))
def test_resampling_is_the_mean_over_each_sample_s_time(reading, extra, length):
    """A reading lasts `reading` ticks and a sample `extra` more, as in the firmware."""
    values, sample = LONG[: length + 1], reading + extra
    ticks = np.repeat(values, reading, axis=0)
    wanted = ticks[: len(ticks) // sample * sample].reshape(-1, sample, 3).mean(axis=1)
    np.testing.assert_allclose(resample(values, sample / reading), wanted, atol=1e-6)

"""Takes of any length: where they start and end, and how they are fitted to the window."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.pipeline import (
    ACCEL,
    NO_FPU,
    CPipeline,
    classifier,
    make_spec,
    to_counts,
    write_spec,
)
from tflm_gen.pipeline.checks import spec_problems
from tflm_gen.pipeline.pipeline import Pipeline

COUNTS = {"type": "custom", "rate_hz": 10, "channels": ["a"], "range": 32768}
FLOATS = {"type": "custom", "rate_hz": 10, "channels": ["a", "b", "c"]}
TOO_SHORT, TOO_LONG = 100, 101
RISE = {"threshold": 4}

# A digit for each sample, and a mark under each that a take holds: [ for its first, ] its last.
STORIES = {
    "a count": ({"trigger": RISE, "length": 3}, "0509050", " [-] "),
    "quiet": ({"trigger": RISE, "quiet": {"ms": 200}}, "05050005500", " [---] [--]"),
    "a lower threshold for quiet": (
        {"trigger": RISE, "quiet": {"ms": 100, "threshold": 1}},
        "0532100",
        " [--]",
    ),
    "a count or quiet, whichever is first": (
        {"trigger": RISE, "quiet": {"ms": 100}, "length": 4},
        "0500555550",
        " [] [--]",
    ),
    "earlier samples": ({"trigger": RISE | {"before": 2}, "length": 4}, "0005000", " [--]"),
    "a hold-off": (
        {"trigger": RISE | {"hold_off_ms": 300}, "length": 2},
        "05000505000",
        " []    []",
    ),
    "too short": ({"trigger": RISE, "quiet": {"ms": 100}, "shortest": 3}, "0500550", "    [-]"),
    "too long": ({"trigger": RISE, "quiet": {"ms": 100}, "longest": 3}, "055550550", "      [-]"),
    "the application": ({}, "00500", "[---]"),
    "quiet waits for a movement": ({"quiet": {"ms": 100, "threshold": 4}}, "005500", "[---]"),
}


@pytest.mark.parametrize(("window", "story", "expected"), STORIES.values(), ids=STORIES)
def test_what_starts_and_ends_a_take(window, story, expected):
    spec = make_spec(sensor=COUNTS, window={"size": 4, "fit": "resample"} | window)
    assert not list(spec_problems(spec))
    marks = [" "] * len(story)
    for start, end in Pipeline(spec).window.spans(np.int16([[int(x)] for x in story])):
        marks[start:end] = "[" + "-" * (end - start - 2) + "]"
    assert "".join(marks).rstrip() == expected.rstrip()


def plain_fit(fit, take, size):
    if fit == "resample":
        times = np.linspace(0, len(take) - 1, size)
        return np.stack([np.interp(times, np.arange(len(take)), x) for x in take.T], 1)
    mode = "edge" if fit == "pad_edge" else "constant"
    return np.pad(take, ((0, size), (0, 0)), mode)[:size]


@pytest.mark.parametrize("fit", ["resample", "pad_edge", "pad_zero"])
@pytest.mark.parametrize("sensor", [ACCEL, FLOATS], ids=["counts", "floats"])
def test_a_marked_take_is_fitted_before_it_is_normalized(fit, sensor, tmp_path):
    keys = {"sensor": sensor, "normalize": {"mean": [1, 0, -1], "std": 2}}
    window = {"size": 7, "fit": fit, "longest": 30, "shortest": 2}
    chip = CPipeline(write_spec(tmp_path, classifier([7, 3]), window=window, **keys))
    random = np.random.default_rng(0)
    for length in (2, 30, 6, 7, 8, 19):
        take = random.uniform(-4, 4, (length, 3))
        assert chip.take(to_counts(chip.spec, take)) == 0
        expected = (plain_fit(fit, take, 7) - [1, 0, -1]) / 2
        (reference,) = next(Pipeline(chip.spec).windows(take)).inputs
        np.testing.assert_allclose(reference, expected, atol=1 / 16384)
        np.testing.assert_allclose(chip.model_input().reshape(7, 3), reference, atol=1e-6)
    statuses = [chip.take(to_counts(chip.spec, np.zeros((n, 3)))) for n in (0, 1, 31, 99, 30)]
    assert statuses == [TOO_SHORT, TOO_SHORT, TOO_LONG, TOO_LONG, 0]


def test_a_gap_spoils_a_marked_take(tmp_path):
    chip = CPipeline(
        write_spec(tmp_path, classifier([4, 3]), window={"size": 4, "fit": "pad_edge"})
    )
    sample = np.zeros(3, np.int16).ctypes
    chip.c.demo_pipeline_begin_take()
    chip.c.demo_pipeline_push(sample)
    chip.c.demo_pipeline_restart(1)
    chip.c.demo_pipeline_push(sample)
    assert not chip.c.demo_pipeline_end_take() & 1
    assert chip.take(np.zeros((2, 3), np.int16)) == 0
    assert not chip.c.demo_pipeline_end_take() & 1


TRIGGERED = {
    "count": {"trigger": RISE | {"before": 2, "hold_off_ms": 300}, "length": 5},
    "quiet": {"trigger": RISE | {"before": 1}, "quiet": {"ms": 200}, "shortest": 5, "longest": 9},
    "high quiet": {"trigger": RISE, "quiet": {"ms": 200, "threshold": 6}, "length": 6},
    "scaled": {"trigger": {"threshold": 1.5, "scaled": True}, "quiet": {"ms": 100}},
}


@pytest.mark.parametrize("window", TRIGGERED.values(), ids=TRIGGERED)
def test_the_chip_finds_the_takes_of_the_reference(window, tmp_path):
    keys = {"sensor": COUNTS, "normalize": {"mean": 1, "std": 2}, "board": NO_FPU}
    window = {"size": 4, "fit": "resample"} | window
    chip = CPipeline(write_spec(tmp_path, classifier([4]), window=window, **keys))

    @given(st.lists(st.sampled_from([0, 0, 0, 1, -3, 4, 5, -5, 9]), min_size=1, max_size=80))
    def check(values):
        samples = np.int16(values)[:, None]
        found = {end: chip.model_input() for end in chip.windows(samples) if chip.status() == 0}
        expected = next(Pipeline(chip.spec).windows(samples))
        assert list(found) == expected.ends.tolist()
        np.testing.assert_allclose(np.ravel([*found.values()]), expected.inputs.ravel(), atol=1e-3)

    check()


def test_a_scaled_threshold_is_on_the_normalized_values():
    keys = {
        "sensor": COUNTS | {"channels": ["a", "b"]},
        "normalize": {"mean": [10, 0], "std": [1, 100]},
    }
    spec = make_spec(window={"size": 1, "trigger": {"threshold": 2, "scaled": True}}, **keys)
    samples = np.int16([[10, 0], [11, 100], [10, 0], [9, 101], [10, 0], [10, -201]])
    assert Pipeline(spec).window.spans(samples)[:, 0].tolist() == [3, 5]


FIT = {"size": 10, "fit": "resample"}
FAULTS = {
    "nothing ends a take": {"window": FIT | {"trigger": {"threshold": 3}}},
    "without `fit`": {"window": {"size": 10, "longest": 20}},
    "a fit takes one window": {"window": FIT | {"hop": 2}},
    "either a trigger or a button": {
        "window": {"size": 10, "button": {"pin": 1}, "trigger": {"threshold": 3}}
    },
    "nothing says what is quiet": {"window": FIT | {"quiet": {"ms": 100}}},
    "gravity alone": {"window": FIT | {"quiet": {"ms": 100, "threshold": 0.5}}},
    "every take would need 50": {"window": FIT | {"shortest": 50, "longest": 20}},
    "no take outlasts": {"window": FIT | {"length": 50, "longest": 20}},
    "pin is not known": {"window": FIT | {"button": {}}, "board": None, "target": "esp32c3"},
    "no mean and std": {"window": {"size": 10, "trigger": {"threshold": 3, "scaled": True}}},
    "records the takes that are marked": {"window": FIT, "collection": {"trigger": 3}},
    "holds no zeros": {"window": {"size": 10, "zero_start": 10}},
    "not of features": {"window": {"size": 10}, "features": ["std"], "normalize": "window"},
    "none would be calibrated": {"window": {"size": 10}, "calibration": {"samples": 10}},
}


@pytest.mark.parametrize(("cause", "keys"), FAULTS.items(), ids=FAULTS)
def test_refusals(cause, keys):
    (problem,) = spec_problems(make_spec(**keys))
    assert cause in problem.cause

"""Recall, false triggers and their gates."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.evaluation.streams import (
    SENSOR,
    as_json,
    run,
    saved,
    scored_as,
    stream,
    write_transparent_spec,
)
from tests.evaluation.test_eval import looks_like
from tests.support.recordings import (
    LABELS,
    make_spec,
    rows,
    write_largest_channel_model,
    write_spec,
)
from tflm_gen.api import Recording, Span
from tflm_gen.commands.evaluation.intervals import median_interval, rate_interval, share_interval
from tflm_gen.commands.evaluation.joined import Joined
from tflm_gen.commands.evaluation.scoring import Scored
from tflm_gen.pipeline.signal import Windows
from tflm_gen.pipeline.stages.decider import decide

BOTH = [(0, 0, 0.9, 5), (1, 1, 0.9, 5)]


@pytest.fixture
def spec(tmp_path):
    return write_transparent_spec(tmp_path)


def test_the_intervals_are_those_of_the_tables():
    assert share_interval(83, 90) == pytest.approx((0.8481, 0.9618), abs=1e-4)
    assert rate_interval(0, 2) == pytest.approx((0, 3.689 / 2), rel=0.01)
    assert rate_interval(10, 1) == pytest.approx((4.795, 18.39), rel=0.003)
    assert median_interval(range(1, 101)) == (40, 61)
    assert median_interval([1, 2, 3, 4, 5]) is None


@pytest.mark.parametrize("hop", [3, 20, 100])
def test_every_gesture_is_scored_though_it_is_longer_than_the_window(hop, tmp_path):
    write_largest_channel_model(tmp_path / "model.tflite", size=100)
    decision = {"background": ["idle"], "vote": {"need": 1, "of": 1}}
    spec = write_spec(tmp_path, sensor=SENSOR, window={"size": 100, "hop": hop}, decision=decision)
    values = np.vstack([looks_like(x, n) for _ in range(30) for x, n in ((2, 156), (0, 101))] * 2)
    spans = tuple(Span("circle", 257 * n + 156, 257 * n + 257) for n in range(30))
    found = as_json("eval", spec, saved(spec, Recording("", values[: 257 * 30 + 156], spans=spans)))
    assert (found["gestures"], found["classes"]["circle"]["samples"]) == (30, 30)


@pytest.mark.parametrize(("least", "hits"), [(0.5, 3), (0.7, 2), (0.9999999, 0)])
def test_single_takes_go_through_the_decision(least, hits, tmp_path):
    spec = write_transparent_spec(tmp_path, {"min_confidence": least, "average": 3})
    takes = [Recording(LABELS[0], scored_as(0, share, 1)) for share in (0.6, 0.8, 0.9)]
    data = saved(spec, *takes, Recording("idle", scored_as(1, 0.8, 1)))
    found = as_json("eval", spec, data)
    assert (found["hits"], found["gestures"], found["false_triggers"]) == (hits, 3, hits > 0)
    assert (found["false_triggers_per_hour"], found["continuous"]) == (None, None)
    assert "Takes too short for a vote: 4" in run("eval", spec, data).stdout


def test_a_gesture_with_no_window_is_missed(tmp_path):
    write_largest_channel_model(tmp_path / "model.tflite")
    spec = write_spec(tmp_path, sensor=SENSOR)
    found = as_json(
        "eval", spec, saved(spec, *(Recording("circle", looks_like(0, n)) for n in (3, 4, 9)))
    )
    assert (found["hits"], found["gestures"]) == (2, 3)


@pytest.mark.parametrize(
    ("name", "column", "keys", "options"),
    [
        ("background/walk.csv", "", {}, []),
        ("Background_2.csv", "", {}, []),
        ("walk.csv", "", {}, ["--label", "background"]),
        ("walk.csv", "", {"recordings": {"background": "walk"}}, []),
        ("day.csv", ",background", {}, []),
    ],
)
def test_ordinary_life_needs_no_class(name, column, keys, options, tmp_path):
    spec = write_transparent_spec(tmp_path, {"background": [], "min_confidence": 0.95}, **keys)
    path = tmp_path / "data" / name
    path.parent.mkdir(parents=True)
    values = stream([(None, 0, 0.99, 4)] * 3, pause=87).values
    timed = np.column_stack([np.arange(360) / 10, values])
    path.write_text(f"time (s),a,b,c{',label' * bool(column)}\n" + rows(timed, form="{}" + column))
    found = as_json("eval", spec, tmp_path / "data", *options)
    assert (found["false_triggers_per_hour"], found["accuracy"]) == (300, None)
    assert run("eval", spec, tmp_path / "data", *options, "--min-accuracy", 0).exit_code == 1


def test_an_unknown_label_is_not_taken_for_background(spec, tmp_path):
    (tmp_path / "walk.csv").write_text("a,b,c,label\n1,2,3,walking\n")
    result = run("eval", spec, tmp_path / "walk.csv")
    assert (result.exit_code, "{background: [walking]}" in result.stderr) == (2, True)


def test_time_that_is_all_gesture_does_not_thin_out_false_triggers(spec):
    life = stream([(None, 0, 0.9, 4)], pause=178)
    data = saved(spec, life, Recording(LABELS[1], scored_as(1, 0.9, 3600)))
    assert as_json("eval", spec, data)["false_triggers_per_hour"] == 100


def test_nor_does_the_wait_for_the_vote_in_short_recordings(tmp_path):
    spec = write_transparent_spec(tmp_path, {"vote": {"need": 9, "of": 9}})
    data = saved(spec, *[Recording("idle", scored_as(0, 0.9, 10))] * 5)
    assert as_json("eval", spec, data)["watched_seconds"] == pytest.approx(5 * 0.2)


@pytest.mark.parametrize(
    ("bursts", "gate", "limit", "message"),
    [
        (BOTH, "--min-recall", 1, ""),
        (BOTH[:1], "--min-recall", 0.1, "recall of 'left swipe' is unknown"),
        ([*BOTH * 9, (1, 2, 0.9, 5)], "--min-recall", 0.93, "'left swipe', 9 of 10, is below"),
        (BOTH, "--max-false-per-hour", 0, ""),
        (BOTH, "--max-false-per-hour", 360, ""),
        (BOTH, "--max-false-per-hour", 10, "10 s of recordings cannot show a limit of 10"),
        ([BOTH[0], (None, 1, 0.9, 5)], "--max-false-per-hour", 360, ""),
        ([BOTH[0], (None, 1, 0.9, 5)], "--max-false-per-hour", 359, "360 false triggers an hour"),
    ],
)
def test_the_gates(spec, bursts, gate, limit, message):
    result = run("eval", spec, saved(spec, stream(bursts)), gate, limit)
    assert (result.exit_code, message in result.stderr) == (bool(message), True), result.stderr


def test_a_limit_of_none_holds_in_recordings_that_give_no_rate(spec):
    data = saved(spec, stream(BOTH), Recording("circle", scored_as(1, 0.9, 50)))
    assert run("eval", spec, data, "--max-false-per-hour", 0).exit_code == 1


def test_a_repeat_is_no_hit_for_a_gesture_that_has_hardly_begun(tmp_path):
    write_largest_channel_model(tmp_path / "model.tflite", size=20)
    decision = {"background": ["idle"], "vote": {"need": 1, "of": 1}, "repeat_ms": {"circle": 1000}}
    spec = write_spec(tmp_path, sensor=SENSOR, window={"size": 20, "hop": 1}, decision=decision)
    values = np.vstack([looks_like(2, 30), looks_like(0, 20), looks_like(2, 60)])

    recording = Recording("", values, spans=(Span("circle", 30, 45), Span("circle", 48, 64)))
    events = as_json("eval", spec, saved(spec, recording))["continuous"]["events"]
    assert [(event["time_s"], event["verdict"]) for event in events] == [
        (4.2, "hit"),
        (5.2, "repeat"),
    ]


def test_takes_cannot_pass_the_gate_on_false_triggers(spec):
    data = saved(spec, Recording("idle", scored_as(2, 0.9, 1)))
    result = run("eval", spec, data, "--max-false-per-hour", 1e6)
    assert (result.exit_code, "is unknown; record ordinary use" in result.stderr) == (1, True)


def test_only_a_recording_without_the_wake_gesture_starts_awake(tmp_path):
    spec = write_transparent_spec(tmp_path, {"wake": {"label": "circle"}})
    recordings = stream(BOTH[1:]), stream(BOTH[::-1]), stream([(None, 1, 0.9, 5)])
    found = as_json("eval", spec, saved(spec, *recordings))
    assert (found["hits"], found["gestures"], found["false_triggers"]) == (2, 3, 0)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.integers(0, 1 << 30), st.integers(1, 3), st.integers(0, 3), st.integers(1, 3))
def test_recordings_end_to_end_give_the_events_of_each_alone(
    tmp_path_factory, seed, need, spare, average
):
    random = np.random.default_rng(seed)
    decision = {"vote": {"need": need, "of": need + spare}, "average": average}
    decision |= {"min_confidence": 0.5, "cooldown_ms": int(random.choice([0, 500, 3_600_000]))}
    spec = make_spec(tmp_path_factory.mktemp("spec"), sensor=SENSOR, decision=decision)
    scored, wanted = [], []
    for count in random.integers(6, 40, 5):
        scores = np.float32(random.dirichlet([0.3] * 3, count)).repeat(2, axis=0)
        windows = Windows(scores, 4 + 2 * np.arange(2 * count), random.random(2 * count) < 0.05)
        life = Recording("idle", np.empty((windows.ends[-1], 0)))
        scored.append(Scored(life, scores, windows.ends, windows.rejected))
        wanted.append([(event.sample, event.label) for event in decide(spec, scores, windows)])
    joined = Joined(spec, scored)
    raised = joined.events(spec, joined.ballots(spec))
    for index, start in enumerate(joined.starts):
        own = raised.only(joined.recording_at(raised.times) == index)
        assert list(zip(own.times - start, own.labels, strict=True)) == wanted[index]

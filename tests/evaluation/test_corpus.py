"""Real recordings give the accuracies that LiteRT gives."""

import json
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner

from tests.evaluation.streams import as_json, run, saved
from tests.support.recordings import SENSOR, load_with_warnings, make_spec, rows, write_spec
from tflm_gen.api import load_recordings, load_spec, splice
from tflm_gen.commands.main import program
from tflm_gen.pipeline.sensors.source import AXES


def score(spec, data):
    result = CliRunner().invoke(program, ["eval", str(spec), str(data), "--json"])
    assert result.exit_code == 0, result.stderr
    scores = json.loads(result.stdout)
    return np.trace(scores["confusion"]), scores["samples"]


@pytest.mark.parametrize("form", ["f32", "f16", "dynrange"])
def test_punchflex(corpus, tmp_path, form):
    spec = write_spec(
        tmp_path,
        model=str(corpus / f"public/punchflex_{form}.tflite"),
        labels=["punch", "flex"],
        sensor=SENSOR | {"channels": list(AXES), "rate_hz": 119},
        window={"size": 30, "hop": 10},
        normalize={"mean": [-4] * 3 + [-2000] * 3, "std": [8] * 3 + [4000] * 3},
    )
    assert score(spec, corpus / "data/punchflex") == (59, 60)


@pytest.mark.parametrize("as_landmarks", [True, False])
def test_keypoints(corpus, tmp_path, as_landmarks):
    channels = [] if as_landmarks else [f"c{index}" for index in range(42)]
    spec = write_spec(
        tmp_path,
        model=str(corpus / "public/keypoint_mlp_f32.tflite"),
        labels=["open", "close", "pointer"],
        sensor={"type": "serial", "rate_hz": 30, "channels": channels},
        landmarks={"clip": False, "smoothing": 0, "min_direction": 0} if as_landmarks else None,
        window={"size": 1, "hop": 1},
    )
    assert score(spec, corpus / "data/keypoints") == (4295, 4450)


def test_wand(corpus, tmp_path):
    spec = write_spec(
        tmp_path,
        model=str(corpus / "public/wand_mpu6050_f32.tflite"),
        labels=["wing", "ring", "slope", "negative"],
        sensor={"type": "custom", "rate_hz": 25, "channels": ["x", "y", "z"]},
        window={"size": 128, "hop": 128},
    )
    takes = load_recordings(load_spec(spec), corpus / "data/wand_mpu6050")
    # The known score is for long takes cut into 120s, without the sample at each cut.
    parts = [
        (take.label, take.values[start : start + 120])
        for take in takes
        for start in range(0, len(take.values), 121)
    ]
    table = [[label, *np.pad(v, ((128 - len(v), 0), (0, 0)), "edge").ravel()] for label, v in parts]
    (tmp_path / "windows.csv").write_text(rows(table))
    assert score(spec, tmp_path / "windows.csv") == (444, 617)


@pytest.fixture
def wand(corpus, tmp_path):
    """A spec for the public wand, and its takes."""
    sensor = {"type": "custom", "rate_hz": 25, "channels": list(AXES[:3])}
    spec = write_spec(
        tmp_path,
        model=str(corpus / "public/wand_mpu6050_f32.tflite"),
        labels=["wing", "ring", "slope", "negative"],
        sensor=sensor | {"accel": {"range_g": 8, "unit": "m/s2"}},
        window={"size": 128, "hop": 4},
        decision={"background": ["negative"]},
    )
    takes, warnings = load_with_warnings(load_spec(spec), corpus / "data/wand_mpu6050")
    assert "gravity" not in warnings
    return spec, takes


def test_the_wand_s_stream_passes_its_gates_once_it_is_tuned(wand):
    spec, takes = wand
    people = dict.fromkeys(take.person for take in takes)
    own = ([take for take in takes if take.person == person] for person in people)
    data = saved(spec, *(splice(load_spec(spec), each) for each in own))
    gates = "eval", spec, data, "--min-recall", 0.5, "--max-false-per-hour", 20
    assert run(*gates).exit_code == 1
    tuned = as_json("tune", spec, data, "--max-false-per-hour", 20, "--write")
    assert run(*gates).exit_code == 0
    keys = "hits", "gestures", "false_triggers", "repeats"
    found = {x: [tuned[x][key] for key in keys] for x in ("before", "after", "held_out")}
    assert found == {
        "before": [356, 506, 92, 310],
        "after": [336, 506, 34, 15],
        "held_out": [127, 159, 19, 0],
    }


def test_a_wand_that_is_upside_down(wand):
    spec, takes = wand
    usual = [take for take in takes if take.person != "1"]
    turned = [replace(t, values=t.values * [1, -1, -1]) for t in takes if t.person == "1"]
    data = [saved(spec, *each, folder=x) for x, each in (("usual", usual), ("turned", turned))]
    assert "otherwise, `axes: [x, -y, -z]`" in load_with_warnings(load_spec(spec), *data)[1]
    alone = saved(spec, splice(load_spec(spec), turned), folder="alone")
    assert "otherwise, `axes: [x, -y, -z]` mends" in run("eval", spec, alone).stderr


def test_edge_impulse(corpus, tmp_path):
    labels = ["circle", "flick", "idle", "updown"]
    sensor = SENSOR | {"channels": list(AXES[:3]), "rate_hz": 104, "gyro": None}
    spec = make_spec(tmp_path, labels=labels, sensor=sensor)
    recordings, warnings = load_with_warnings(spec, corpus / "data/edge_impulse_export")
    assert Counter((r.label, r.split) for r in recordings) == {
        (label, split): count
        for label in labels
        for split, count in (("training", 18), ("testing", 6))
    }
    assert recordings[0].values[0] == pytest.approx([1.7992, -1.1338, -0.2979])
    assert "given as m/s2, but by gravity its values are in g" in warnings
    assert "clip at 2 g" in warnings
    assert "Hz" not in warnings
    assert "gravity points" not in warnings

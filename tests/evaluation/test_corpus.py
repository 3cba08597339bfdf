"""Real recordings give the accuracies that LiteRT gives."""

import json
from collections import Counter

import numpy as np
import pytest
from click.testing import CliRunner

from tests.support.recordings import SENSOR, load_with_warnings, make_spec, rows, write_spec
from tflm_gen.api import load_recordings, load_spec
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

"""`diff` with recordings scores the project on the disk, with no old spec or model to go by."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from specs.synthetic.sets import synthesize
from tests.evaluation.streams import as_json, run, saved
from tflm_gen.api import load_spec
from tflm_gen.frontend.reader import read_model
from tflm_gen.frontend.writer import write_model

SPECS = Path(__file__).parents[2] / "specs"


def built(folder, name, old="", new=""):
    shutil.copy(SPECS / f"{name}.tflite", folder)
    spec = folder / "spec.yaml"
    spec.write_text((SPECS / f"{name}.yaml").read_text().replace(old, new))
    assert run("build", spec, "-o", folder / "out").exit_code == 0
    return spec, saved(spec, *synthesize(load_spec(spec), 10, 100))


def review(spec, data):
    result = run("diff", spec, data, "-o", spec.parent / "out")
    assert result.exit_code == 0, result.stderr
    cells = (line.strip("| ").split(" | ") for line in result.stdout.splitlines())
    return {row[0]: row[1:] for row in cells}


@pytest.mark.parametrize(
    ("name", "keys"),
    [("motion", ""), ("motion", "framework: arduino\n"), ("wand", "")],
    ids=["tflm", "arduino", "compiled"],
)
def test_retraining(name, keys, tmp_path):
    spec, data = built(tmp_path, name, "sensor:", f"{keys}sensor:")
    before, path = as_json("eval", spec, data), tmp_path / f"{name}.tflite"
    graph = read_model(path).graph
    weights = [op for op in graph.operators if op.kind == "FULLY_CONNECTED"][-1].input(1)
    weights.data = np.roll(weights.data, 1, axis=0)
    path.write_bytes(write_model(graph))
    after, found = as_json("eval", spec, data), review(spec, data)
    assert before["hits"] > after["hits"]
    for cell, scores in zip(found["Recall"], (before, after), strict=True):
        assert f"({scores['hits']} of 20;" in cell
    assert f"({before['correct']} of 30 windows)" in found["Accuracy"][0]
    assert not any("Golden predictions" in key for key in found)


def test_the_old_project_keeps_its_own_preprocessing_and_decision(tmp_path):
    spec, data = built(tmp_path, "wand")
    before = review(spec, data)
    assert (before["Recall"][1], "The generated project is up to date." in before) == ("same", True)
    spec.write_text(spec.read_text().replace("0.85", "1") + "normalize: {mean: 0, std: 1000}\n")
    after = review(spec, data)
    assert (after["Recall"][0], after["Accuracy"][0]) == (
        before["Recall"][0],
        before["Accuracy"][0],
    )
    assert after["Recall"][1].startswith("**0.0%")


def test_a_new_gesture_had_no_hits_before(tmp_path):
    spec, _ = built(tmp_path, "motion")
    shutil.copy(SPECS / "motion_tap.tflite", tmp_path)
    spec.write_text(
        (SPECS / "motion_tap.yaml").read_text().replace("name: motion_tap", "name: motion")
    )
    found = review(spec, saved(spec, *synthesize(load_spec(spec), 5, 100), folder="new"))
    assert found["Recall of tap"][0] == "none"
    assert "5 of 5" in found["Recall of shake"][0]


def test_recordings_that_do_not_suit_the_old_project(tmp_path):
    spec, _ = built(tmp_path, "motion", "size: 200", "size: 400")
    shutil.copy(SPECS / "motion.yaml", spec)
    found = review(spec, saved(spec, *synthesize(load_spec(spec), 5, 100), folder="new"))
    assert found["Recall"][0] == "unknown"


def test_a_project_that_does_not_say_how_it_decides_is_not_guessed_at(tmp_path):
    spec, data = built(tmp_path, "motion")
    path = tmp_path / "out/manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"recognizer": None}))
    result = run("diff", spec, data, "-o", tmp_path / "out")
    assert (result.exit_code, "run `tflm-gen build` once" in result.stderr) == (2, True)

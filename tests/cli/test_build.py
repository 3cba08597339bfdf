import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np

from tflm_gen.frontend.reader import read_model
from tflm_gen.frontend.writer import write_model

PROJECT = Path("generated/motion")


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def edit(path, old, new):
    text = Path(path).read_text(encoding="utf-8")
    assert old in text
    Path(path).write_text(text.replace(old, new), encoding="utf-8")


def retrain():
    """Gives each class another's weights."""
    model = read_model(Path("motion.tflite"))
    last = [op for op in model.graph.operators if op.kind == "FULLY_CONNECTED"][-1]
    last.input(1).data = np.roll(last.input(1).data, 1, axis=0)
    Path("motion.tflite").write_bytes(write_model(model.graph))


def test_the_manifest_names_engine_operators_and_arena(run):
    run("build", "motion.yaml")
    manifest = json.loads((PROJECT / "manifest.json").read_text())
    assert (manifest["engine"], manifest["ops"]) == ("tflm", ["FULLY_CONNECTED", "SOFTMAX"])
    header = (PROJECT / "components/motion_model/model_data.h").read_text()
    assert f"ARENA_BYTES {manifest['arena_bytes']}" in header


def test_check_writes_nothing_and_names_what_is_stale(run):
    assert "manifest.json: missing" in run("build", "motion.yaml", "--check", status=1)
    assert not PROJECT.parent.exists()
    run("build", "motion.yaml")
    assert "up to date" in run("build", "motion.yaml", "--check")
    before = contents(PROJECT)
    retrain()
    assert "model_data.c: out of date" in run("build", "motion.yaml", "--check", status=1)
    assert contents(PROJECT) == before


def test_diff_and_build_tell_what_retraining_changed(run):
    assert "no readable manifest.json" in run("diff", "motion.yaml", status=2)
    run("build", "motion.yaml")
    assert "up to date" in run("diff", "motion.yaml")
    retrain()
    report = run("diff", "motion.yaml")
    assert "No logic changes." in report
    assert "| Operators | FULLY_CONNECTED, SOFTMAX | same |" in report
    assert "| still | shake |" in report
    assert "Golden predictions: " in run("build", "motion.yaml")


def test_another_engine_leaves_no_file_of_the_first(run):
    run("build", "motion.yaml")
    edit("motion.yaml", "target:", "engine: compiled\ntarget:")
    assert "Logic changes" in run("diff", "motion.yaml")
    assert "Engine: tflm -> compiled" in run("build", "motion.yaml")
    run("build", "motion.yaml", "-o", "fresh")
    assert contents(PROJECT) == contents(Path("fresh"))


def test_a_name_may_hold_the_prefix_of_the_templates(run):
    edit("motion.yaml", "name: motion", "name: my_tg")
    run("test", "motion.yaml")
    assert Path("generated/my_tg/components/my_tg_model/include/my_tg_model.h").exists()


def test_an_edit_by_hand_stops_the_build_until_it_is_forced(run):
    run("build", "motion.yaml")
    edit(PROJECT / "CMakeLists.txt", "project(", "# mine\nproject(")
    assert "CMakeLists.txt: this file is edited by hand" in run("build", "motion.yaml", status=2)
    assert "backup-1" in run("build", "motion.yaml", "--force")


def test_problems_with_spec_model_and_chip_come_together(run):
    edit("motion.yaml", "circle]", "circle, tap]")
    edit("motion.yaml", "range_g: 4", "range_g: 3")
    edit("motion.yaml", "sda: 21", "sda: 7")
    edit("motion.yaml", ", mean_abs_diff", "")
    edit("motion.yaml", "vote:", "votes:")
    lines = run("build", "motion.yaml", status=2).splitlines()
    keys = {line.split(": ")[2] for line in lines if line.startswith("error: motion.yaml:")}
    assert keys == {"labels", "sensor.accel.range_g", "sensor.sda", "features", "decision.votes"}


def test_a_missing_model_is_a_problem_with_its_line(run):
    Path("motion.tflite").unlink()
    assert run("build", "motion.yaml", status=2).startswith("error: motion.yaml:3: model: ")


def test_the_bytes_depend_on_neither_folder_nor_hash_seed_and_need_no_tensorflow(run, tmp_path):
    run("build", "motion.yaml")
    (elsewhere := tmp_path / "some where" / "é").mkdir(parents=True)
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "tflm_gen", "build", tmp_path / "motion.yaml"],
        cwd=elsewhere,
        env=os.environ | {"PYTHONHASHSEED": "7", "LC_ALL": "C", "PYTHONUTF8": "0"},
        capture_output=True,
        check=True,
    )
    assert contents(elsewhere / PROJECT) == contents(PROJECT)
    assert b"tensorflow" not in done.stderr

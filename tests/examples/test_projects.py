"""The example specs, from the YAML to what their generated C does."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from specs.synthetic.sets import synthesize
from tests.support.host import compile_c, write_files
from tests.support.pipeline import to_counts
from tflm_gen.commands.main import program
from tflm_gen.pipeline.stages.frame import rgb565
from tflm_gen.project.planner import make_plan
from tflm_gen.project.render.program import program_files
from tflm_gen.project.render.project import model_files

SPECS = Path(__file__).parents[2] / "specs"
UNSEEN = 100
"""A seed that no training script uses."""


def with_engine(name, engine, folder):
    for model in SPECS.glob(f"{name}*.tflite"):
        shutil.copy(model, folder)
    text = re.sub(r"engine: .*\n", "", (SPECS / f"{name}.yaml").read_text())
    (folder / "spec.yaml").write_text(f"{text}engine: {engine}\n")
    return folder / "spec.yaml"


@pytest.mark.parametrize("engine", ["tflm", "compiled"])
@pytest.mark.parametrize("name", ["hand", "swipe", "motion_tap", "motion_raw"])
def test_it_builds_and_passes_its_golden_tests(tmp_path, name, engine):
    arguments = [str(with_engine(name, engine, tmp_path)), "-o", str(tmp_path / "project")]
    for command in ("build", "test"):
        result = CliRunner().invoke(program, [command, *arguments], catch_exceptions=False)
        assert result.exit_code == 0, result.output


@pytest.mark.parametrize(
    ("name", "per_label", "as_samples"),
    [
        ("wand", 100, to_counts),
        ("motion", 100, to_counts),
        ("hand", 20, lambda spec, values: values[:, :1].astype(np.float32)),
        ("swipe", 10, lambda spec, values: rgb565(values)),
    ],
)
def test_its_c_tells_unseen_gestures_apart(tmp_path, name, per_label, as_samples):
    plan = make_plan(with_engine(name, "compiled", tmp_path))
    write_files(model_files(plan) | program_files(plan, {}), tmp_path)
    driver = Path(__file__).with_name("classify.c").read_text()
    driver = driver.replace("tg_", f"{name}_").replace("TG_", f"{name.upper()}_")
    (tmp_path / "classify.c").write_text(driver)
    includes = tmp_path.rglob("include")
    classify = compile_c(tmp_path.rglob("*.c"), includes, tmp_path / "classify", ["-O2"])

    takes = synthesize(plan.spec, per_label, UNSEEN)
    samples = as_samples(plan.spec, np.array([take.values for take in takes]))
    answers = subprocess.check_output([classify], input=samples.tobytes()).decode().splitlines()
    right = [answer == take.label for answer, take in zip(answers, takes, strict=True)]
    assert np.mean(right) >= 0.9

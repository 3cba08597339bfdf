"""The golden tests that run at boot."""

import shutil
from pathlib import Path

import pytest

from tests.support.graphs import gesture_cnn, mlp
from tests.support.pipeline import ACCEL, portable_files, write_spec
from tflm_gen.project.planner import make_plan
from tflm_gen.project.render.files import File
from tflm_gen.project.speed import model_instructions
from tflm_gen.verify.emulator.program import load_program
from tflm_gen.verify.golden import quick
from tflm_gen.verify.golden.vectors import make_golden

EXAMPLES = Path(__file__).parents[2] / "specs"
CALLER = """
#include "demo_golden.h"
static void print(const char *line) { (void)line; }
int demo_boot(void) { return demo_golden_run_quickly(print, 0); }
"""


@pytest.mark.parametrize("engine", ["compiled", "tflm"])
@pytest.mark.parametrize("name", ["wand", "motion_raw", "swipe"])
def test_a_heavy_example_runs_each_model_within_a_second(tmp_path, name, engine):
    text = (EXAMPLES / f"{name}.yaml").read_text().replace("engine: compiled\n", "")
    for key in ("model", "encoder"):
        text = text.replace(f"\n{key}: ", f"\n{key}: {EXAMPLES}/")
    (tmp_path / "spec.yaml").write_text(f"{text}engine: {engine}\n")
    plan = make_plan(tmp_path / "spec.yaml")
    found = quick.quick_tests(plan, make_golden(plan, lambda path: None))
    runs = [len(found.chosen[group]) for group in ("model", "encoder")[: len(plan.models)]]
    costs = [model_instructions(d.graph, engine, plan.spec.chip.target) for d in plan.deployments]
    assert min(runs) > 0
    assert sum(map(int.__mul__, runs, costs)) < found.instructions < plan.spec.chip.mhz * 1e6


@pytest.mark.skipif(not shutil.which("riscv64-unknown-elf-gcc"), reason="needs a RISC-V GCC")
@pytest.mark.parametrize(
    ("graph", "keys"),
    [
        (gesture_cnn("float32"), {"window": {"size": 40, "hop": 8}}),
        (mlp("int8"), {"features": ["mean", "std", "rms", "min", "max", "mean_abs_diff"]}),
    ],
    ids=["raw", "features"],
)
def test_the_count_of_instructions_keeps_to_the_time_that_is_given(
    tmp_path, monkeypatch, graph, keys
):
    """With a fiftieth of a second, to be quick."""
    monkeypatch.setattr(quick, "_SECONDS", quick._SECONDS / 50)
    keys = {"board": None, "target": "esp32c5", "sensor": ACCEL, "window": {"size": 200}} | keys
    plan = make_plan(write_spec(tmp_path, graph, **keys))
    files = portable_files(plan) | {"boot.c": File(CALLER)}
    counted = load_program(plan, files, "rv32imac").call("demo_boot")
    assert counted.result == 0
    assert 0.1 < counted.instructions / (240e6 / 50) < 1

"""The golden tests can fail, and name the stage at fault."""

import re
import subprocess

import pytest

from tests.support.graphs import mlp
from tests.support.host import write_files
from tests.support.pipeline import portable_files, write_spec
from tflm_gen.project.planner import make_plan

MOTION = {
    "window": {"size": 40, "hop": 10},
    "features": ["mean", "std", "rms", "min", "max", "mean_abs_diff"],
    "normalize": {"mean": 0.25, "std": 1.5},
    "decision": {"background": ["a"], "cooldown_ms": 2000},
}
# The file, a pattern, what replaces its first match, and the stage that must fail.
MUTATIONS = {
    "weight": (
        "demo_model_weights.c",
        r"(weights\[\w*\][^=]*= \{\s*)-?\d+",
        r"\g<1>-127",
        "model output",
    ),
    "input scale": (
        "demo_model_quantization.h",
        r"INPUT_SCALE 0\.0176",
        "INPUT_SCALE 0.0186",
        "model input",
    ),
    "output scale": ("demo_model_quantization.h", r"0\.00390625", "0.0039", "quantization"),
    "unit": ("demo_config.h", r"0\.000122", "0.000123", "units"),
    "normalization": ("demo_trained.h", r"\.std = 1\.5f", ".std = 1.6f", "model input"),
    "feature order": ("demo_features.c", r"_min(.*\n.*)_max", r"_max\1_min", "features"),
    "sample std": (
        "demo_feature.h",
        r"(spread\(&channel->sums\)\) \* \(1.0f / )N",
        r"\1(N - 1)",
        "features",
    ),
    "stale block": ("demo_sums.h", "age <= new_blocks", "age < new_blocks", "features"),
    "ring index": (
        "demo_window.h",
        r"next == DEMO_WINDOW_SIZE",
        "next == DEMO_WINDOW_SIZE - 1",
        "ring buffer",
    ),
    "hop": ("demo_pipeline.h", "HOP 10", "HOP 11", "ring buffer"),
    "confidence": ("demo_config.h", r"0\.8f", "0.78f", "events"),
    "votes": ("demo_config.h", "VOTES_KEPT 3", "VOTES_KEPT 2", "events"),
    "release": ("demo_config.h", ".release = 2", ".release = 3", "events"),
    "cooldown": ("demo_decision.c", "waited < DEMO_COOLDOWN", "waited <= DEMO_COOLDOWN", "events"),
}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """Built once with its own CMake project, so that each mutation recompiles little."""
    folder = tmp_path_factory.mktemp("mutations")
    write_files(portable_files(make_plan(write_spec(folder, mlp("int8"), **MOTION))), folder)
    subprocess.run(
        ["cmake", "-S", "test", "-B", "build"], cwd=folder, check=True, capture_output=True
    )
    assert run(folder).returncode == 0
    return folder


def run(folder):
    subprocess.run(["cmake", "--build", "build"], cwd=folder, check=True, capture_output=True)
    return subprocess.run([folder / "build" / "demo_golden"], capture_output=True, text=True)


@pytest.mark.parametrize(("name", "pattern", "new", "stage"), MUTATIONS.values(), ids=MUTATIONS)
def test_a_mutation_is_caught(project, name, pattern, new, stage):
    (path,) = project.glob(f"components/**/{name}")
    original = path.read_text()
    mutated = re.sub(pattern, new, original, count=1)
    assert mutated != original
    path.write_text(mutated)
    try:
        done = run(project)
    finally:
        path.write_text(original)
    assert done.returncode == 1
    failure = rf'FAIL {stage}: vector "[\w ]+", index \d+: expected \S+, actual \S+'
    assert re.search(failure, done.stdout), done.stdout

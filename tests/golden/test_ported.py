"""The golden tests pass for the stages that ported projects use, and fail when their C is wrong."""

from dataclasses import replace

import pytest

from tests.support.pipeline import ACCEL, NO_FPU, classifier, portable_files, run_golden, write_spec
from tflm_gen.project.planner import make_plan

FLOATS = {"type": "custom", "rate_hz": 50, "channels": ["a", "b", "c"]}
GYRO = ACCEL | {
    "channels": ["accel_z", "gyro_x", "gyro_y"],
    "gyro": {"range_dps": 250, "unit": "dps"},
}
NORMALIZE = {"mean": [0.1, 0, 1], "std": [1, 2, 3]}
QUIET = {"trigger": {"threshold": 3, "before": 2, "hold_off_ms": 30}, "quiet": {"ms": 40}}

# The spec's keys, the model's, and a fault: a file, a piece of it and what that becomes.
CASES = {
    "resampled": (
        {"window": {"size": 12, "fit": "resample"}, "normalize": NORMALIZE, "board": NO_FPU},
        {},
        ("fit.c", "(to - from) * part", "(from - to) * part"),
    ),
    "resampled floats": (
        {"window": {"size": 12, "fit": "resample", "length": 20}, "sensor": FLOATS},
        {},
        ("fit.c", "part += span", "part += span - 1"),
    ),
    "padded, to features": (
        {"window": {"size": 12, "fit": "pad_edge"} | QUIET, "features": ["mean", "std"]},
        {"shape": [6], "dtype": "int8"},
        ("window.c", "--trigger->quiet_due == 0", "--trigger->quiet_due == 1"),
    ),
    "padded and turned": (
        {"window": {"size": 12, "fit": "pad_zero", "channels_first": True}, "normalize": NORMALIZE},
        {"shape": [3, 12], "dtype": "int8"},
        ("fit.c", "= {0}", "= {900}"),
    ),
    "a button and a count": (
        {"window": {"size": 12, "button": {"start": "release", "pin": 1}}},
        {},
        None,
    ),
    "a scaled trigger": (
        {
            "window": {"size": 12, "trigger": {"threshold": 2, "scaled": True}},
            "normalize": NORMALIZE,
        },
        {},
        ("window.c", "- term->centre", "+ term->centre"),
    ),
    "normalized in the window": (
        {"window": {"size": 12, "hop": 5}, "normalize": "window", "board": NO_FPU},
        {},
        ("standardize.c", "N * squares", "(N + 1) * squares"),
    ),
    "floats fitted, normalized and quantized": (
        {"window": {"size": 12, "fit": "resample"}, "normalize": "window", "sensor": FLOATS},
        {"dtype": "int8"},
        ("standardize.c", "total / N", "total / (N - 1)"),
    ),
    "zeros ahead, and cleared": (
        {
            "window": {"size": 12, "hop": 1, "zero_start": 3},
            "normalize": NORMALIZE,
            "decision": {"min_confidence": 0.4, "label_votes": {"a": 5}, "clear_window": True},
        },
        {"dtype": "int8"},
        ("pipeline.c", "        restart_window(0);", ""),
    ),
    "zeros ahead of features": (
        {"window": {"size": 32, "hop": 8, "zero_start": 5}, "features": ["mean", "max"]},
        {"shape": [6]},
        ("pipeline.c", "= {0}", "= {900}"),
    ),
    "mean of logits": (
        {
            "window": {"size": 12},
            "decision": {"average": 4, "cooldown_ms": 300, "scores": "logits"},
        },
        {"end": None},
        ("decision.c", "(history.next + 1)", "(history.next + 2)"),
    ),
    "calibrated": (
        {"window": {"size": 12}, "sensor": GYRO, "calibration": {"samples": 20, "up": "-z"}},
        {},
        ("calibration.c", "mean - rules", "mean + rules"),
    ),
}


@pytest.mark.parametrize(("keys", "model", "fault"), CASES.values(), ids=CASES)
def test_golden(keys, model, fault, tmp_path):
    plan = make_plan(write_spec(tmp_path, classifier(**{"shape": [12, 3]} | model), **keys))
    files = portable_files(plan)
    done = run_golden(plan, files, tmp_path / "sound")
    assert done.returncode == 0, done.stdout + done.stderr
    if fault:
        name, old, new = fault
        path = f"components/demo_pipeline/demo_{name}"
        assert old in files[path].text
        files[path] = replace(files[path], text=files[path].text.replace(old, new))
        assert run_golden(plan, files, tmp_path / "faulty", ("-O0", "-w")).returncode == 1

"""`build` says what a decision will take, and when the chip cannot keep up."""

from dataclasses import replace

import pytest
from click.testing import CliRunner

from benchmarks.estimates import tflm_comparisons
from tests.support.graphs import gesture_cnn
from tests.support.pipeline import ACCEL, CAMERA, classifier, frame_encoder, write_spec
from tflm_gen.commands.main import program
from tflm_gen.project.pace import pace_warning, slow_to_recover
from tflm_gen.project.planner import make_plan

C3 = {"board": None, "target": "esp32c3"}


def test_features_that_take_twice_the_hop_are_warned_of(tmp_path):
    keys = {"features": ["peak_frequency"], "window": {"size": 1001, "hop": 5}}
    path = write_spec(tmp_path, classifier((3,)), **C3, **keys)
    result = CliRunner().invoke(program, ["build", str(path), "-o", tmp_path / "out"])
    assert result.exit_code == 0
    assert "the sample rate of 100 Hz cannot be met" in result.stderr
    assert "raise `window.hop`" in result.stderr and "engine:" not in result.stderr
    assert "of the hop period of 50 ms" in result.stdout
    assert "cannot be met" in (tmp_path / "out/README.md").read_text()


@pytest.mark.parametrize(("hop", "verdict"), [(5, "cannot"), (30, "may not"), (100, None)])
def test_soft_float_under_tflm_is_warned_of_with_the_engine_that_keeps_up(tmp_path, hop, verdict):
    keys = C3 | {"window": {"size": 200, "hop": hop}, "sensor": ACCEL | {"rate_hz": 200}}
    graph = gesture_cnn(window=200)
    warning = pace_warning(make_plan(write_spec(tmp_path, graph, engine="tflm", **keys)))
    if verdict:
        assert f"{verdict} be met" in warning and "set `engine: compiled`" in warning
    else:
        assert warning is None
    assert pace_warning(make_plan(write_spec(tmp_path, graph, engine="compiled", **keys))) is None


def test_a_longer_hop_is_not_offered_for_work_that_every_frame_needs(tmp_path):
    keys = {"sensor": CAMERA, "window": {"size": 2, "hop": 1}}
    plan = make_plan(write_spec(tmp_path, classifier((2, 8)), frame_encoder(), **keys))
    hasty = plan.spec.model_copy(
        update={"sensor": plan.spec.sensor.model_copy(update={"rate_hz": 2e3})}
    )
    warning = pace_warning(replace(plan, spec=hasty))
    assert "cannot be met" in warning and "window.hop" not in warning


def test_estimates_for_tflm_are_near_its_recorded_counts(corpus):
    ratios = [estimate / count for *_, estimate, count in tflm_comparisons(corpus)]
    assert 0.8 < min(ratios) <= max(ratios) < 1.25


def test_a_first_window_that_overflows_the_queue_is_warned_of(tmp_path):
    keys = C3 | {"window": {"size": 200, "hop": 16}, "sensor": ACCEL | {"rate_hz": 200}}
    plan = make_plan(write_spec(tmp_path, gesture_cnn(window=200), engine="compiled", **keys))
    second = plan.spec.chip.mhz * 1e6
    assert plan.model.deployment.reuse.phases == 1
    assert slow_to_recover(plan) is slow_to_recover(plan, 0.9 * second) is None
    assert "1,100 ms, and samples can wait for 1,000 ms" in slow_to_recover(plan, 1.1 * second)

import re

import numpy as np
import pytest

from benchmarks.mutations import SPECS, share_caught
from tests.support.graphs import Net, gesture_cnn, mlp
from tests.support.pipeline import (
    CAMERA,
    classifier,
    frame_encoder,
    portable_files,
    run_golden,
    window_inputs,
    write_spec,
)
from tflm_gen.errors import InputError
from tflm_gen.pipeline.stages.embedding import encoder_function
from tflm_gen.project.planner import make_plan
from tflm_gen.project.render.files import Role
from tflm_gen.reference.tensors import quantize
from tflm_gen.verify.golden.noise import TURN, noise, wave
from tflm_gen.verify.golden.vectors import make_golden

RAW = {"window": {"size": 40, "hop": 10}, "engine": "tflm"}
FEATURES = RAW | {"features": ["mean", "std", "rms", "min", "max", "mean_abs_diff"]}
EXPECTED = "components/demo_golden/demo_golden_expected.c"


def golden_of(path):
    return make_golden(make_plan(path), lambda path: None)


def test_the_generator_is_pinned():
    assert (noise("pin", 3) * 32768).tolist() == [-8000, 16402, -32719]
    assert wave(np.arange(5) * TURN // 4).tolist() == [0, 1, 0, -1, 0]


@pytest.mark.parametrize(("make", "keys"), [(mlp, FEATURES), (gesture_cnn, RAW)])
@pytest.mark.parametrize("dtype", ["int8", "float32"])
def test_retraining_changes_no_logic_and_no_golden_input(tmp_path, make, keys, dtype):
    def files(seed):
        normalize = {"mean": seed, "std": 1 + seed}
        path = write_spec(tmp_path, make(dtype, seed=seed), normalize=normalize, **keys)
        return portable_files(make_plan(path))

    before, after = files(0), files(1)
    changed = {path for path in before | after if before.get(path) != after.get(path)}
    assert EXPECTED in changed
    assert all(before[path].role is not Role.LOGIC for path in changed)
    assert not any(path.endswith("_inputs.c") for path in changed)


@pytest.mark.parametrize(("error", "is_kept"), [(2e-5, True), (2e-4, False)])
def test_a_stored_float_is_kept_while_it_is_within_tolerance(tmp_path, error, is_kept):
    plan = make_plan(write_spec(tmp_path, gesture_cnn(), **RAW))
    fresh = portable_files(plan)[EXPECTED].text
    first = float(re.search(r"model_outputs\[\] = \{\s*(\S+)f,", fresh)[1])
    stored = re.sub(r"(model_outputs\[\] = \{\s*)\S+f,", rf"\g<1>{first + error:.6f}f,", fresh)
    golden = make_golden(plan, {EXPECTED: stored}.get)
    assert golden.model.outputs[0, 0] == pytest.approx(first + error * is_kept, abs=1e-6)


def test_a_project_on_the_disk_regenerates_as_it_is(tmp_path):
    keys = {"sensor": CAMERA, "window": {"size": 3}, "engine": "tflm"}
    plan = make_plan(write_spec(tmp_path, classifier([3, 8]), frame_encoder("float32"), **keys))
    files = portable_files(plan)
    assert portable_files(plan, lambda path: files[path].text) == files


def test_a_window_on_the_threshold_is_decided_from_its_recorded_output(tmp_path):
    golden = golden_of(write_spec(tmp_path, gesture_cnn(), **RAW))
    on_it = {"min_confidence": float(golden.pipeline.streams[-1].outputs[5].max())}
    stream = golden_of(write_spec(tmp_path, gesture_cnn(), decision=on_it, **RAW)).pipeline.streams[
        -1
    ]
    assert not stream.settled[5]
    assert stream.settled.mean() > 0.5


def test_the_decision_is_tested_even_if_the_model_raises_no_event(tmp_path):
    path = write_spec(tmp_path, gesture_cnn(), decision={"min_confidence": 0.99}, **RAW)
    golden = golden_of(path).pipeline
    assert all((stream.events < 0).all() for stream in golden.streams)
    assert sum(step.is_event for step in golden.script) >= 4


def test_a_large_input_takes_little_flash(tmp_path):
    golden = golden_of(write_spec(tmp_path, frame_encoder("float32"), sensor=None, labels=None))
    assert golden.model.probes.nbytes < 7000
    assert len(np.unique(golden.model.outputs, axis=0)) >= 20


def test_a_case_that_float32_cannot_hold_to_the_usual_tolerance_gets_more(tmp_path):
    net = Net((1, 2))
    difference = net.dense(net.input, 1, bias=False)
    net.operators[0].input(1).data[:] = [1e4, -1e4]
    golden = golden_of(write_spec(tmp_path, net.finish(difference), sensor=None, labels=None)).model
    relative = golden.tolerances / np.maximum(1, np.abs(golden.outputs.ravel()))
    cancels = (np.ptp(golden.inputs, 1) == 0) & (np.abs(golden.inputs[:, 0]) > 1)
    assert np.median(relative) == pytest.approx(1e-4)
    assert cancels.any()
    assert (relative[cancels] > 1e-3).all()


def test_mixtures_show_a_weight_behind_a_softmax_that_is_sure_of_itself():
    golden = golden_of(SPECS / "motion_raw.yaml").model
    assert share_caught(golden, trials=20) >= 0.6


@pytest.mark.parametrize(("dtype", "engine"), [("int8", "compiled"), ("float32", "tflm")])
def test_recorded_clips_become_vectors(tmp_path, dtype, engine):
    clips = np.random.default_rng(0).integers(0, 256, (2, 4, 96, 96, 3), np.uint8)
    np.savez(tmp_path / "clips.npz", x=clips, y=["a", "c"])
    keys = {"sensor": CAMERA, "window": {"size": 3}, "golden": {"recordings": ["clips.npz"]}}
    path = write_spec(tmp_path, classifier([3, 8], dtype), frame_encoder(), engine=engine, **keys)
    plan = make_plan(path)
    golden = make_golden(plan, lambda path: None).model
    expected = window_inputs(plan.spec, clips[1:, :3], encoder_function(plan.encoder.graph))
    found = golden.inputs[golden.names.index("c recording 1")]
    assert found == pytest.approx(quantize(plan.model.graph.input, expected).ravel(), abs=1e-6)
    files = portable_files(plan)
    assert portable_files(plan, lambda path: files[path].text) == files
    assert run_golden(plan, files, tmp_path, ["-O0"]).returncode == 0


def write_recording(path, rows):
    path.parent.mkdir(exist_ok=True)
    path.write_text("accel_x,accel_y,accel_z\n" + "".join(f"{x},0,1\n" for x in rows))


def test_recordings_become_vectors(tmp_path):
    write_recording(tmp_path / "takes" / "b.csv", [0] * 60 + [1.5, -1.5] * 20 + [0] * 30)
    keys = FEATURES | {"golden": {"recordings": ["takes"]}}
    plan = make_plan(write_spec(tmp_path, mlp("int8"), **keys))
    golden = make_golden(plan, lambda path: None)
    (stream,) = [s for s in golden.pipeline.streams if s.stretch.name == "b recording 1"]
    assert (stream.vector.features[:6] / 8192).tolist() == [0, 1.5, 1.5, -1.5, 1.5, 3]
    assert "b recording 1" in golden.predictions
    assert run_golden(plan, portable_files(plan), tmp_path, ["-O0"]).returncode == 0


def test_a_recording_that_never_triggers_expects_no_window(tmp_path):
    write_recording(tmp_path / "takes" / "a.csv", [0, 0.1] * 20)
    write_recording(tmp_path / "takes" / "b.csv", [0] * 9 + [3, -1] * 30)
    window = {"size": 40, "trigger": {"threshold": 2.5, "before": 4}}
    keys = FEATURES | {"window": window, "golden": {"recordings": ["takes"]}}
    plan = make_plan(write_spec(tmp_path, mlp("int8"), **keys))
    streams = make_golden(plan, lambda path: None).pipeline.streams
    assert [len(stream.ends) for stream in streams] == [1] * 6 + [0, 1, 7]
    assert run_golden(plan, portable_files(plan), tmp_path, ["-O0"]).returncode == 0


def test_recordings_without_a_window_are_refused(tmp_path):
    write_recording(tmp_path / "takes" / "b.csv", [0, 1] * 5)
    with pytest.raises(InputError, match=r"golden\.recordings: none of these recordings holds"):
        golden_of(write_spec(tmp_path, mlp("int8"), golden={"recordings": ["takes"]}, **FEATURES))

"""A new user's mistakes get their cause named."""

from zipfile import ZipFile

import numpy as np
import pytest

from tests.evaluation.streams import as_json, run, saved
from tests.support.graphs import Net
from tests.support.recordings import LABELS, write_largest_channel_model, write_spec
from tflm_gen.api import Recording, load_recordings, load_spec, training_windows
from tflm_gen.errors import InputError
from tflm_gen.frontend.writer import write_model
from tflm_gen.pipeline.sensors.source import AXES

GYROSCOPE = {"type": "custom", "rate_hz": 100, "channels": list(AXES[3:])}
GYROSCOPE |= {"gyro": {"range_dps": 2000, "unit": "dps"}}


def spec_in(folder, **keys):
    write_largest_channel_model(folder / "model.tflite", size=20)
    keys = {"window": {"size": 20, "hop": 5}, "decision": {"background": ["idle"]}} | keys
    return write_spec(folder, sensor=GYROSCOPE, **keys)


def turn(axis, samples):
    return np.random.default_rng(axis).normal(0, 2, (samples, 3)) + 90 * np.eye(3)[axis]


def repeated():
    rest = np.random.default_rng(9).normal(0, 2, (100, 3)) + np.array([0, 0, 8])
    return Recording("circle", np.vstack([*[rest, turn(0, 60)] * 5, rest])), rest


@pytest.mark.parametrize(
    ("axes", "message"), [((1, 0), "look like [left swipe, circle, idle]"), ((2, 2), "guessing")]
)
def test_a_poor_score_is_explained(tmp_path, axes, message):
    spec = spec_in(tmp_path)
    takes = [Recording(LABELS[n], turn(axis, 20)) for n, axis in enumerate(axes)] * 20
    assert message in as_json("eval", spec, saved(spec, *takes))["warnings"][0]


def test_gestures_with_pauses_in_one_take_are_not_tuned_away(tmp_path):
    spec, (take, rest) = spec_in(tmp_path), repeated()
    data = saved(spec, take, Recording("background", np.tile(rest, (70, 1))))
    found, tuned = as_json("eval", spec, data), run("tune", spec, data)
    assert found["gestures"] == 1 and "pause_ms: 500" in "".join(found["warnings"])
    assert tuned.exit_code == 2 and "pause_ms: 500" in tuned.stderr

    for pause_ms, gestures in ((0, 1), (1500, 1), (500, 5)):
        found = as_json("tune", spec_in(tmp_path, recordings={"pause_ms": pause_ms}), data)
        assert found["after"]["hits"] == found["after"]["gestures"] == gestures
    (spans,) = (one.spans for one in load_recordings(load_spec(spec), data) if one.spans)
    edges = [(100 + 160 * n, 160 + 160 * n) for n in range(5)]
    np.testing.assert_allclose([(span.start, span.end) for span in spans], edges, atol=6)


def test_a_trigger_for_accelerations_is_not_left_to_sum_the_gyroscope(tmp_path):
    write_largest_channel_model(tmp_path / "model.tflite", size=20, width=6)
    sensor = GYROSCOPE | {"channels": list(AXES), "accel": {"range_g": 4, "unit": "g"}}

    def build(**trigger):
        keys = {"labels": list("abcdef"), "window": {"size": 20, "trigger": trigger}}
        return run("build", write_spec(tmp_path, sensor=sensor, **keys), "-o", tmp_path / "out")

    assert "add `channels: [accel_x, accel_y, accel_z]`" in build(threshold=2.5).stderr
    assert build(threshold=2.5, channels=list(AXES[:3])).exit_code == 0
    assert build(threshold=100).exit_code == 0


@pytest.mark.parametrize("place", ["app", "app/components"])
def test_building_into_an_application_names_the_way_to_join_it(tmp_path, place):
    (tmp_path / "app/components").mkdir(parents=True)
    (tmp_path / "app/CMakeLists.txt").write_text("project(app)")
    spec = spec_in(tmp_path, decision=None)
    refused = run("build", spec, "-o", tmp_path / place)
    assert refused.exit_code == 2 and "EXTRA_COMPONENT_DIRS generated/test/comp" in refused.stderr
    assert len([*(tmp_path / "app").rglob("*")]) == 2
    built = run("build", spec, "-o", tmp_path / "app/generated/test")
    assert built.exit_code == 0 and "Every label raises events" in built.stdout


def test_init_writes_a_spec_for_arduino(tmp_path):
    model, spec = tmp_path / "model.tflite", tmp_path / "first.yaml"
    write_largest_channel_model(model, size=20)
    assert run("init", model, "-o", spec, "--framework", "arduino").exit_code == 0
    spec.write_text(spec.read_text().replace("# sinks:", "sinks:"))
    assert run("build", spec, "-o", tmp_path / "out").exit_code == 0
    assert (tmp_path / "out/library.properties").exists()


@pytest.mark.parametrize("command", [["init"], ["inspect"], ["convert", "spec.yaml"]])
def test_a_pytorch_file_gets_pytorch_s_cure(tmp_path, monkeypatch, command):
    monkeypatch.chdir(spec_in(tmp_path).parent)
    ZipFile("model.pt", "w").close()
    assert "litert_torch.convert" in run(*command, "model.pt").stderr


def test_a_model_with_a_batch_is_told_to_be_exported_again(tmp_path):
    spec, net = spec_in(tmp_path), Net((8, 20, 3))
    model = net.finish(net.softmax(net.reduce("MEAN", net.input, (1,))))
    (tmp_path / "model.tflite").write_bytes(write_model(model))
    (line,) = run("build", spec, "-o", tmp_path / "out").stderr.splitlines()
    assert "a batch of 8 windows; export it again with a batch of 1" in line


@pytest.mark.parametrize("take", [Recording(0, turn(0, 20)), Recording("circle", [[0, 0, 0]] * 20)])
def test_a_recording_of_the_wrong_types_is_bad_input(tmp_path, take):
    with pytest.raises(InputError):
        training_windows(load_spec(spec_in(tmp_path)), [take])

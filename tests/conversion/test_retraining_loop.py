"""The weekly loop on real recordings: train, convert, build, test, evaluate, retrain, diff."""

import json

import numpy as np
import pytest
from click.testing import CliRunner

from tflm_gen.api import load_recordings, load_spec, model_inputs
from tflm_gen.commands.main import program
from tflm_gen.generate import generate
from tflm_gen.project.render.files import Role

SPEC = """\
name: arm
model: arm.tflite
labels: [circle, flick, idle, updown]
target: esp32c6
engine: {engine}
sensor:
  type: mpu6050
  rate_hz: 104
  channels: [accel_x, accel_y, accel_z]
  accel: {{range_g: 2, unit: g}}
  sda: 6
  scl: 7
window: {{size: 208, hop: 52}}
decision: {{background: [idle]}}
"""

# The export says that it holds m/s2, and holds g.
pytestmark = pytest.mark.filterwarnings("ignore::tflm_gen.api.RecordingWarning")


@pytest.fixture(scope="module")
def weeks(keras, corpus, tmp_path_factory):
    """Two trainings of one architecture, on half the recordings and then on all of them.

    Gives each one's file, and the accuracy that Keras itself reaches on the testing split.
    """
    folder = tmp_path_factory.mktemp("training")
    (folder / "arm.yaml").write_text(SPEC.format(engine="tflm"))
    spec = load_spec(folder / "arm.yaml")
    data = corpus / "data/edge_impulse_export"
    recordings = load_recordings(spec, data, split="training")
    inputs, labels = model_inputs(spec, load_recordings(spec, data, split="testing"))
    accuracies = {}
    for seed, chosen in enumerate([recordings[::2], recordings]):
        keras.utils.set_random_seed(seed)
        model = keras.Sequential(
            [
                keras.Input((208, 3)),
                keras.layers.Conv1D(8, 5, strides=2, activation="relu"),
                keras.layers.MaxPooling1D(4),
                keras.layers.Conv1D(16, 5, activation="relu"),
                keras.layers.GlobalAveragePooling1D(),
                keras.layers.Dense(4, activation="softmax"),
            ]
        )
        loss = "sparse_categorical_crossentropy"
        model.compile(keras.optimizers.Adam(0.01), loss, steps_per_execution=40)
        model.fit(*model_inputs(spec, chosen), epochs=12, verbose=0)
        model.save(folder / f"week_{seed}.keras")
        accuracies[folder / f"week_{seed}.keras"] = np.mean(np.argmax(model(inputs), 1) == labels)
    assert min(accuracies.values()) > 0.8, "chance is 0.25"
    return accuracies


def run(*arguments, status=0):
    result = CliRunner().invoke(program, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.stdout


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


@pytest.mark.parametrize(
    ("engine", "precision"), [("tflm", "--int8"), ("compiled", "--int8"), ("compiled", "--float")]
)
def test_retraining_changes_no_logic(weeks, corpus, tmp_path, monkeypatch, engine, precision):
    monkeypatch.chdir(tmp_path)
    spec, project = tmp_path / "arm.yaml", tmp_path / "generated/arm"
    spec.write_text(SPEC.format(engine=engine))
    data = corpus / "data/edge_impulse_export"

    def build_test_and_evaluate(trained):
        run("build", spec)
        run("test", spec)
        run("build", spec, "--check")
        scores = json.loads(run("eval", spec, data, "--split", "testing", "--json"))
        assert scores["samples"] > 300
        allowed = 0.02 if precision == "--int8" else 0
        assert scores["accuracy"] == pytest.approx(weeks[trained], abs=allowed)
        return contents(project)

    first, second = weeks
    run("convert", spec, first, data / "training", precision)
    before = build_test_and_evaluate(first)

    run("convert", spec, second, data / "training", precision)
    run("build", spec, "--check", status=1)
    review = run("diff", spec)
    assert contents(project) == before
    after = build_test_and_evaluate(second)

    assert after.keys() == before.keys()
    changed = {path for path in after if after[path] != before[path]}
    roles = {path: file.role for path, file in generate(spec).files.items()}
    assert {roles[path] for path in changed} == {Role.DATA, Role.SUMMARY}
    assert "No logic changes." in review

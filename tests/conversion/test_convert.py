import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner

from tflm_gen.api import Recording, load_spec, model_inputs, save_recordings
from tflm_gen.commands.conversion.convert import convert
from tflm_gen.commands.main import program
from tflm_gen.errors import CheckFailed, InputError
from tflm_gen.frontend.labels import stored_labels
from tflm_gen.project.checking import load_checked
from tflm_gen.reference.interpreter import run_model

SPEC = """\
name: tilt
model: tilt.tflite
labels: [left, right]
target: esp32s3
sensor: {type: custom, rate_hz: 50, channels: [lean, noise]}
window: {size: 8, hop: 8}
"""
OLD = b"the model of last week"


@pytest.fixture
def spec(tmp_path):
    (tmp_path / "tilt.tflite").write_bytes(OLD)
    return write_spec(tmp_path, SPEC)


def write_spec(folder, text):
    (folder / "tilt.yaml").write_text(text)
    return load_spec(folder / "tilt.yaml")


def takes(noise=1.0):
    """The sign of the first channel is the label."""
    random = np.random.default_rng(0)
    return [
        Recording(label, random.normal([lean, 0], [0.2, noise], (8, 2)))
        for label, lean in [("left", -1), ("right", 1)] * 25
    ]


def save(keras, spec, *layers, name="tilt.keras", shape=(8, 2)):
    keras.utils.set_random_seed(0)
    model = keras.Sequential([keras.Input(shape), *layers, keras.layers.Dense(2, "softmax")])
    path = spec.resolve(name)
    model.save(path) if path.suffix else model.export(path, verbose=False)
    return model, path


def save_trained(keras, spec):
    model, path = save(keras, spec, keras.layers.GlobalAveragePooling1D())
    model.set_weights([np.array([[-4, 4], [0, 0]]), np.zeros(2)])
    model.save(path)
    return path


def assert_same_outputs(spec, model):
    inputs = model_inputs(spec, takes())[0]
    converted = run_model(load_checked(spec.origin.path).model.graph, inputs)
    np.testing.assert_allclose(converted, model(inputs), atol=1e-5)


def assert_untouched(spec):
    assert spec.resolve("tilt.tflite").read_bytes() == OLD
    assert not list(spec.resolve(".").glob(".*"))


@pytest.mark.parametrize("name", ["tilt.keras", "tilt.h5", "exported"])
def test_each_saved_form_becomes_the_same_float_model(keras, spec, name):
    layers = keras.layers
    body = [layers.Conv1D(3, 3), layers.BatchNormalization(), layers.Dropout(0.5), layers.Flatten()]
    model, path = save(keras, spec, *body, name=name)
    convert(spec, path)
    assert_same_outputs(spec, model)
    written = load_checked(spec.origin.path).model.source
    assert (written.graph.input.shape, written.graph.input.dtype) == ((1, 8, 2), "float32")
    assert stored_labels(written) == ["left", "right"]


@pytest.mark.parametrize("name", ["tilt.keras", "exported"])
def test_recurrent_layers_become_loops_without_flex_operators(keras, spec, name):
    both_ways = keras.layers.Bidirectional(keras.layers.LSTM(3, return_sequences=True))
    model, path = save(keras, spec, both_ways, keras.layers.GRU(4, dropout=0.2), name=name)
    [written] = convert(spec, path).models
    assert b"Flex" not in written.content
    assert [op.kind for op in written.graph.operators].count("WHILE") == 3
    assert_same_outputs(spec, model)


def test_a_model_trained_in_mixed_precision_becomes_float32(keras, spec):
    layers = keras.layers
    model, path = save(keras, spec, layers.Flatten(), layers.Dense(4, dtype="mixed_float16"))
    convert(spec, path)
    model.layers[1].dtype_policy = "float32"
    assert_same_outputs(spec, model)


def test_an_unrolled_recurrent_layer_can_be_int8(keras, spec, tmp_path):
    spec = write_spec(tmp_path, SPEC.replace("size: 8", "size: 2"))
    _, path = save(keras, spec, keras.layers.GRU(3, unroll=True), shape=(2, 2))
    [written] = convert(spec, path, takes()[:1], int8=True, max_loss=100).models
    assert {tensor.dtype for tensor in written.graph.tensors()} == {"int8", "int32"}


def test_an_open_number_of_samples_comes_from_the_spec(keras, spec):
    model, path = save(keras, spec, keras.layers.GlobalMaxPooling1D(), shape=(None, 2))
    convert(spec, path)
    assert_same_outputs(spec, model)


def test_int8_is_calibrated_on_what_the_pipeline_gives_the_model(keras, spec, tmp_path):
    spec = write_spec(tmp_path, SPEC + "normalize: {mean: [0, 0], std: [0.1, 10]}\n")
    converted = convert(spec, save_trained(keras, spec), takes(), int8=True)
    graph = converted.models[0].graph
    assert {tensor.dtype for tensor in graph.tensors()} == {"int8", "int32"}
    inputs = model_inputs(spec, takes())[0]
    assert graph.input.quantization.scale == pytest.approx(np.ptp(inputs) / 255, rel=1e-4)
    assert str(converted).endswith("Accuracy on 50 windows: 100.0% as float, 100.0% as int8")


def test_a_spec_without_a_sensor_calibrates_on_plain_inputs(keras, spec, tmp_path):
    inputs, labels = model_inputs(spec, takes())
    np.savez(tmp_path / "inputs.npz", x=inputs, y=labels)
    spec = write_spec(tmp_path, "name: tilt\nmodel: tilt.tflite\ntarget: esp32\n")
    converted = convert(spec, save_trained(keras, spec), [tmp_path / "inputs.npz"], int8=True)
    assert (converted.as_int8.samples, converted.as_int8.correct) == (50, 50)


def test_int8_that_loses_accuracy_keeps_the_old_model_unless_that_is_allowed(keras, spec):
    path, drowned = save_trained(keras, spec), takes(noise=1e4)
    with pytest.raises(CheckFailed, match=r"(?s)loses 50\.0 points.*limit is 2.*`normalize`"):
        convert(spec, path, drowned, int8=True)
    assert_untouched(spec)
    assert convert(spec, path, drowned, int8=True, max_loss=50).as_int8.accuracy == 0.5


def test_labels_in_another_order_than_in_training_are_not_stored(keras, spec, tmp_path):
    spec = write_spec(tmp_path, SPEC.replace("left, right", "right, left"))
    with pytest.raises(InputError, match=r"tilt.yaml:3: labels: .* look like \[left, right\]"):
        convert(spec, save_trained(keras, spec), takes())
    assert_untouched(spec)


def test_a_score_near_chance_keeps_the_old_model_unless_that_is_allowed(keras, spec):
    model = save_trained(keras, spec)
    turned = [Recording(take.label, take.values[:, ::-1]) for take in takes()]
    # Always "right", which is nine takes in ten.
    lopsided = [Recording(x, np.ones((8, 2))) for x in ["left"] * 5 + ["right"] * 45]
    for data in (turned, lopsided):
        with pytest.raises(CheckFailed, match=r"(?s)guessing.*the spec differs.*--min-accuracy 0"):
            convert(spec, model, data)
    with pytest.raises(CheckFailed, match=r"90\.0% .* below 95\.0%"):
        convert(spec, model, lopsided, min_accuracy=0.95)
    assert_untouched(spec)
    assert convert(spec, model, turned, min_accuracy=0).as_float.accuracy < 0.7
    assert spec.resolve("tilt.tflite").read_bytes() != OLD


def test_recordings_in_the_place_of_the_model_are_told_apart(spec, tmp_path):
    with pytest.raises(InputError, match="this folder holds no SavedModel"):
        convert(spec, tmp_path)


def test_build_refuses_a_spec_that_contradicts_the_stored_labels(keras, spec, tmp_path):
    convert(spec, save_trained(keras, spec))
    write_spec(tmp_path, SPEC.replace("left, right", "right, left"))
    result = CliRunner().invoke(program, ["build", str(spec.origin.path), "-o", tmp_path / "out"])
    assert result.exit_code == 2
    assert "the model stores its labels as ['left', 'right']" in result.stderr


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (("size: 8", "size: 9"), "set `window.size: 8`"),
        (("right]", "right, up]"), "there are 3 labels, but the model has 2 outputs"),
        (("target:", "budget: {flash_kb: 0.1}\ntarget:"), "budget"),
    ],
)
def test_a_model_that_fails_the_specs_checks_is_not_written(keras, spec, change, message):
    spec = write_spec(spec.resolve("."), SPEC.replace(*change))
    with pytest.raises(InputError, match=message):
        convert(spec, save_trained(keras, spec))
    assert_untouched(spec)


def test_models_that_cannot_be_converted_are_refused_with_a_cure(keras, spec):
    def assert_refused(path, message, **options):
        with pytest.raises(InputError, match=message):
            convert(spec, path, takes(), **options)
        assert_untouched(spec)

    model, path = save(keras, spec, keras.layers.GRU(2))
    assert_refused(path, "cannot quantize the loop.*pass --float", int8=True)
    keras.Model(model.inputs[0], [model.outputs[0], model.layers[0].output]).save(path)
    assert_refused(path, r"1 input\(s\) and 2 output\(s\)")
    model.set_weights([np.nan * weights for weights in model.get_weights()])
    model.save(path)
    assert_refused(path, r"tilt\.keras: .* not numbers")
    path.write_bytes(path.read_bytes()[:1000])
    assert_refused(path, "not a whole .keras file")
    model.save_weights(spec.resolve("only.weights.h5"))
    assert_refused(spec.resolve("only.weights.h5"), "save the whole, trained model")
    erf = keras.layers.Lambda(lambda x: keras.ops.erf(x))
    _, path = save(keras, spec, erf, keras.layers.Flatten(), name="exported")
    assert_refused(path, "TensorFlow Lite has no operator for Erf")


def test_mistakes_in_the_request_are_reported_together(spec, tmp_path):
    spec = write_spec(tmp_path, SPEC.replace("tilt.tflite", "tilt.keras"))
    with pytest.raises(InputError) as raised:
        convert(spec, tmp_path / "absent.keras", int8=True)
    assert {problem.cause for problem in raised.value.problems} == {
        "there is no such file or folder",
        "converting would write a .tflite model over 'tilt.keras'",
        "int8 needs recordings to calibrate on",
    }


def run_command(folder, *arguments, first="pass"):
    code = f"import sys; {first}; from tflm_gen.commands.main import main; main()"
    command = [sys.executable, "-c", code, "convert", "tilt.yaml", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def test_the_command_prints_its_own_lines_and_none_of_tensorflows(keras, spec, tmp_path):
    save_trained(keras, spec)
    save_recordings(spec, takes(), tmp_path / "data")
    done = run_command(tmp_path, "tilt.keras", "data", "--int8")
    assert done.stderr.splitlines() == [
        "Converting tilt.keras ...",
        "Scoring the float model ...",
        "Calibrating and scoring the int8 model ...",
    ]
    assert done.stdout.splitlines() == [
        f"tilt.tflite: int8, {(tmp_path / 'tilt.tflite').stat().st_size:,} bytes",
        "Accuracy on 50 windows: 100.0% as float, 100.0% as int8",
    ]


def test_without_tensorflow_the_command_names_the_extra(spec, tmp_path):
    (tmp_path / "tilt.h5").touch()
    done = run_command(tmp_path, "tilt.h5", first="sys.modules['tensorflow'] = None")
    assert done.returncode == 2
    assert "pip install 'tflm-gen[tensorflow]'" in done.stderr

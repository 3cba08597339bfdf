"""Files of Keras 2 convert into what Keras 2 computes, and no file's Python code is run."""

import io
import json
import zipfile

import numpy as np
import pytest
from click.testing import CliRunner

from tflm_gen.api import load_spec
from tflm_gen.commands.conversion.convert import convert
from tflm_gen.commands.conversion.saved import Saved
from tflm_gen.commands.main import program
from tflm_gen.errors import InputError
from tflm_gen.project.checking import load_checked
from tflm_gen.reference.interpreter import run_model

INPUTS = np.random.default_rng(0).normal(0, 2, (4, 8, 3)).astype(np.float32)


@pytest.fixture
def spec(tmp_path):
    (tmp_path / "m.yaml").write_text("name: m\nmodel: m.tflite\ntarget: esp32c3\nengine: compiled")
    return load_spec(tmp_path / "m.yaml")


def model_of(keras, *layers):
    keras.utils.set_random_seed(0)
    return keras.Sequential([keras.Input((8, 3)), *layers, keras.layers.Dense(2, "hard_sigmoid")])


def assert_converts(spec, model, path):
    convert(spec, path)
    outputs = run_model(load_checked(spec.origin.path).model.graph, INPUTS)
    np.testing.assert_allclose(outputs, model(INPUTS), atol=1e-5)


@pytest.mark.parametrize(
    ("name", "form"), [("m.h5", "h5"), ("m.keras", "keras_v3"), ("saved", "tf")]
)
def test_each_form_of_keras_2_converts(keras_2, spec, name, form):
    layers = keras_2.layers
    both_ways = layers.Bidirectional(layers.LSTM(2, return_sequences=True))
    old_gru = layers.GRU(3, reset_after=False, recurrent_activation="hard_sigmoid")
    convolutions = layers.SeparableConv1D(4, 3), layers.DepthwiseConv1D(2)
    model = model_of(keras_2, *convolutions, both_ways, old_gru)
    model.save(spec.resolve(name), save_format=form)
    assert_converts(spec, model, spec.resolve(name))


def test_hdf5_under_the_name_keras_serves_init_and_convert(keras_2, spec, tmp_path):
    clip = keras_2.Input((8, 3))
    model = keras_2.Model(clip, keras_2.layers.Dense(2, "hard_sigmoid")(2 * clip[:, -1]))
    model.save(tmp_path / "m.h5")
    path = (tmp_path / "m.h5").rename(tmp_path / "m.keras")
    assert_converts(spec, model, path)
    result = CliRunner().invoke(program, ["init", str(path), "-o", tmp_path / "first.yaml"])
    assert (result.exit_code, load_spec(tmp_path / "first.yaml").window.size) == (0, 8)


@pytest.mark.parametrize("separator", ["/", "\\"])
def test_weights_under_the_names_of_keras_2_13_and_of_windows_are_found(keras_2, spec, separator):
    import h5py

    model = model_of(keras_2, keras_2.layers.Flatten(), keras_2.layers.Dense(2))
    model.save(spec.resolve("new.keras"))
    weights = io.BytesIO()
    with h5py.File(weights, "w") as file:
        file.create_group("vars")
        file.create_group(f"_layer_checkpoint_dependencies{separator}flatten/vars")
        for name, layer in zip(("dense", "dense_2"), model.layers[1:], strict=True):
            group = file.create_group(f"_layer_checkpoint_dependencies{separator}{name}/vars")
            group["0"], group["1"] = layer.get_weights()
    path = spec.resolve("old.keras")
    with zipfile.ZipFile(spec.resolve("new.keras")) as new, zipfile.ZipFile(path, "w") as old:
        old.writestr("config.json", new.read("config.json"))
        old.writestr("metadata.json", json.dumps({"keras_version": "2.13.1"}))
        old.writestr("model.weights.h5", weights.getvalue())
    assert_converts(spec, model, path)


@pytest.mark.parametrize("library", ["keras", "keras_2"])
def test_a_lambda_layer_in_hdf5_is_refused_without_being_run(request, library, spec, tmp_path):
    keras, mark = request.getfixturevalue(library), tmp_path / "ran"

    def marking(x, name):
        open(name, "w").close()  # noqa: PTH123
        return x

    layer = keras.layers.Lambda(lambda x, name: x, arguments={"name": str(mark)})
    layer.function.__code__ = marking.__code__
    model_of(keras, layer).save(tmp_path / "m.h5")
    mark.unlink()
    with pytest.raises(InputError, match=r"calls Python code \(Lambda\).*make a SavedModel"):
        convert(spec, tmp_path / "m.h5")
    assert not mark.exists()


@pytest.mark.parametrize(
    ("layer", "code"),
    [
        ({"class_name": "TFOpLambda", "config": {"function": "math.multiply"}}, []),
        ({"class_name": "TFOpLambda", "config": {"function": "py_function"}}, ["tf.py_function"]),
        ({"class_name": "function", "module": "builtins", "config": "relu"}, []),
        ({"class_name": "function", "module": "builtins", "config": "print"}, ["print"]),
        ({"class_name": "Dense", "module": "keras.layers"}, []),
        ({"class_name": "Mine", "module": "my_layers"}, ["my_layers.Mine"]),
    ],
)
def test_what_keras_2_would_import_or_call_counts_as_code(layer, code):
    loss = {"class_name": "function", "module": "my_losses", "config": "focal"}
    assert Saved(True, {"layers": [layer], "compile_config": {"loss": loss}}).code == code

import json
import re
import shutil
from pathlib import Path

import pytest

from tests.support.graphs import Net, gesture_cnn, mlp, per_tensor
from tests.support.kernel_cases import running_sum
from tests.support.pipeline import classifier
from tflm_gen.frontend.labels import with_labels
from tflm_gen.frontend.writer import write_model
from tflm_gen.project.checking import load_checked


def starter(run, content, *options):
    Path("My Model (2).tflite").write_bytes(content)
    run("init", "My Model (2).tflite", *options)
    return load_checked(Path("my_model_2.yaml")).spec


def test_window_and_channels_come_from_the_input(run):
    graph = gesture_cnn("int8")
    spec = starter(run, write_model(graph), "--board", "esp-sensairshuttle")
    assert (1, spec.window.size, len(spec.sensor.channels)) == graph.input.shape
    assert (len(spec.labels), spec.chip.name) == (graph.output.size, "esp32c5")
    assert "up to date" not in run("build", "my_model_2.yaml")


def test_stored_labels_come_through_as_they_are(run):
    graph = mlp("float32")
    labels = ['a, "b": #c', "null", *map(str, range(graph.output.size - 2))]
    assert list(starter(run, with_labels(write_model(graph), labels)).labels) == labels


def test_the_engine_is_one_that_can_run_the_model(run):
    net = Net((1, 4), "float32")
    graph = net.finish(net.op("SIGN", net.dense(net.input, 3)))
    assert starter(run, write_model(graph)).engine == "compiled"


def convolved(shape, order=None, table=None, axes=(0, 1, 2, 3), dtype="float32", filters=(4,)):
    net = Net((1, *shape), dtype)
    x = net.reshape(net.input, tuple((1, 1, *(table or shape))[axis] for axis in axes))
    x = net.op("TRANSPOSE", x, order) if order else x
    for count in filters:
        x = net.conv(x, count, (1, 3))
    return net.finish(net.softmax(net.dense(net.pool(x, x.shape[1:3]), 3)))


@pytest.mark.parametrize(
    ("graph", "layout"),
    [
        (convolved((6, 32), [0, 1, 3, 2]), (32, 6, True)),
        (convolved((42, 20), [0, 1, 3, 2]), (20, 42, True)),
        (convolved((6, 32)), (6, 32, False)),
        (convolved((120,), table=(40, 3)), (40, 3, False)),
        (convolved((120,), [0, 1, 3, 2], table=(4, 30)), (30, 4, True)),
        (convolved((400,), table=(100, 4), axes=(0, 2, 3, 1)), (100, 4, False)),
        (convolved((256,), table=(256, 1)), (256, 1, False)),
        (convolved((8, 200), axes=(0, 2, 3, 1)), (200, 8, True)),
        (classifier((3, 50)), (50, 3, True)),
        (classifier((3, 42)), (3, 42, False)),
        (classifier((18,)), (1, 18, False)),
    ],
)
def test_the_layers_tell_which_axis_is_the_channels(run, graph, layout):
    spec = starter(run, write_model(graph))
    assert (spec.window.size, len(spec.sensor.channels), spec.window.channels_first) == layout


def uncommented(text, start, end):
    """As a user does it, from one line to another."""
    block = re.search(f"{start}.*?{end}.*?\n", text, re.DOTALL)[0]
    return text.replace(block, re.sub("(?m)^# ", "", block))


def test_a_flat_input_is_offered_its_factorings_and_none_is_guessed(run):
    Path("flat.tflite").write_bytes(write_model(classifier((714,))))
    assert "119 samples x 6 channels or 238 samples x 3 channels" in run("init", "flat.tflite")
    path = Path("flat.yaml")
    assert load_checked(path).spec.sensor is None
    run("build", path)
    path.write_text(uncommented(path.read_text(), "# sensor:", "hop:"))
    spec = load_checked(path).spec
    assert (spec.window.size, len(spec.sensor.channels)) == (119, 6)


def test_a_long_flat_input_is_never_taken_for_one_sample(run):
    Path("flat.tflite").write_bytes(write_model(classifier((202,))))
    assert "101 samples x 2 channels or 202 samples x 1 channels" in run("init", "flat.tflite")
    assert load_checked(Path("flat.yaml")).spec.sensor is None


def test_a_model_with_state_sees_each_sample_once(run):
    net = Net((1, 8, 3))
    total = net.reshape(running_sum(net, net.input), (1, 24))
    window = starter(run, write_model(net.finish(net.softmax(net.dense(total, 3))))).window
    assert (window.size, window.hop) == (8, 8)


def test_the_kind_of_scores_is_left_to_the_user_where_the_graph_does_not_show_it(run):
    assert starter(run, write_model(classifier((8, 3), end="TANH"))).sensor is None
    assert "#   scores:" in Path("my_model_2.yaml").read_text()


def test_the_confidence_is_one_that_the_output_reaches(run):
    net = Net((1, 4), "int8")
    shares = net.op("QUANTIZE", net.softmax(net.input), quantization=per_tensor(0.5 / 255, -128))
    assert starter(run, write_model(net.finish(shares))).decision.min_confidence == 0.4


@pytest.mark.parametrize(
    ("dtype", "target", "engine"),
    [
        ("int8", "esp32p4", "tflm"),
        ("int8", "esp32s3", "compiled"),
        ("int8", "esp32", "compiled"),
        ("float32", "esp32s3", "compiled"),
        ("float32", "esp32c3", "compiled"),
    ],
)
def test_the_engine_is_the_faster_one_for_the_chip_and_the_model(run, dtype, target, engine):
    graph = convolved((100, 3), dtype=dtype, filters=(32, 64))
    assert starter(run, write_model(graph), "--target", target).engine == engine


def test_a_spec_is_never_overwritten(run):
    before = Path("motion.yaml").read_bytes()
    assert "this file exists" in run("init", "motion.tflite", status=2)
    assert Path("motion.yaml").read_bytes() == before


def test_a_folder_gets_the_spec_inside_it(run):
    assert "build 'my specs/motion.yaml'" in run("init", "motion.tflite", "-o", "my specs/")
    assert load_checked(Path("my specs/motion.yaml")).spec.model == "../motion.tflite"


def test_a_keras_model_gets_a_spec_to_convert_it_with(run):
    keras = pytest.importorskip("keras")
    layers = [keras.Input((8, 6)), keras.layers.Flatten(), keras.layers.Dense(3)]
    keras.Sequential(layers).save("Fist.keras")
    assert "`tflm-gen convert fist.yaml Fist.keras` and" in run("init", "Fist.keras")
    run("convert", "fist.yaml", "Fist.keras")
    assert load_checked(Path("fist.yaml")).spec.window.size == 8


def test_the_schema_lies_beside_the_spec(run):
    run("init", "motion.tflite", "-o", "specs/new.yaml")
    schema = json.loads(Path("specs/tflm-gen.schema.json").read_text())
    assert schema == json.loads(run("schema"))
    assert schema["required"] == ["name", "model"]
    assert load_checked(Path("specs/new.yaml")).spec.model == "../motion.tflite"


@pytest.mark.parametrize("folder", ["public", "made"])
def test_every_real_model_gets_a_valid_spec(run, corpus, folder):
    for model in sorted((corpus / folder).glob("*.tflite")):
        shutil.copy(model, "model.tflite")
        if model.stem != "gru_flex_f32":
            run("init", "model.tflite", "-o", f"{model.stem}.yaml")
            assert load_checked(Path(f"{model.stem}.yaml")).spec.name == "model"

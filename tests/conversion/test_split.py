import numpy as np
import pytest

from tflm_gen.api import Recording, load_spec, model_inputs
from tflm_gen.commands.conversion.convert import convert
from tflm_gen.errors import InputError
from tflm_gen.pipeline.stages.embedding import encoder_function
from tflm_gen.project.checking import load_checked
from tflm_gen.reference.interpreter import run_model

SPEC = """\
name: clips
model: head.tflite
encoder: encoder.tflite
labels: [dark, light]
board: esp32-s3-eye
sensor: {type: camera, rate_hz: 5, camera: {pixel_range: [-1, 1]}}
window: {size: FRAMES, hop: 1}
"""


@pytest.fixture(autouse=True)
def seeded(keras):
    keras.utils.set_random_seed(0)


def prepare(folder, model, text=SPEC, name="clips.keras"):
    (folder / "clips.yaml").write_text(text.replace("FRAMES", str(model.input_shape[1])))
    model.save(folder / name)
    random = np.random.default_rng(0)
    clips = [
        Recording(label, random.integers(0, top, model.input_shape[1:], np.uint8))
        for label, top in (("dark", 100), ("light", 256))
    ]
    return load_spec(folder / "clips.yaml"), folder / name, clips


def assert_split_equals_whole(folder, model, name="clips.keras"):
    spec, path, clips = prepare(folder, model, name=name)
    convert(spec, path, int8=False)
    parts = load_checked(spec.origin.path)
    embeddings = model_inputs(spec, clips, encoder_function(parts.encoder.graph))[0]
    whole = np.array(model(model_inputs(spec, clips)[0]))
    assert np.abs(whole[0] - whole[1]).max() > 0.01, "the model must tell the clips apart"
    np.testing.assert_allclose(run_model(parts.model.graph, embeddings), whole, atol=1e-4, rtol=0)
    return parts


def small_sequence(keras):
    layers, each = keras.layers, keras.layers.TimeDistributed
    return keras.Sequential(
        [
            keras.Input((3, 96, 96, 3)),
            layers.Rescaling(0.5, 0.25),
            each(layers.Conv2D(4, 3, strides=8, activation="relu")),
            layers.BatchNormalization(moving_mean_initializer="random_normal"),
            keras.Sequential([each(layers.MaxPooling2D(6)), each(layers.Flatten())]),
            layers.GRU(5),
            layers.Dense(2, activation="softmax"),
        ]
    )


def test_split_mobilenet_equals_the_whole_model(keras, tmp_path):
    layers, each = keras.layers, keras.layers.TimeDistributed
    mobilenet = keras.applications.MobileNet((96, 96, 3), 0.25, include_top=False, weights=None)
    for layer in mobilenet.layers:
        if isinstance(layer, layers.BatchNormalization):
            layer.momentum = 0.0
    # Untrained, its signal dies out unless batch normalization has seen some frames.
    brightness = np.linspace(0.3, 2, 8).reshape(8, 1, 1, 1)
    mobilenet(np.random.default_rng(0).random((8, 96, 96, 3)) * brightness - 1, training=True)
    model = keras.Sequential(
        [
            keras.Input((4, 96, 96, 3)),
            *map(each, (mobilenet, layers.MaxPooling2D(2), layers.Flatten())),
            layers.GRU(128),
            layers.Dense(64, activation="relu"),
            layers.Dense(2, activation="softmax"),
        ]
    )
    parts = assert_split_equals_whole(tmp_path, model)
    assert parts.encoder.graph.input.shape == (1, 96, 96, 3)
    assert parts.model.graph.input.shape == (1, 4, 256)


def test_layers_that_never_mix_frames_need_no_wrapper(keras, tmp_path):
    parts = assert_split_equals_whole(tmp_path, small_sequence(keras))
    assert parts.encoder.graph.output.size == 16


def test_a_functional_head_may_branch_and_take_a_feature_map(keras, tmp_path):
    layers = keras.layers
    clip = keras.Input((3, 96, 96, 3))
    maps = layers.TimeDistributed(layers.Conv2D(2, 3, strides=32))(clip)
    rows = layers.Reshape((3, 18))(maps)
    pooled = [layers.GlobalAveragePooling1D()(rows), layers.GlobalMaxPooling1D()(rows)]
    scores = layers.Dense(2, activation="softmax")(layers.Concatenate()(pooled))
    assert_split_equals_whole(tmp_path, keras.Model(clip, scores))


def test_by_default_the_encoder_is_int8_and_the_head_float(keras, tmp_path):
    head, encoder = convert(*prepare(tmp_path, small_sequence(keras))).models
    assert (head.path.name, head.graph.input.dtype) == ("head.tflite", "float32")
    assert (encoder.path.name, encoder.graph.input.dtype) == ("encoder.tflite", "int8")


def test_a_spec_without_an_encoder_is_told_to_name_one(keras, tmp_path):
    text = SPEC.replace("encoder: encoder.tflite\n", "")
    with pytest.raises(InputError, match=r"add `encoder: clips_encoder\.tflite`"):
        convert(*prepare(tmp_path, small_sequence(keras), text))


def test_a_model_that_mixes_frames_from_the_start_cannot_be_split(keras, tmp_path):
    layers = keras.layers
    pooling = layers.GlobalAveragePooling3D()
    model = keras.Sequential([keras.Input((3, 96, 96, 3)), pooling, layers.Dense(2)])
    with pytest.raises(InputError, match="does not open with TimeDistributed"):
        convert(*prepare(tmp_path, model))


@pytest.mark.parametrize("name", ["clips.h5", "saved"])
def test_a_model_of_keras_2_is_split_too(keras_2, tmp_path, name):
    keras_2.utils.set_random_seed(0)
    assert_split_equals_whole(tmp_path, small_sequence(keras_2), name)

"""Splits a model of clips into an encoder of single frames and a head that takes their window."""

from collections.abc import Iterator
from itertools import takewhile
from typing import Any

from tflm_gen.commands.conversion.network import Network, from_keras, library_of
from tflm_gen.errors import bad_file
from tflm_gen.quiet import quietly

# These never mix frames, so people often leave out the TimeDistributed around them.
_PER_FRAME = (
    *("TimeDistributed", "Activation", "BatchNormalization", "Dense", "Dropout", "GaussianNoise"),
    *("LeakyReLU", "ReLU", "Rescaling"),
)


def encodes_frames(network: Network) -> bool:
    """Whether the model opens with TimeDistributed layers."""
    return network.model is not None and bool(_encoder_layers(_layers_of(network.model)))


def split(network: Network) -> tuple[Network, Network]:
    """The encoder and the head, which share the whole model's weights."""
    if not encodes_frames(network):
        cause = "the spec names an `encoder`, but the model does not open with TimeDistributed"
        cure = "wrap the layers that see one frame in TimeDistributed, or remove `encoder`"
        if network.model is None:
            cause = "this SavedModel has no layers to split at"
            cure = "save the model as .keras, with standard layers in place of any Lambda"
        raise bad_file(network.path, cause, cure)
    keras, layers = library_of(network.model), _layers_of(network.model)
    front = _encoder_layers(layers)
    try:
        with quietly():
            # Keras 2 would give these the names that the model's own layers have.
            frame = embedding = keras.Input(network.input_shape[1:], name="split_frame")
            for layer in front:
                embedding = _on_one_frame(layer, embedding)
            encoder = keras.Model(frame, keras.layers.Flatten(name="split_flatten")(embedding))
            if isinstance(network.model, keras.Sequential):
                rest = keras.Sequential(layers[len(front) :])
            else:
                rest = keras.Model(front[-1].output, network.model.outputs[0])
            frames = network.input_shape[0]
            window = keras.Input((frames, encoder.output.shape[-1]))
            maps = keras.layers.Reshape((frames, *embedding.shape[1:]))(window)
            head = keras.Model(window, rest(maps))
    except ValueError:
        cause = f"not every path through the model passes the layer {front[-1].name!r}"
        cure = "put all that sees one frame into one model, and wrap that in TimeDistributed"
        raise bad_file(network.path, cause, cure) from None
    return from_keras(network.path, encoder), from_keras(network.path, head)


def _is(layer: Any, *kinds: str) -> bool:
    return isinstance(layer, tuple(getattr(library_of(layer).layers, kind) for kind in kinds))


def _layers_of(model: Any) -> list[Any]:
    keras = library_of(model)

    def unnested(sequence: Any) -> Iterator[Any]:
        for layer in sequence.layers:
            yield from unnested(layer) if isinstance(layer, keras.Sequential) else [layer]

    layers = unnested(model) if isinstance(model, keras.Sequential) else model.layers
    return [layer for layer in layers if not _is(layer, "InputLayer")]


def _encoder_layers(layers: list[Any]) -> list[Any]:
    """The layers up to the last TimeDistributed that comes before any mixing of frames."""
    front = list(takewhile(lambda layer: _is(layer, *_PER_FRAME), layers))
    while front and not _is(front[-1], "TimeDistributed"):
        front.pop()
    return front


def _on_one_frame(layer: Any, frame: Any) -> Any:
    if _is(layer, "TimeDistributed"):
        return layer.layer(frame)
    # A copy, since a built layer insists on the number of dimensions that it was built for.
    config = layer.get_config()
    if config.get("axis") == [len(frame.shape)]:  # Keras 2 counts the last axis from the front.
        config["axis"] = -1
    copy = type(layer).from_config(config)
    output = copy(frame)
    copy.set_weights(layer.get_weights())
    return output

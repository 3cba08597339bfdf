"""A trained model, loaded from any of the forms that Keras saves."""

import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tflm_gen.commands.conversion.archive import copy_keras_2_zip
from tflm_gen.commands.conversion.framework import keras, keras_2, tf
from tflm_gen.commands.conversion.saved import (
    GRAPH_FILE,
    KERAS_2_METADATA,
    read_saved,
    saved_suffix,
)
from tflm_gen.errors import InputError, bad_file
from tflm_gen.ir.graph import Array
from tflm_gen.quiet import quietly


@dataclass(frozen=True)
class Network:
    path: Path
    function: Callable[[Any], Any]
    """Inference on a batch."""
    input_shape: tuple[int, ...]
    """Without the batch, and with 0 for a side that the model leaves open."""
    model: Any = None
    """The Keras model, unless only a SavedModel's graph was loaded."""

    def run(self, inputs: Array) -> Array:
        """The outputs, a row each."""
        batches = np.reshape(inputs, (len(inputs), 1, *self.input_shape))
        with quietly():
            return np.array([np.ravel(self.function(tf.constant(batch))) for batch in batches])


def load_network(path: Path, needs_layers: bool = False) -> Network:
    """Loads a model with the Keras that wrote it. A SavedModel's layers are loaded only if
    needed."""
    folder = path.parent if path.name == GRAPH_FILE else path
    try:
        with quietly():
            if folder.is_dir() and not (needs_layers and (folder / KERAS_2_METADATA).is_file()):
                return _load_saved_model(folder)
            return from_keras(folder, _load_layers(folder, needs_layers))
    except InputError:
        raise
    except Exception as error:  # Keras, h5py and protobuf each raise kinds of their own.
        cause = f"TensorFlow cannot load this model ({first_sentence(error)})"
        cure = (
            "save the whole, trained model with `model.save('model.keras')` or, if it has Lambda "
            "or custom layers, with `model.export('folder')`"
        )
        raise bad_file(path, cause, cure) from None


def _load_layers(path: Path, needs_layers: bool) -> Any:
    if path.is_dir():
        keras_2()  # It reads the folder's metadata too.
    saved = read_saved(path)
    if saved.code:
        cause = f"the model calls Python code ({', '.join(saved.code)}), which `convert` never runs"
        cure = "use standard layers in its place"
        if not needs_layers:
            method = "save" if saved.is_keras_2 else "export"
            cure += f", or make a SavedModel with `model.{method}('folder')`"
        raise bad_file(path, cause, cure)
    library = keras_2() if saved.is_keras_2 else keras
    if path.is_dir():
        return library.models.load_model(path, compile=False)
    with tempfile.TemporaryDirectory() as folder:  # Keras goes by the file's name.
        copy = Path(folder, f"model{saved_suffix(path)}")
        if saved.is_keras_2 and copy.suffix == ".keras":
            copy_keras_2_zip(path, copy)
        else:
            shutil.copyfile(path, copy)
        return library.models.load_model(copy, compile=False)


def library_of(model: Any) -> Any:
    """The Keras that a model or a layer belongs to."""
    return keras if isinstance(model, keras.layers.Layer) else keras_2()


def from_keras(path: Path, model: Any) -> Network:
    _require_one_of_each(path, model.inputs, model.outputs)
    library = library_of(model)
    for layer in model._flatten_layers():
        # Mixed precision keeps its weights in float32, and the chips compute in nothing shorter.
        if layer.dtype_policy.name.startswith("mixed"):
            if library is keras:
                layer.dtype_policy = "float32"
            else:
                layer._set_dtype_policy("float32")
        if isinstance(layer, library.layers.RNN):
            _prepare_recurrent(path, layer)
    return Network(
        path,
        lambda batch: tf.nest.flatten(model(batch, training=False))[0],
        _shape(model.inputs[0]),
        model,
    )


def first_sentence(error: Exception) -> str:
    """An error's first sentence, without the graph location that the converter puts before it."""
    text = re.sub(r"^.*?error: (loc\(.*?\): )?", "", " ".join(str(error).split()))
    return text.partition(". ")[0].rstrip(".")[:200]


def _shape(tensor: Any) -> tuple[int, ...]:
    return tuple(side or 0 for side in tensor.shape[1:])


def _prepare_recurrent(path: Path, layer: Any) -> None:
    if layer.stateful:
        cause = f"the layer {layer.name!r} is stateful, but each window starts afresh on the chip"
        raise bad_file(path, cause, "train it with `stateful=False`")
    # With dropout, Keras steps a random seed even in inference, and a .tflite cannot hold one.
    for cell in getattr(layer.cell, "cells", [layer.cell]):
        cell.dropout = cell.recurrent_dropout = 0.0
    # Keras 3 would trace a cuDNN operator on a machine with a GPU, and Keras 2 on any.
    layer.use_cudnn = layer._could_use_gpu_kernel = False


def _load_saved_model(folder: Path) -> Network:
    from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

    saved = SavedModel.FromString((folder / GRAPH_FILE).read_bytes())
    for function in _functions(saved):
        _prepare_loops(function.node_def)
    with tempfile.TemporaryDirectory() as copy:
        shutil.copytree(folder / "variables", Path(copy, "variables"))
        Path(copy, GRAPH_FILE).write_bytes(saved.SerializeToString())
        loaded = tf.saved_model.load(copy)
    signature = loaded.signatures["serving_default"]
    inputs = tf.nest.flatten(signature.structured_input_signature)
    _require_one_of_each(folder, inputs, tf.nest.flatten(signature.structured_outputs))
    # Going through `loaded` keeps its variables alive.
    return Network(
        folder,
        lambda batch: tf.nest.flatten(loaded.signatures["serving_default"](batch))[0],
        _shape(inputs[0]),
    )


def _functions(saved: Any) -> Iterator[Any]:
    for meta_graph in saved.meta_graphs:
        yield from meta_graph.graph_def.library.function


def _prepare_loops(nodes: Any) -> None:
    """Does to a traced recurrent layer what tracing it again with a batch of 1 would.

    Its lists of steps have the open batch built in, for which the converter needs Flex operators.
    """
    by_name = {node.name: node for node in nodes}
    for node in nodes:
        if node.op == "Const" and node.name.endswith("/element_shape"):
            value = node.attr["value"].tensor
            if (shape := tf.make_ndarray(value)).ndim:
                shape[:1] = np.abs(shape[:1])  # An open batch is -1.
                value.CopyFrom(tf.make_tensor_proto(shape))
        elif node.op == "AssignVariableOp" and _steps_a_seed(node, by_name):
            node.op = "NoOp"
            node.ClearField("input")
            node.ClearField("attr")


def _steps_a_seed(assignment: Any, by_name: dict[str, Any]) -> bool:
    value = by_name.get(assignment.input[1].partition(":")[0])
    is_sum = value is not None and value.op == "AddV2"
    return is_sum and assignment.attr["dtype"].type == tf.int64.as_datatype_enum


def _require_one_of_each(path: Path, inputs: list[Any], outputs: list[Any]) -> None:
    if (len(inputs), len(outputs)) != (1, 1):
        cause = f"the model has {len(inputs)} input(s) and {len(outputs)} output(s)"
        cure = "save a model with one of each, such as `keras.Model(model.input, model.outputs[0])`"
        raise bad_file(path, cause, cure)

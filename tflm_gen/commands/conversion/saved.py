"""What a saved Keras model says about itself: its format, its Keras, and the code that it names."""

import builtins
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import ZipFile, is_zipfile

GRAPH_FILE = "saved_model.pb"
KERAS_2_METADATA = "keras_metadata.pb"
"""Only Keras 2 puts its layers into a SavedModel."""

_HDF5_MAGIC = b"\x89HDF\r\n\x1a\n"
_FOR_TRAINING = ("compile_config", "training_config")
_CALLERS = ("Lambda", "ClassMethod", "InstanceMethod")
"""Layers of Keras 2 that call whatever they name."""
_PURE_MODULES = re.compile(
    r"(tf_)?keras(\.(src\.)?(activations|backend|constraints|engine|initializers|layers|legacy"
    r"|mixed_precision|models|regularizers)\b.*)?|tensorflow\.python\.ops\.(gen_)?(nn|math)\w*"
)
_PURE_FUNCTIONS = re.compile(
    r"(compat\.v1\.)?((math|nn|linalg|signal|image|__operators__)\.\w+|broadcast_to|cast|concat"
    r"|clip_by_value|convert_to_tensor|einsum|expand_dims|fill|gather|identity|norm|pad|range"
    r"|(ones|zeros)(_like)?|reduce_\w+|repeat|reshape|reverse|roll|shape|slice|split|squeeze"
    r"|(un)?stack|stop_gradient|strided_slice|tensordot|tile|transpose|where)"
)


@dataclass(frozen=True)
class Saved:
    is_keras_2: bool
    config: Any
    """The layers, as JSON."""

    @property
    def code(self) -> list[str]:
        """The Python functions that loading it would run."""
        return sorted({name for node in _nodes(self.config) if (name := self._code_in(node))})

    def _code_in(self, node: dict[str, Any]) -> str | None:
        kind, module, config = (node.get(key) for key in ("class_name", "module", "config"))
        if kind == "__lambda__" or node.get("function_type") == "lambda":
            return "Lambda"
        if not self.is_keras_2 or not kind:  # Keras 3 imports only from itself.
            return None
        if kind in _CALLERS:
            return str(kind)
        if kind in ("TFOpLambda", "SlicingOpLambda") and isinstance(config, dict):
            name = str(config.get("function"))
            return None if _PURE_FUNCTIONS.fullmatch(name) else f"tf.{name}"
        name = str(config if kind == "function" else kind)
        if module == "builtins":  # So Keras 2 marks its activations, but it would take `exec` too.
            return name if hasattr(builtins, name) else None
        return f"{module}.{name}" if module and not _PURE_MODULES.fullmatch(module) else None


def saved_suffix(path: Path) -> str | None:
    """The suffix of the file's true format. Up to 2.12, Keras wrote HDF5 as .keras too."""
    if not path.is_file():
        return None
    with path.open("rb") as file:
        if file.read(len(_HDF5_MAGIC)) == _HDF5_MAGIC:
            return ".h5"
    return ".keras" if is_zipfile(path) and path.suffix != ".tflite" else None


def read_saved(path: Path) -> Saved:
    if path.is_dir():
        from tf_keras.protobuf.saved_metadata_pb2 import SavedMetadata

        nodes = SavedMetadata.FromString((path / KERAS_2_METADATA).read_bytes()).nodes
        return Saved(True, [json.loads(node.metadata) for node in nodes])
    if saved_suffix(path) == ".keras":
        with ZipFile(path) as archive:
            version = json.loads(archive.read("metadata.json"))["keras_version"]
            config = archive.read("config.json")
    else:
        import h5py

        with h5py.File(path) as file:
            version, config = file.attrs["keras_version"], file.attrs["model_config"]
    version = version.decode() if isinstance(version, bytes) else version
    return Saved(int(version.partition(".")[0]) < 3, json.loads(config))


def _nodes(config: Any) -> Iterator[dict[str, Any]]:
    """Every node of the model's configuration, but for the loss and the optimizer."""
    if isinstance(config, dict):
        yield config
        config = [part for key, part in config.items() if key not in _FOR_TRAINING]
    for part in config if isinstance(config, list) else ():
        yield from _nodes(part)

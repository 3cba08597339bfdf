"""Reads a .tflite file into a graph, trusting none of its counts, offsets or indices."""

import math
import struct
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tflm_gen.errors import InputError, Problem, bad_file
from tflm_gen.frontend import c_array
from tflm_gen.frontend.storage import decode_constant
from tflm_gen.ir import limits
from tflm_gen.ir.graph import Array, Graph, Model, Operator, Quantization, Shape, Tensor
from tflm_gen.ir.schema import IDENTIFIER, KINDS, SUBGRAPH_SUFFIX, TYPES, read_options

NUMERIC_TYPES = frozenset(
    {"bool", "float16", "float32", "float64"}
    | {f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)}
)

_COPY_AGAIN = "copy or export it again, in binary mode"
_CONVERT = "turn it into a .tflite file with `tflm-gen convert`"

_OTHER_FORMATS = {
    b"version https://git-lfs": ("a Git LFS pointer", "fetch the model with `git lfs pull`"),
    b"\x89HDF": ("a Keras .h5 file", _CONVERT),
    b"PK\x03\x04": (
        "a zip archive, such as a .keras file",
        f"unpack the model from it or, if it is a Keras model, {_CONVERT}",
    ),
    b"\x1f\x8b": ("a gzip archive", "unpack it first"),
    b"\x08\x01\x12": ("a SavedModel's graph", f"take its folder and {_CONVERT}"),
    b"<": ("a web page", "download the raw file and not the page that shows it"),
}
_FROM_PYTORCH = "a PyTorch model", "export a .tflite file with `litert_torch.convert`"
_OTHER_FRAMEWORKS = dict.fromkeys((".pt", ".pth", ".pt2"), _FROM_PYTORCH) | {
    ".onnx": ("an ONNX model", "export a .tflite file from the framework that trained it")
}
_C_STARTS = (b"#if", b"#include", b"#pragma", b"/*", b"//", b"const ", b"unsigned ", b"alignas")

_BUDGETS = {
    "tensors": limits.TENSORS,
    "operators": limits.OPERATORS,
    "subgraphs": limits.OPERATORS,
    "operands": limits.OPERANDS,
    "metadata entries": limits.OPERATORS,
    "bytes of tensors": limits.TOTAL_BYTES,
    "bytes of metadata": limits.FILE_BYTES,
    "quantization parameters": limits.FILE_BYTES // 32,
}

# What the flatbuffers library and NumPy raise when an offset or a length points astray.
_DAMAGE = (struct.error, LookupError, ValueError, TypeError, AttributeError, OverflowError)


def read_model(path: Path) -> Model:
    """Reads a .tflite file, or C source with an array of its bytes."""
    refuse_other_framework(path)
    if path.is_dir():
        raise bad_file(
            path, "this is a folder", f"name a .tflite file or, for a SavedModel, {_CONVERT}"
        )
    if not path.is_file():
        raise bad_file(path, "there is no such file", "check the path of the model")
    try:
        if path.stat().st_size > limits.FILE_BYTES:
            cause = f"the file is larger than {limits.FILE_BYTES // limits.MIB} MiB"
            raise bad_file(path, cause, "no ESP32 can hold it, so use a smaller model")
        content = path.read_bytes()
    except OSError as error:
        cause = f"the file cannot be read ({error.strerror})"
        raise bad_file(path, cause, "check its permissions") from None
    is_named_c = path.suffix.lower() in c_array.SUFFIXES
    if content[4:8] != IDENTIFIER and (is_named_c or content[:256].lstrip().startswith(_C_STARTS)):
        _refuse_other_formats(content, path)
        content = c_array.array_bytes(content, path)
    return parse_model(content, path)


def refuse_other_framework(path: Path) -> None:
    """Refuses a file that is named as PyTorch's or ONNX's are."""
    if found := _OTHER_FRAMEWORKS.get(path.suffix.lower()):
        raise bad_file(path, f"this is {found[0]}, by its name", found[1])


def parse_model(content: bytes, path: Path) -> Model:
    """The file as it stands, but for sparse and 4-bit constants, which are unpacked."""
    _check_format(content, path)
    try:
        reader = _Reader(content, path)
        graph = reader.graph(0, ())
        unused = reader.spent["tensors"] - sum(len(part.tensors()) for part in graph.graphs())
        return Model(path, content, graph, reader.metadata(), unused)
    except _DAMAGE as error:
        problem = Problem("the model is truncated or damaged", _COPY_AGAIN, file=str(path))
        raise InputError(problem) from error


def _check_format(content: bytes, path: Path) -> None:
    if content[4:8] != IDENTIFIER:
        _refuse_other_formats(content, path)
        cure = f"export it with TensorFlow's TFLiteConverter or, if it is a Keras model, {_CONVERT}"
        raise bad_file(path, "this is not a .tflite model", cure)


def _refuse_other_formats(content: bytes, path: Path) -> None:
    if not content:
        raise bad_file(path, "the file is empty", "export the model again")
    for start, (what, cure) in _OTHER_FORMATS.items():
        if content[:256].lstrip().startswith(start):
            raise bad_file(path, f"this is {what}, not a .tflite model", cure)


def _entry(get: Callable[[int], Any], length: int, index: int) -> Any:
    """An entry of a flatbuffer vector, with the bounds check that the generated accessors lack."""
    return get(range(length).index(index))


def _vector(stored: Array | int) -> Array:
    """A flatbuffer vector. The generated accessors give 0 for one that is left out."""
    return np.zeros(0, np.uint8) if isinstance(stored, int) else stored


def _text(stored: bytes | None) -> str:
    return (stored or b"")[: limits.NAME_BYTES].decode(errors="replace")


class _Reader:
    """Reads one model, and counts its work as it goes, since parts of a flatbuffer can be
    shared."""

    def __init__(self, content: bytes, path: Path) -> None:
        self.content = content
        self.path = path
        self.root = schema.Model.GetRootAs(content)
        self.spent: Counter[str] = Counter()

    def spend(self, what: str, amount: int) -> None:
        self.spent[what] += amount
        if self.spent[what] > _BUDGETS[what]:
            cause = f"the model is damaged or has more than {_BUDGETS[what]:,} {what}"
            raise bad_file(self.path, cause, "export it again, smaller and without unroll=True")

    def metadata(self) -> dict[str, bytes]:
        self.spend("metadata entries", self.root.MetadataLength())
        found = {}
        for entry in map(self.root.Metadata, range(self.root.MetadataLength())):
            value = self.buffer(entry.Buffer())
            self.spend("bytes of metadata", len(value) + len(entry.Name() or b""))
            found[_text(entry.Name())] = value.tobytes()
        return found

    def buffer(self, index: int) -> Array:
        stored = _entry(self.root.Buffers, self.root.BuffersLength(), index)
        if stored.Offset() > 1:  # The bytes follow the flatbuffer.
            return np.frombuffer(self.content, np.uint8, stored.Size(), stored.Offset())
        return _vector(stored.DataAsNumpy())

    def graph(self, index: int, callers: tuple[int, ...]) -> Graph:
        if index in callers or len(callers) > limits.NESTING:
            cause = f"loops and branches nest more than {limits.NESTING} deep"
            raise bad_file(self.path, cause, "export a model with plainer control flow")
        stored = _entry(self.root.Subgraphs, self.root.SubgraphsLength(), index)
        self.spend("subgraphs", 1)
        self.spend("tensors", stored.TensorsLength())
        self.spend("operators", stored.OperatorsLength())
        tensors = {n: self.tensor(stored.Tensors(n), n) for n in range(stored.TensorsLength())}
        operators = [
            self.operator(stored.Operators(number), tensors, (*callers, index))
            for number in range(stored.OperatorsLength())
        ]
        return Graph(
            [tensors[number] for number in self.operands(stored.InputsAsNumpy())],
            [tensors[number] for number in self.operands(stored.OutputsAsNumpy())],
            operators,
        )

    def operands(self, stored: Array | int) -> list[int]:
        numbers = _vector(stored)
        self.spend("operands", len(numbers))
        return list(numbers.tolist())

    def operator(self, stored: Any, tensors: dict[int, Tensor], path: tuple[int, ...]) -> Operator:
        root = self.root
        code = _entry(root.OperatorCodes, root.OperatorCodesLength(), stored.OpcodeIndex())
        number = max(code.BuiltinCode(), code.DeprecatedBuiltinCode())
        kind = KINDS.get(number, f"OPERATOR_{number}")
        options = read_options(kind, stored)
        if kind == "CUSTOM":
            options["custom_code"] = _text(code.CustomCode())
        self.spend("operands", sum(len(v) for v in options.values() if isinstance(v, tuple)))
        subgraphs = {
            key.removesuffix(SUBGRAPH_SUFFIX): self.graph(options.pop(key), path)
            for key in list(options)
            if key.endswith(SUBGRAPH_SUFFIX)
        }
        return Operator(
            kind,
            [None if n == -1 else tensors[n] for n in self.operands(stored.InputsAsNumpy())],
            [tensors[n] for n in self.operands(stored.OutputsAsNumpy())],
            options,
            subgraphs,
            [tensors[n] for n in self.operands(stored.IntermediatesAsNumpy())],
        )

    def tensor(self, stored: Any, number: int) -> Tensor:
        name = _text(stored.Name()) or f"tensor_{number}"
        stored_type = TYPES[stored.Type()]
        dtype = "int8" if stored_type == "int4" else stored_type
        tensor = Tensor(name, dtype, self.shape(stored, name), is_variable=stored.IsVariable())
        signature = _vector(stored.ShapeSignatureAsNumpy())[: len(tensor.shape)].tolist()
        tensor.open_axes = tuple(axis for axis, extent in enumerate(signature) if extent == -1)
        if dtype in NUMERIC_TYPES:
            self.spend("bytes of tensors", tensor.nbytes)
            tensor.quantization = self.quantization(stored.Quantization(), tensor)
            data = self.buffer(stored.Buffer())
            if len(data) or not tensor.size:
                tensor.data = decode_constant(data, stored_type, tensor.shape, stored.Sparsity())
        return tensor

    def shape(self, stored: Any, name: str) -> Shape:
        shape = tuple(_vector(stored.ShapeAsNumpy())[: limits.RANK + 1].tolist())
        size = math.prod(max(extent, 1) for extent in shape)
        if len(shape) > limits.RANK or min(shape, default=0) < 0 or size > limits.TENSOR_VALUES:
            cause = f"tensor {name!r} has the absurd shape {list(shape)}"
            raise bad_file(self.path, cause, f"the file is damaged or far too large; {_COPY_AGAIN}")
        return shape

    def quantization(self, stored: Any, tensor: Tensor) -> Quantization | None:
        if stored is None or not stored.ScaleLength() or "int" not in tensor.dtype:
            return None
        scales, zero_points = stored.ScaleAsNumpy(), _vector(stored.ZeroPointAsNumpy())
        self.spend("quantization parameters", len(scales))
        zero_points = np.broadcast_to(zero_points if len(zero_points) else 0, scales.shape)
        # Converters have stored a bias with the axis of its weights.
        axis = stored.QuantizedDimension() if len(scales) > 1 and len(tensor.shape) > 1 else 0
        return Quantization(tuple(scales.tolist()), tuple(zero_points.tolist()), axis)

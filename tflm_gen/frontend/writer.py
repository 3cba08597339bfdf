"""Writes a graph as a .tflite file."""

from collections.abc import Iterable, Mapping
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tflm_gen.ir.graph import Graph, Operator, Quantization, Tensor
from tflm_gen.ir.schema import IDENTIFIER, SUBGRAPH_SUFFIX, VERSION, write_options

BUFFER_ALIGNMENT = 16
"""Bytes. ESP-NN's SIMD kernels read weights in place."""

_FIRST_VERSIONS = {"BROADCAST_TO": 2}
"""Kernels ignore an operator's version, but LiteRT looks them up by it."""


class AlignedBuffer:
    """Takes the place of the schema's BufferT, which does not align its data."""

    def __init__(self, data: bytes) -> None:
        self.data = data

    def Pack(self, builder: Any) -> Any:
        if self.data:
            builder.Prep(BUFFER_ALIGNMENT, len(self.data))
            vector = builder.CreateByteVector(self.data)
        schema.BufferStart(builder)
        if self.data:
            schema.BufferAddData(builder, vector)
        return schema.BufferEnd(builder)


def pack(model: Any) -> bytes:
    """The bytes of a ModelT."""
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), IDENTIFIER)
    return bytes(builder.Output())


def write_model(graph: Graph, metadata: Mapping[str, bytes] = {}, keep_names: bool = True) -> bytes:
    """Serializes a graph. Subgraphs and tensors are numbered as `graphs()` and `tensors()` give
    them."""
    writer = _Writer(graph, keep_names)
    subgraphs = [writer.subgraph(subgraph) for subgraph in graph.graphs()]
    entries = [schema.MetadataT(name, writer.buffer(value)) for name, value in metadata.items()]
    model = schema.ModelT(
        version=VERSION,
        operatorCodes=[_operator_code(kind) for kind in writer.kinds],
        subgraphs=subgraphs,
        buffers=[AlignedBuffer(data) for data in writer.buffers],
        metadata=entries or None,
    )
    return pack(model)


def _operator_code(kind: str) -> Any:
    number = getattr(schema.BuiltinOperator, kind)
    return schema.OperatorCodeT(
        deprecatedBuiltinCode=min(number, schema.BuiltinOperator.PLACEHOLDER_FOR_GREATER_OP_CODES),
        version=_FIRST_VERSIONS.get(kind, 1),
        builtinCode=number,
    )


def _quantization(quantization: Quantization) -> Any:
    return schema.QuantizationParametersT(
        scale=np.array(quantization.scales, np.float32),
        zeroPoint=np.array(quantization.zero_points, np.int64),
        quantizedDimension=quantization.axis,
    )


def _numbers(tensors: Iterable[Tensor | None], numbering: Mapping[Tensor, int]) -> list[int]:
    return [-1 if tensor is None else numbering[tensor] for tensor in tensors]


class _Writer:
    def __init__(self, graph: Graph, keep_names: bool) -> None:
        self.keep_names = keep_names
        self.kinds = sorted({op.kind for op in graph.all_operators()})
        self.graphs = {subgraph: number for number, subgraph in enumerate(graph.graphs())}
        self.buffers = {b"": 0}

    def buffer(self, data: bytes) -> int:
        """The index of a constant's buffer. Equal constants share one."""
        return self.buffers.setdefault(data, len(self.buffers))

    def subgraph(self, graph: Graph) -> Any:
        numbering = {tensor: number for number, tensor in enumerate(graph.tensors())}
        return schema.SubGraphT(
            tensors=[self.tensor(tensor) for tensor in numbering],
            inputs=_numbers(graph.inputs, numbering),
            outputs=_numbers(graph.outputs, numbering),
            operators=[self.operator(op, numbering) for op in graph.operators],
        )

    def tensor(self, tensor: Tensor) -> Any:
        data = b"" if tensor.data is None else np.asarray(tensor.data, tensor.dtype).tobytes()
        signature = [-1 if axis in tensor.open_axes else n for axis, n in enumerate(tensor.shape)]
        return schema.TensorT(
            shape=list(tensor.shape),
            type=getattr(schema.TensorType, tensor.dtype.upper()),
            buffer=self.buffer(data),
            name=tensor.name if self.keep_names else None,
            quantization=tensor.quantization and _quantization(tensor.quantization),
            isVariable=tensor.is_variable,
            shapeSignature=signature if tensor.open_axes else None,
        )

    def operator(self, op: Operator, numbering: Mapping[Tensor, int]) -> Any:
        called = {role + SUBGRAPH_SUFFIX: self.graphs[sub] for role, sub in op.subgraphs.items()}
        options_type, options = write_options(op.kind, op.options | called)
        return schema.OperatorT(
            opcodeIndex=self.kinds.index(op.kind),
            inputs=_numbers(op.inputs, numbering),
            outputs=_numbers(op.outputs, numbering),
            builtinOptionsType=options_type,
            builtinOptions=options,
            intermediates=_numbers(op.intermediates, numbering) or None,
        )

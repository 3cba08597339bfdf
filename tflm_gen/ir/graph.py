"""The graph that every step shares. Tensors and operators compare by identity."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]
Shape = tuple[int, ...]


@dataclass(frozen=True)
class Quantization:
    """real = scale * (stored - zero_point), with one pair in all or one per index of `axis`."""

    scales: tuple[float, ...]
    zero_points: tuple[int, ...]
    axis: int = 0

    @property
    def scale(self) -> float:
        return self.scales[0]

    @property
    def zero_point(self) -> int:
        return self.zero_points[0]


@dataclass(eq=False)
class Tensor:
    name: str
    dtype: str
    """The schema's type name in lower case, which is NumPy's too: "float32", "int8", "bool"."""
    shape: Shape
    quantization: Quantization | None = None
    data: Array | None = field(default=None, repr=False)
    """The value of a constant, in `shape`."""
    is_variable: bool = False
    """State that its operator updates in place, as the fused LSTM does."""
    open_axes: tuple[int, ...] = ()
    """Axes whose extent the file leaves open, so `shape` may be stale. The repairs leave none."""

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * (4 if self.dtype == "resource" else np.dtype(self.dtype).itemsize)

    def affine(self) -> tuple[Array, Array]:
        """Scales and zero points, shaped to broadcast against the tensor's values."""
        found = self.quantization or Quantization((1.0,), (0,))
        shape = (-1,) + (1,) * (len(self.shape) - 1 - found.axis) if len(found.scales) > 1 else ()
        scales = np.array(found.scales, np.float32)
        return scales.reshape(shape), np.array(found.zero_points).reshape(shape)


def constant(name: str, data: Array, quantization: Quantization | None = None) -> Tensor:
    return Tensor(name, data.dtype.name, data.shape, quantization, data)


def integers(name: str, values: ArrayLike) -> Tensor:
    """A constant that holds a shape, axes, paddings or indices."""
    return constant(name, np.array(values, np.int32))


@dataclass(eq=False)
class Operator:
    kind: str
    """The builtin name, such as "CONV_2D"."""
    inputs: list[Tensor | None]
    """None stands for an optional input that is left out."""
    outputs: list[Tensor]
    options: dict[str, Any] = field(default_factory=dict)
    """The builtin options under their names in schema.fbs, with enumerations as their names:
    {"padding": "SAME", "stride_w": 1, "fused_activation_function": "RELU"}."""
    subgraphs: dict[str, "Graph"] = field(default_factory=dict)
    """The graphs that it runs: "cond" and "body", "then" and "else", or "init"."""
    intermediates: list[Tensor] = field(default_factory=list)
    """Empty tensors that carry the inner scales of a quantized LSTM."""

    @property
    def name(self) -> str:
        """The layer's name, which converters give to its first output."""
        return self.outputs[0].name if self.outputs else self.kind

    @property
    def output(self) -> Tensor:
        return self.outputs[0]

    def input(self, index: int = 0) -> Tensor:
        """An input that this kind of operator requires."""
        tensor = self.inputs[index]
        assert tensor is not None
        return tensor

    def constant(self, index: int) -> Array:
        """The value of an input that must be constant."""
        data = self.input(index).data
        assert data is not None
        return data

    def optional_input(self, index: int) -> Tensor | None:
        return self.inputs[index] if index < len(self.inputs) else None


@dataclass(eq=False)
class Graph:
    inputs: list[Tensor]
    outputs: list[Tensor]
    operators: list[Operator]
    """In the order in which they run."""

    @property
    def input(self) -> Tensor:
        return self.inputs[0]

    @property
    def output(self) -> Tensor:
        return self.outputs[0]

    @property
    def has_state(self) -> bool:
        """Whether it keeps resource variables from one run to the next."""
        return any(op.kind == "ASSIGN_VARIABLE" for op in self.operators)

    def tensors(self) -> list[Tensor]:
        """This graph's own tensors, in order of first use."""
        used = [
            tensor
            for op in self.operators
            for tensor in (*op.inputs, *op.outputs, *op.intermediates)
            if tensor is not None
        ]
        return list(dict.fromkeys([*self.inputs, *used, *self.outputs]))

    def graphs(self) -> Iterator["Graph"]:
        """This graph, then every graph inside it."""
        yield self
        for op in self.operators:
            for subgraph in op.subgraphs.values():
                yield from subgraph.graphs()

    def all_operators(self) -> Iterator[Operator]:
        for graph in self.graphs():
            yield from graph.operators

    def copy(self) -> "Graph":
        """A graph that can be rewritten freely. It shares only the arrays of constants."""
        copies = {tensor: replace(tensor) for tensor in self.tensors()}
        operators = [
            Operator(
                op.kind,
                [tensor and copies[tensor] for tensor in op.inputs],
                [copies[tensor] for tensor in op.outputs],
                dict(op.options),
                {role: subgraph.copy() for role, subgraph in op.subgraphs.items()},
                [copies[tensor] for tensor in op.intermediates],
            )
            for op in self.operators
        ]
        return Graph([copies[t] for t in self.inputs], [copies[t] for t in self.outputs], operators)


@dataclass(frozen=True)
class Model:
    """A user's .tflite file, as it stands."""

    path: Path
    content: bytes = field(repr=False)
    graph: Graph
    metadata: dict[str, bytes]
    unused_tensors: int = 0
    """How many the file holds beside those of the graph. They cost an interpreter memory too."""

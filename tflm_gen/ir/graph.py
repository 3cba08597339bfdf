"""The graph that every step shares. Tensors and operators compare by identity."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tflm_gen.ir.definition import DEFINITIONS, Definition, Operand, Trait, paired

Array = NDArray[Any]
Shape = tuple[int, ...]
Pattern = str | Trait
"""An operator's kind, or its traits."""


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
    stored_as: str | None = None
    """The narrower type, "int8" or "float16", in which the file holds these float weights. A
    rewrite must keep them exact in that type, with a scale for each filter if it is int8."""

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * (4 if self.dtype == "resource" else np.dtype(self.dtype).itemsize)

    def holding(self, data: Array) -> "Tensor":
        """A constant with this tensor's name, type and scales."""
        return replace(self, shape=data.shape, data=data)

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


@cache  # Enum's arithmetic is slow.
def _has(kind: str, traits: Trait) -> bool:
    return kind in DEFINITIONS and bool(DEFINITIONS[kind].traits & traits)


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
    clamp: Array | None = None
    """A row of lower and a row of upper limits for the output's channels. Only the compiled
    engine sets it, since a .tflite file cannot hold it."""
    margins: dict[str, tuple[int, int]] | None = None
    """The zeros before and after a window's axes "h" and "w", in place of `padding`. Only the
    compiled engine sets it."""

    def __str__(self) -> str:
        return f"layer {self.short_name!r} ({self.kind})"

    @property
    def short_name(self) -> str:
        """The name without those of the steps that a converter fused into it."""
        return self.name.partition(";")[0]

    @property
    def definition(self) -> Definition:
        return DEFINITIONS[self.kind]

    def has(self, traits: Trait) -> bool:
        """Whether it has any of these traits. An unknown operator has none."""
        return _has(self.kind, traits)

    def matches(self, *patterns: Pattern) -> bool:
        """Whether it has one of these kinds or traits. Always true if none is given."""
        return not patterns or any(
            self.has(each) if isinstance(each, Trait) else self.kind == each for each in patterns
        )

    @property
    def name(self) -> str:
        """The layer's name, which converters give to its first output."""
        return self.outputs[0].name if self.outputs else self.kind

    @property
    def output(self) -> Tensor:
        return self.outputs[0]

    @property
    def source(self) -> Tensor:
        """The operand named `input`: the data, which is not always the first."""
        return self.input("input")

    @property
    def weights(self) -> Tensor:
        return self.input("weights")

    @property
    def bias(self) -> Tensor | None:
        return self.optional_input("bias")

    @property
    def activation(self) -> str:
        """The fused activation function."""
        return str(self.options.get("fused_activation_function", "NONE"))

    @property
    def computed_inputs(self) -> list[Tensor]:
        """The inputs that are not constant."""
        return [tensor for tensor in self.inputs if tensor and tensor.data is None]

    @property
    def has_constant_parameters(self) -> bool:
        """Whether every input but `source` is constant."""
        return all(t.data is not None for role, t in self.typed_inputs() if role.name != "input")

    @property
    def has_side_effect(self) -> bool:
        """Whether it must run even if nothing reads its outputs."""
        inner = (op for graph in self.subgraphs.values() for op in graph.operators)
        return self.has(Trait.SIDE_EFFECT) or any(op.has_side_effect for op in inner)

    def input(self, operand: int | str = 0) -> Tensor:
        """A required input, by its position or its name in the signature."""
        tensor = self.optional_input(operand)
        assert tensor is not None
        return tensor

    def constant(self, operand: int | str) -> Array:
        """The value of an input that must be constant."""
        data = self.input(operand).data
        assert data is not None
        return data

    def optional_input(self, operand: int | str) -> Tensor | None:
        index = self.definition.positions[operand] if isinstance(operand, str) else operand
        return self.inputs[index] if index < len(self.inputs) else None

    def typed_inputs(self) -> list[tuple[Operand, Tensor]]:
        """The inputs that are present, each with its entry in the signature."""
        return paired(self.definition.inputs, self.inputs)

    def tensors(self) -> list[Tensor]:
        """Its inputs and outputs."""
        return [tensor for tensor in (*self.inputs, *self.outputs) if tensor]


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
        return any(op.has_side_effect and op.kind != "CALL_ONCE" for op in self.operators)

    def tensors(self) -> list[Tensor]:
        """This graph's own tensors, in order of first use."""
        used = [t for op in self.operators for t in (*op.tensors(), *op.intermediates)]
        return list(dict.fromkeys([*self.inputs, *used, *self.outputs]))

    def graphs(self) -> Iterator["Graph"]:
        """This graph, then every graph inside it."""
        yield self
        for op in self.operators:
            for subgraph in op.subgraphs.values():
                yield from subgraph.graphs()

    def all_tensors(self) -> list[Tensor]:
        """The tensors of this graph and of every graph inside it, in the order of a model file."""
        return [tensor for graph in self.graphs() for tensor in graph.tensors()]

    def all_operators(self) -> Iterator[Operator]:
        for graph in self.graphs():
            yield from graph.operators

    def copy(self) -> "Graph":
        """A graph that can be rewritten freely. It shares only the arrays of constants."""
        copies = {tensor: replace(tensor) for tensor in self.tensors()}
        operators = [
            replace(
                op,
                inputs=[tensor and copies[tensor] for tensor in op.inputs],
                outputs=[copies[tensor] for tensor in op.outputs],
                options=dict(op.options),
                subgraphs={role: subgraph.copy() for role, subgraph in op.subgraphs.items()},
                intermediates=[copies[tensor] for tensor in op.intermediates],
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
    """The number of tensors in the file that no graph uses. They cost an interpreter memory too."""

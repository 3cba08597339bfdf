"""The builder that lowerings use: it places tensors, and adds steps and loops."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from tflm_gen.backends.compiled.lowering import Lowering, Unsupported
from tflm_gen.backends.compiled.precision.precision import Precision
from tflm_gen.backends.compiled.program import (
    Call,
    Index,
    InPlace,
    Loop,
    Place,
    Program,
    Region,
    Step,
    Table,
    table,
)
from tflm_gen.backends.target import Target
from tflm_gen.errors import Problem
from tflm_gen.ir.definition import Trait
from tflm_gen.ir.graph import Graph, Operator, Tensor
from tflm_gen.ir.usedef import UseDef


class Encoding(Protocol):
    """A way to store a tensor other than in its own type, element for element."""

    def decode(self, builder: "ProgramBuilder", tensor: Tensor, place: Place) -> Place:
        """Add the step that turns what is at `place` into the tensor's own type."""

    def moved(self, builder: "ProgramBuilder", op: Operator) -> "Encoding | None":
        """The encoding once `op` has rearranged the elements, or None to be decoded first."""


@dataclass(frozen=True)
class Value:
    """Where and how a tensor is stored."""

    place: Place
    encoding: Encoding | None = None


class ProgramBuilder:
    def __init__(
        self,
        graph: Graph,
        precision: Precision,
        target: Target,
        lowerings: Sequence[Lowering],
        byte_price: float = 0,
    ) -> None:
        self.graph = graph
        self.uses = UseDef(*graph.graphs())
        self.precision = precision
        self.target = target
        self.problems: list[Problem] = []
        self.notes: list[str] = []
        """Sentences for the report."""
        self.byte_price = byte_price
        """Instructions that one more byte of code must save, as the flash cache is small."""
        largest = max((x.nbytes for op in graph.operators for x in op.outputs), default=0)
        self.scratch_bytes = min(max(largest // 2, 512), 4096)
        """The scratch that a kernel may use for a copy of its input. It grows with the tensors."""
        self.variables: dict[tuple[str, str], Region] = {}
        self.weight_layouts: dict[Operator, object] = {}
        """The order chosen for each layer's weights. Lowering the layer again keeps to it."""
        self.is_starting = False
        self._lowerings = lowerings
        self._start: list[Step | Loop] = []
        self._body: list[Step | Loop] = []
        self._open_body = self._body
        self._values: dict[Tensor, Value] = {}
        self._decoded: dict[Value, Place] = {}
        self._tables: dict[Tensor, list[Table]] = defaultdict(list)
        self._absorbed: set[Operator] = set()
        self.input = self.write(graph.input)
        self.has_nan: Place | None = None
        """Set once a step has looked for NaN in the input."""

    def program(self) -> Program:
        """Lower the whole graph. The program is sound if `problems` is then empty."""
        self.lower(self.graph.operators)
        return Program(self._start, self._body, self.input, self.read(self.graph.output))

    def lower(self, operators: Sequence[Operator]) -> None:
        for op in operators:
            if op in self._absorbed:
                continue
            try:
                self._lowering(op).lower(self, op)
            except Unsupported as refusal:
                self.problems.append(refusal.problem(op))
                # Go on, so that the user hears of every layer at once.
                for tensor in op.outputs:
                    self.bind(tensor, Value(Place(Region(0), tensor.dtype)))

    def lower_apart(self, graph: Graph) -> None:
        """Lowers a temporary graph that a lowering has built. Its inputs must be bound already."""
        outer, self.graph, self.uses = (self.graph, self.uses), graph, UseDef(graph)
        self.lower(graph.operators)
        self.graph, self.uses = outer

    def _lowering(self, op: Operator) -> Lowering:
        candidates = [row for row in self._lowerings if op.kind in row.kinds]
        if not candidates:
            raise Unsupported("the compiled engine has no kernel for it")
        for row in candidates:
            if row.takes(op):
                return row
        if op.output.dtype == "int16":
            raise Unsupported(
                "the compiled engine has no int16 kernels",
                "convert with `supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]`",
            )
        raise Unsupported(f"the compiled engine has no {op.output.dtype} kernel for it")

    def value(self, tensor: Tensor) -> Value:
        """A tensor as it is stored. A constant becomes a table."""
        if tensor not in self._values and tensor.data is not None:
            self.bind(tensor, Value(table("constant", tensor.data)))
        return self._values[tensor]

    def read(self, tensor: Tensor) -> Place:
        """A tensor in its own type, decoded if need be."""
        value = self.value(tensor)
        if value.encoding is None:
            return value.place
        if value not in self._decoded:
            self._decoded[value] = value.encoding.decode(self, tensor, value.place)
        return self._decoded[value]

    def write(self, tensor: Tensor) -> Place:
        """A new place for a tensor in its own type."""
        place = self.allocate(tensor.dtype, tensor.size)
        self.bind(tensor, Value(place))
        return place

    def bind(self, tensor: Tensor, value: Value) -> None:
        """Say where a tensor is. Two tensors may share a place, at no cost."""
        self._values[tensor] = value

    def allocate(self, dtype: str, count: int, role: str = "output") -> Place:
        """Room in the arena, aligned for any type. Scratch is room that one step alone names."""
        return Place(Region(count * np.dtype(dtype).itemsize, role), dtype)

    def shared(self, tensor: Tensor, made: Place) -> Place:
        """The new table `made` from a constant, or an equal one made from that constant before."""
        assert isinstance(made.memory, Table)
        for earlier in self._tables[tensor]:
            if np.array_equal(earlier.values, made.memory.values):
                return replace(made, memory=earlier)
        self._tables[tensor].append(made.memory)
        return made

    @property
    def is_in_loop(self) -> bool:
        return all(self._open_body is not body for body in (self._start, self._body))

    def is_ready(self, tensor: Tensor) -> bool:
        return tensor in self._values or tensor.data is not None

    def is_lowered(self, op: Operator) -> bool:
        return op in self._absorbed or any(tensor in self._values for tensor in op.outputs)

    def is_read_only_by(self, tensor: Tensor, operators: Sequence[Operator]) -> bool:
        readers = set(self.uses.consumers(tensor))
        return tensor not in self.uses.results and readers <= set(operators)

    def step(
        self,
        role: str,
        operators: Sequence[Operator],
        *calls: Call,
        overlaps: Sequence[InPlace] = (),
        about: str = "",
    ) -> None:
        """Adds calls that do the work of `operators`, which are then not lowered again."""
        for op in operators[:-1]:
            self._absorb_reshapes(op.output)
        self.absorb(*operators)
        self._open_body.append(Step(role, tuple(operators), calls, tuple(overlaps), about))

    def absorb(self, *operators: Operator) -> None:
        """Marks operators as lowered."""
        self._absorbed.update(operators)

    def _absorb_reshapes(self, tensor: Tensor) -> None:
        """Skips the reshapes of a result that stays inside a fused step, and so has no place."""
        if tensor not in self._values:
            for reader in self.uses.consumers(tensor):
                if reader.has(Trait.RESHAPE):
                    self._absorbed.add(reader)
                    self._absorb_reshapes(reader.output)

    @contextmanager
    def starting(self) -> Iterator[None]:
        """The steps added meanwhile run in `init`."""
        outer, self._open_body, self.is_starting = self._open_body, self._start, True
        yield
        self._open_body, self.is_starting = outer, False

    @contextmanager
    def loop(self, name: str, count: int, repeats: bool = False) -> Iterator[Index]:
        """The steps added meanwhile run `count` times."""
        loop, outer, decoded = Loop(Index(name, count), [], repeats), self._open_body, self._decoded
        outer.append(loop)
        # What was decoded on one side of the loop's edge may be stale on the other.
        self._open_body, self._decoded = loop.body, {}
        try:
            yield loop.index
        finally:
            self._open_body, self._decoded = outer, decoded

    @contextmanager
    def each_image(self, count: int, source: Tensor, result: Tensor) -> Iterator[list[Place]]:
        """Loops over `count` equal parts of an input and a new output, and gives their places."""
        whole = [self.read(source), self.write(result)]
        if count == 1:
            yield whole
            return
        with self.loop("batch", count) as batch:
            sizes = source.size // count, result.size // count
            yield [place.moving(batch, size) for place, size in zip(whole, sizes, strict=True)]

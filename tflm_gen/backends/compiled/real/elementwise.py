"""Lowers a run of elementwise operators to one loop, whose middle values stay in registers."""

from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np

from tflm_gen.backends.compiled.copying import Level, loop_levels
from tflm_gen.backends.compiled.precision.equalization import equalized_constant
from tflm_gen.backends.compiled.program import Argument, Call, InPlace, Kernel, Place, Variable
from tflm_gen.backends.compiled.program_builder import ProgramBuilder, Value
from tflm_gen.backends.compiled.real import fixed
from tflm_gen.backends.compiled.real.counters import counters, moving
from tflm_gen.backends.compiled.real.curves import curve_for
from tflm_gen.backends.compiled.real.functions import (
    FUNCTIONS,
    constant_bound,
    fixed_function,
    is_elementwise,
)
from tflm_gen.ir.definition import Trait
from tflm_gen.ir.graph import Array, Operator, Shape, Tensor

_EXPONENTIALS = ("exp", "sigmoid", "tanh", "elu", "gelu", "approximate_gelu")
_SMALL, _LARGE = 40, 150
"""Bytes of code for an operator."""
_RELU6 = Kernel("tg_fixed_relu6", _SMALL)
_KEEP_EXPONENT = Kernel("tg_fixed_keep_exponent", 10)
_GELU_OF_FLOAT = Kernel("tg_fixed_gelu_of_float", 500)
_MOST_OPERATORS = 24
_MANY = 512
"""Elements, for which the loop around a large operator is worth unrolling too."""
_MOST_BY_CHANNEL = 4096
"""Elements. A larger tensor may lie in PSRAM, whose cache is made for reading in order."""


def lower_elementwise(builder: ProgramBuilder, op: Operator) -> None:
    graph = next(part for part in builder.graph.graphs() if op in part.operators)
    later = graph.operators[graph.operators.index(op) :]
    if (
        op.kind == "RELU6"
        and builder.precision.is_fixed(op)
        and not any(map(is_elementwise, later[1:2]))
    ):
        _lower_lone_relu6(builder, op)
        return
    run = _Run(builder, op)
    for following in later:
        if not run.admits(following):
            break
        run.add(following)
    run.finish()


def _lower_lone_relu6(builder: ProgramBuilder, op: Operator) -> None:
    source = fixed.input_block(builder, op, 0)
    target = fixed.new_block(builder, op.output.size)
    builder.bind(op.output, target.value)
    places = source.mantissas, source.exponent, target.mantissas, target.exponent
    overlap = InPlace(target.mantissas, source.mantissas)
    builder.step("relu6", [op], _RELU6(op.output.size, *places), overlaps=[overlap])


@dataclass(frozen=True)
class _Load:
    """A value that each turn of the loop reads from memory."""

    name: str
    place: Place
    exponent: Place | None
    indices: Array | None
    """The element that each turn reads, or None for the turn's own number."""


@dataclass
class _Run:
    builder: ProgramBuilder
    first: Operator
    operators: list[Operator] = field(default_factory=list)
    loads: list[_Load] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    names: dict[Tensor, str] = field(default_factory=dict)
    """The C locals of the tensors that the run computes."""
    _counts: Counter[str] = field(default_factory=Counter)

    @property
    def size(self) -> int:
        return self.first.output.size

    def is_fixed(self, op: Operator) -> bool:
        return self.builder.precision.is_fixed(op)

    def admits(self, op: Operator) -> bool:
        if op.has(Trait.RESHAPE):
            return op.input() in self.names
        return op is self.first or (
            is_elementwise(op)
            and len(self.operators) < _MOST_OPERATORS
            and op.output.size == self.size
            and self.is_fixed(op) == self.is_fixed(self.first)
            and all(self.builder.is_ready(t) or t in self.names for t in op.inputs if t)
            and not any((op, n) in self.builder.precision.refitted for n in range(len(op.inputs)))
            and self._levels(*self._broadcasts(op)) is not None
        )

    def add(self, op: Operator) -> None:
        self.operators.append(op)
        if op.has(Trait.RESHAPE):
            self.names[op.output] = self.names[op.input()]
            return
        call = self._fixed_call(op) if self.is_fixed(op) else self._float_call(op)
        self.names[op.output] = name = self._name(FUNCTIONS[op.kind].name)
        self.calls.append(replace(call, result=(self._c_type(op.output.dtype), name)))

    def _float_call(self, op: Operator) -> Call:
        arguments = [
            self.names.get(tensor)
            or self._load(tensor, self.builder.read(tensor), None, tensor.shape, op)
            for tensor in op.inputs
            if tensor
        ]
        if op.kind == "GELU" and self.builder.precision.is_soft(op):
            return _GELU_OF_FLOAT(*arguments, curve_for(op))
        fixed.note_if_emulated(self.builder, op)
        function = FUNCTIONS[op.kind]
        name = "approximate_" * bool(op.options.get("approximate")) + function.name
        if op.kind == "ADD" and op in self.builder.precision.cancelling:
            name = "add_unfused"
        code_bytes = _LARGE if name in _EXPONENTIALS or function.from_library else _SMALL
        kernel = Kernel(name if function.from_library else f"tg_float_{name}", code_bytes)
        return kernel(*arguments, *map(float, function.extras(op)))

    def _fixed_call(self, op: Operator) -> Call:
        function = fixed_function(op)
        order = range(len(op.inputs))
        if constant_bound(op) and op.input().data is not None:
            order = order[::-1]
        arguments: list[Argument] = [self._fixed_operand(op, index) for index in order]
        if extras := function.extras(op):
            blocks = fixed.constant_block(*map(np.array, extras))
            arguments += [self._load(None, b.mantissas, b.exponent, (), op) for b in blocks]
        curve = curve_for(op)
        kernel = Kernel(f"tg_fixed_{function.name}", _LARGE if curve or extras else _SMALL)
        return kernel(*arguments, *([curve] if curve else []))

    def _fixed_operand(self, op: Operator, index: int) -> str:
        tensor = op.input(index)
        if tensor in self.names:
            return self.names[tensor]
        if tensor.data is None:
            block, shape = (
                fixed.input_block(self.builder, op, index),
                tensor.shape,
            )
        else:
            values = equalized_constant(self.builder.precision, op, index)
            block, shape = fixed.constant_block(values)[0], values.shape
        return self._load(tensor, block.mantissas, block.exponent, shape, op)

    def _load(
        self,
        tensor: Tensor | None,
        place: Place,
        exponent: Place | None,
        shape: Shape,
        op: Operator,
    ) -> str:
        indices = _broadcast(shape, op.output)
        for load in self.loads:
            if load.place == place and load.indices is indices:
                return load.name
        name = self._name("input" if tensor and tensor.data is None else "constant")
        self.loads.append(_Load(name, place, exponent, indices))
        return name

    def _broadcasts(self, op: Operator) -> list[Array | None]:
        return [
            _broadcast(
                equalized_constant(self.builder.precision, op, index).shape
                if self.is_fixed(op) and op.input(index).data is not None
                else op.input(index).shape,
                op.output,
            )
            for index in range(len(op.inputs))
        ]

    def _levels(self, *more: Array | None) -> list[Level] | None:
        """The nested loops, with the output's stride first, then those of the broadcast loads."""
        rows = [row for row in (*(load.indices for load in self.loads), *more) if row is not None]
        return loop_levels(np.stack([np.arange(self.size), *rows]))

    def _name(self, word: str) -> str:
        self._counts[word] += 1
        return f"{word}_{self._counts[word]}"

    def _c_type(self, dtype: str) -> str:
        return "tg_fixed_t" if self.is_fixed(self.first) else {"bool": "bool"}.get(dtype, "float")

    def _access(self, verb: str, dtype: str) -> Kernel:
        if self.is_fixed(self.first):
            return Kernel(f"tg_fixed_{verb}", 15)
        return Kernel(f"tg_{self._c_type(dtype)}_{verb}", 10)

    def finish(self) -> None:
        levels = self._levels()
        assert levels is not None
        if by_channel := self._goes_by_channel(levels):
            levels = levels[::-1]
        most = _LARGE + _SMALL if self.size >= _MANY else 3 * _SMALL
        loops = counters(levels, sum(call.kernel.code_bytes for call in self.calls) <= most)
        exponents: dict[Place, str] = {}
        reads, row = [], 0
        for load in self.loads:
            row += load.indices is not None
            arguments: list[Argument] = [
                moving(load.place, loops, levels, 0 if load.indices is None else row)
            ]
            if load.exponent:
                arguments.append(exponents.setdefault(load.exponent, f"{load.name}_exponent"))
            call = self._access("load", load.place.dtype)(*arguments)
            reads.append(replace(call, result=(self._c_type(load.place.dtype), load.name)))
        stores = self._stores()
        writes, after = [], []
        for name, value in stores.items():
            arguments = [name, moving(value.place, loops, levels, 0)]
            if isinstance(value.encoding, fixed.Fixed):
                arguments.append(found := Variable(f"{name}_exponent"))
                after.append(_KEEP_EXPONENT(found, value.encoding.exponent))
            writes.append(self._access("store", value.place.dtype)(*arguments))
        before = [
            replace(self._access("exponent", "")(place), result=("int32_t", name))
            for place, name in exponents.items()
        ]
        inside = [replace(call, inside=loops) for call in (*reads, *self.calls, *writes)]
        reread = {load.place.memory for load in self.loads if load.indices is not None}
        overlaps = [
            InPlace(value.place, load.place, exact=by_channel)
            for value in stores.values()
            for load in self.loads
            if load.place.memory not in reread and load.place.dtype == value.place.dtype
        ]
        role = FUNCTIONS[self.first.kind].name if len(self.calls) == 1 else "elementwise"
        self.builder.step(role, self.operators, *before, *inside, *after, overlaps=overlaps)

    def _goes_by_channel(self, levels: list[Level]) -> bool:
        """Whether to finish each channel before the next, so that its constants are read once."""
        if len(levels) != 2 or not self.is_fixed(self.first) or self.size > _MOST_BY_CHANNEL:
            return False
        pixels, _, *strides = levels[0]
        return pixels >= 8 and not any(strides)

    def _stores(self) -> dict[str, Value]:
        """Gives a place to each local that is needed after the run."""
        stores: dict[str, Value] = {}
        for tensor, name in self.names.items():
            if not self.builder.is_read_only_by(tensor, self.operators):
                if name not in stores and self.is_fixed(self.first):
                    stores[name] = fixed.new_block(self.builder, self.size).value
                elif name not in stores:
                    stores[name] = Value(self.builder.allocate(tensor.dtype, self.size))
                self.builder.bind(tensor, stores[name])
        return stores


def _broadcast(shape: Shape, output: Tensor) -> Array | None:
    size = int(np.prod(shape))
    if size == output.size:
        return None
    return np.broadcast_to(np.arange(size).reshape(shape), output.shape).ravel()

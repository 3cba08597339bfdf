"""A compiled model: steps that call C kernels on places in the arena and in constant tables."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum, auto
from itertools import groupby

import numpy as np

from tflm_gen.ir.graph import Array, Operator


@dataclass(eq=False)
class Region:
    """Bytes of the arena. They live from the first step that names them to the last."""

    size: int
    role: str = "output"
    """Its name within the first step that uses it, such as "patch"."""
    persists: bool = False
    """Whether it lives on from one invoke to the next."""


@dataclass(eq=False)
class Table:
    """A constant array in the file of weights. Its values and length may change on retraining."""

    role: str
    """Its name within the first step that uses it, such as "weights"."""
    values: Array = field(repr=False)
    about: str = ""
    """Layout and unit, for the reviewer."""


@dataclass(eq=False)
class Index:
    """The counter of a loop, which runs from 0. As an argument it is an int32_t."""

    name: str
    count: int
    unrolled: bool = False
    """Whether to unroll a loop within a step four times, because its body is short."""


@dataclass(frozen=True)
class Place:
    """A typed pointer into a region or a table."""

    memory: Region | Table
    dtype: str
    offset: int = 0
    """In elements, like the strides."""
    strides: tuple[tuple[Index, int], ...] = ()
    """How far it moves on each turn of the loops around it."""

    def __add__(self, elements: int) -> "Place":
        return replace(self, offset=self.offset + elements)

    def moving(self, index: Index, stride: int) -> "Place":
        return replace(self, strides=(*self.strides, (index, stride)))

    @property
    def byte_offset(self) -> int:
        return self.offset * np.dtype(self.dtype).itemsize


def table(role: str, values: Array, about: str = "") -> Place:
    """The start of a new constant table, whose C type is that of `values`."""
    return Place(Table(role, values, about), values.dtype.name)


@dataclass(eq=False)
class ShapeStruct:
    """A constant C struct that depends on the architecture alone. It is passed by address."""

    c_type: str
    fields: Mapping[str, "Argument"]
    role: str = "shape"


@dataclass(eq=False)
class ParameterStruct:
    """A constant C struct that retraining may change: zero points, multipliers, tables.

    It is passed by address and printed in a header of its own, where the compiler still sees it.
    """

    c_type: str
    fields: Mapping[str, "Argument"]
    role: str = "parameters"


@dataclass(eq=False)
class Fields:
    """A struct inside another."""

    fields: Mapping[str, "Argument"]


@dataclass(frozen=True)
class Variable:
    """An int32_t that is local to its step, and starts at zero. It is passed by address."""

    name: str


Argument = (
    Place
    | ShapeStruct
    | ParameterStruct
    | Fields
    | Index
    | Variable
    | int
    | float
    | str
    | None
    | tuple["Argument", ...]
)
"""A string is an identifier, None a null pointer, and a tuple an array inside a struct."""


class Switch(StrEnum):
    """An optional part inside the kernels' functions: `#if TG_USE_<NAME>`."""

    FIXED_POINT = auto()
    SUM_IN_PARTS = auto()
    EXACT_SUMS = auto()
    NARROW_WEIGHTS = auto()
    FIXED_POOL = auto()
    FLOAT_POOL = auto()
    SOFT_FLOAT = auto()
    DIVISION = auto()


@dataclass(frozen=True)
class Routine:
    """A function in assembly: a macro of templates/compiled/vector/tg_routines.S.j2."""

    kind: str
    suffix: str = ""
    """The end of its name, which distinguishes routines of one kind."""
    options: Mapping[str, int] = field(default_factory=dict, compare=False)
    """The macro's arguments, if it is specialized for a shape. Its C type is then `tg_<kind>_t`."""
    code_bytes: int = 50

    @property
    def name(self) -> str:
        return f"tg_{self.kind}{self.suffix}"


@dataclass(frozen=True)
class Kernel:
    """A C function of a header under templates/compiled/, or of the C library."""

    function: str
    code_bytes: int = 300
    """About how much code one call becomes."""
    switches: tuple[Switch, ...] = ()
    routines: tuple[Routine, ...] = ()

    def __call__(self, *arguments: Argument) -> "Call":
        return Call(self, arguments)


@dataclass(frozen=True)
class Call:
    kernel: Kernel
    arguments: tuple[Argument, ...]
    result: tuple[str, str] | None = None
    """The C type and name of a local that keeps what it returns, for later calls to name."""
    inside: tuple[Index, ...] = ()
    """Loops around it within its step. Neighbouring calls with the same ones share them."""


@dataclass(frozen=True)
class InPlace:
    """A step may write over an input that nothing reads later, if it starts `lead` bytes before."""

    output: Place
    input: Place
    lead: int = 0
    exact: bool = False
    """Whether the lead must be exact. With no lead, the two then coincide or do not overlap."""


@dataclass(eq=False)
class Step:
    """Calls of kernels whose buffers are all live together: the unit of liveness analysis."""

    role: str
    """The end of its name in C, such as "convolution"."""
    operators: tuple[Operator, ...]
    calls: tuple[Call, ...]
    overlaps: tuple[InPlace, ...] = ()
    about: str = ""
    """Its comment in C, for a step that has no operators."""
    layer: int = 0
    """The number of the C function that it stands in."""

    @property
    def name(self) -> str:
        return f"layer_{self.layer}_{self.role}"

    def arguments(self) -> list[Argument]:
        """Every argument, each after those nested in it."""
        return list(_flattened([a for call in self.calls for a in call.arguments]))

    def memories(self) -> list[Region | Table]:
        return list(dict.fromkeys(a.memory for a in self.arguments() if isinstance(a, Place)))

    def variables(self) -> list[Variable]:
        return list(dict.fromkeys(a for a in self.arguments() if isinstance(a, Variable)))

    def indices(self) -> list[Index]:
        arguments = self.arguments()
        moving = [index for a in arguments if isinstance(a, Place) for index, _ in a.strides]
        used = dict.fromkeys([*(a for a in arguments if isinstance(a, Index)), *moving])
        return [index for index in used if not any(index in call.inside for call in self.calls)]

    def runs(self) -> list[tuple[tuple[Index, ...], list[Call]]]:
        """The calls, in runs that share their loops."""
        return [(inside, list(run)) for inside, run in groupby(self.calls, lambda c: c.inside)]


@dataclass(eq=False)
class Loop:
    """Repeats steps. A region that is used both inside and outside it lives through all of it."""

    index: Index
    body: list["Step | Loop"] = field(default_factory=list)
    repeats: bool = False
    """True if each turn runs its operators in full, and false if on a slice of their tensors."""


@dataclass(frozen=True)
class FixedInput:
    """A model's second entry point, for a pipeline that has its input in fixed point."""

    mantissas: Place
    exponent: Place
    channel_exponents: tuple[int, ...]
    """The pipeline's mantissas are in units of 2 to these powers, which repeat."""
    shared_exponent: int
    """The one exponent of the input tensor. The channels' gains make up the difference."""
    before: list[Step]
    """The steps that run before the body, and in `after` behind it, only for a float input."""
    after: list[Step] = field(default_factory=list)


@dataclass(frozen=True)
class Incremental:
    """A model's incremental entry point, which keeps results from one window to the next."""

    hop: int
    phase: Index
    body: list[Step | Loop]
    """The steps that replace the first layers, and leave their result where those would."""
    new_passes: Mapping[Index, int]
    """How many turns each of its loops takes, unless every column is needed."""
    rest: list[Step | Loop]
    """The layers of the program's own body that follow it."""

    @property
    def first_step(self) -> Step:
        return next(steps_in(self.body))


@dataclass(frozen=True)
class Program:
    start: list[Step | Loop]
    """What `init` runs."""
    body: list[Step | Loop]
    input: Place
    output: Place
    fixed_input: FixedInput | None = None
    incremental: Incremental | None = None

    @property
    def sequence(self) -> list[Step | Loop]:
        """All steps and loops, in an order that is consistent with every entry point."""
        entry, updates = self.fixed_input, self.incremental.body if self.incremental else []
        before, after = (entry.before, entry.after) if entry else ([], [])
        return [*self.start, *before, *updates, *self.body, *after]

    @property
    def steps(self) -> list[Step]:
        return list(steps_in(self.sequence))

    @property
    def layers(self) -> dict[str, list[Step]]:
        """The steps of each C function, by its name, which is that of its main step."""
        groups = [list(steps) for _, steps in groupby(self.steps, lambda step: step.layer)]
        groups.sort(key=lambda steps: steps[0].layer)
        return {max(steps, key=lambda s: bool(s.operators)).name: steps for steps in groups}

    @property
    def flash_bytes(self) -> int:
        """The constants, exactly, and an estimate of the code."""
        code = sum(call.kernel.code_bytes for step in self.steps for call in step.calls)
        code += sum(routine.code_bytes for routine in self.routines)
        return code + sum(table.values.nbytes for table in self.tables)

    @property
    def routines(self) -> list[Routine]:
        kernels = (call.kernel for step in self.steps for call in step.calls)
        return list({routine: None for kernel in kernels for routine in kernel.routines})

    @property
    def tables(self) -> list[Table]:
        steps = sorted(self.steps, key=lambda step: step.layer)
        used = [*(memory for step in steps for memory in step.memories()), self.output.memory]
        return [memory for memory in dict.fromkeys(used) if isinstance(memory, Table)]


def number_layers(program: Program) -> None:
    """Numbers the layers. A layer is its operators' steps and the conversions around them.

    A conversion joins the next layer of its loop or, where there is none, the one before. What
    comes before a fixed-point input stays layer 0.
    """
    numbers = itertools.count(1)

    def number(body: list[Step | Loop]) -> None:
        last: Step | None = None
        waiting: list[Step] = []
        for item in (*body, None):
            if isinstance(item, Step):
                waiting.append(item)
                if not item.operators:
                    continue
                is_same = last and last.operators == item.operators
            else:
                is_same = last and item is None
            layer = last.layer if last and is_same else next(numbers) if waiting else 0
            for step in waiting:
                step.layer = layer
            last, waiting = item if isinstance(item, Step) else None, []
            if isinstance(item, Loop):
                number(item.body)

    number(program.start)
    number(program.body)
    number([*program.fixed_input.after] if program.fixed_input else [])
    number(program.incremental.body if program.incremental else [])


def in_place_lead(first_read: Array, end_written: Array) -> int:
    """How far before its input a kernel's output must start, so as not to overwrite unread input.

    For each turn in order, it takes the first offset read and the end of what is written.
    """
    unread = np.minimum.accumulate(first_read.ravel()[::-1])[::-1]
    return int((end_written.ravel() - unread).max(initial=0))


def steps_in(body: Sequence[Step | Loop]) -> Iterator[Step]:
    for item in body:
        yield from steps_in(item.body) if isinstance(item, Loop) else [item]


def _flattened(arguments: Sequence[Argument]) -> Iterator[Argument]:
    for argument in arguments:
        if isinstance(argument, ShapeStruct | ParameterStruct | Fields):
            yield from _flattened(list(argument.fields.values()))
        elif isinstance(argument, tuple):
            yield from _flattened(argument)
        yield argument

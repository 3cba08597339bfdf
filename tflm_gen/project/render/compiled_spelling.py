"""The names that a compiled program has in C, and how its arguments are written."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tflm_gen.backends.compiled.arena import lifetimes_of
from tflm_gen.backends.compiled.engine import CompiledDeployment
from tflm_gen.backends.compiled.program import (
    Argument,
    Fields,
    Index,
    Loop,
    ParameterStruct,
    Place,
    Region,
    ShapeStruct,
    Step,
    Table,
    Variable,
)
from tflm_gen.project.render.text import c_float

_LONGEST_INLINE = 80
_Constant = Table | ShapeStruct | ParameterStruct


@dataclass(frozen=True)
class ArenaEntry:
    """A line of the arena's map: a region as one type. Offset and count are in elements."""

    name: str
    dtype: str
    offset: int
    count: int
    first_layer: int
    last_layer: int


@dataclass
class Spelling:
    """How the parts of a program are written in C."""

    prefix: str
    deployment: CompiledDeployment

    def __post_init__(self) -> None:
        self.layers = self.deployment.program.layers
        self.layer_starts = {steps[0]: name for name, steps in self.layers.items()}
        self.names: dict[_Constant, str] = {}
        self.shapes: dict[str, list[ShapeStruct]] = {name: [] for name in self.layers}
        """For each layer, the shape structs that it is the first to use."""
        self._counts: Counter[str] = Counter()
        for name, steps in self.layers.items():
            for step in steps:
                self._name_constants(name, step)
        for table in self.deployment.program.tables:
            self.names.setdefault(table, f"{self.prefix}_{table.role}")
        self.buffers = dict(self._buffers())

    def _unique(self, name: str) -> str:
        self._counts[name] += 1
        return name + f"_{self._counts[name]}" * (self._counts[name] > 1)

    def _buffers(self) -> Iterator[tuple[tuple[Region, str], ArenaEntry]]:
        program, steps = self.deployment.program, self.deployment.program.steps
        names = {program.input: "MODEL_INPUT"}
        if fixed := program.fixed_input:
            names |= {fixed.mantissas: "INPUT_MANTISSAS", fixed.exponent: "INPUT_EXPONENT"}
        for step in sorted(steps, key=lambda step: step.layer):
            for place in (a for a in step.arguments() if isinstance(a, Place)):
                role = place.memory.role
                role = role if step.operators else role.replace("output", "converted")
                names.setdefault(
                    Place(place.memory, place.dtype), f"LAYER_{step.layer}_{role.upper()}"
                )
        lifetimes, layers = lifetimes_of(program), [step.layer for step in steps] or [1]
        for place, name in names.items():
            if isinstance(region := place.memory, Region):
                unit = np.dtype(place.dtype).itemsize
                extent = self.deployment.offsets[region] // unit, region.size // unit
                first, last = (max(min(n, len(steps) - 1), 0) for n in lifetimes[region])
                span = min(layers[first : last + 1]), max(layers[first : last + 1])
                entry = ArenaEntry(self._unique(name), place.dtype, *extent, *span)
                yield (region, place.dtype), entry

    def _name_constants(self, layer: str, step: Step) -> None:
        for argument in step.arguments():
            constant = argument.memory if isinstance(argument, Place) else argument
            if isinstance(constant, _Constant) and constant not in self.names:
                owner = f"{self.prefix}_{step.name}" if isinstance(constant, Table) else step.name
                self.names[constant] = self._unique(f"{owner}_{constant.role}")
                self.shapes[layer] += [constant] if isinstance(constant, ShapeStruct) else []

    def indices(self, layer: str) -> list[str]:
        """The counters of the loops around a layer that its function takes."""
        return list({index.name: None for step in self.layers[layer] for index in step.indices()})

    def parameters(self, *steps: Step) -> list[ParameterStruct]:
        arguments = (argument for step in steps for argument in step.arguments())
        return list(dict.fromkeys(a for a in arguments if isinstance(a, ParameterStruct)))

    def arena_map(self) -> list[tuple[ArenaEntry, str, str, str]]:
        """Each buffer with its name, start and count, padded into columns."""
        rows = [
            (b, b.name, f"(arena->as_{b.dtype} + {b.offset})", str(b.count))
            for b in self.buffers.values()
        ]
        names, starts, counts = (max(map(len, cells)) for cells in [*zip(*rows, strict=True)][1:])
        return [(b, n.ljust(names), s.ljust(starts), c.rjust(counts)) for b, n, s, c in rows]

    def arena_types(self) -> list[tuple[str, int]]:
        """Each type in which the arena is used, with its count."""
        dtypes = sorted({"int32", *(buffer.dtype for buffer in self.buffers.values())})
        return [(t, self.deployment.arena_bytes // np.dtype(t).itemsize) for t in dtypes]

    def is_loop(self, item: Step | Loop) -> bool:
        return isinstance(item, Loop)

    def identifier(self, word: str) -> str:
        return re.sub("^TG_", f"{self.prefix.upper()}_", re.sub("^tg_", f"{self.prefix}_", word))

    def argument(self, argument: Argument) -> str:
        match argument:
            case Place():
                return self._pointer(argument)
            case ShapeStruct() | ParameterStruct():
                return f"&{self.names[argument]}"
            case Variable():
                return f"&{argument.name}"
            case Index():
                return argument.name
            case Fields():
                fields = [f".{name} = {self.argument(a)}" for name, a in argument.fields.items()]
                return _braced(fields)
            case tuple():
                return _braced(list(map(self.argument, argument)))
            case str():
                return self.identifier(argument)
            case None:
                return "NULL"
            case bool() | np.bool_():
                return "true" if argument else "false"
            case float() | np.floating():
                return c_float(argument)
        return "INT32_MIN" if argument == -(2**31) else str(argument)

    def _pointer(self, place: Place) -> str:
        if isinstance(place.memory, Table):
            start = self.names[place.memory]
        else:
            start = self.buffers[place.memory, place.dtype].name
        terms = [str(place.offset)] * (place.offset != 0)
        terms += [f"{stride} * {index.name}" for index, stride in place.strides]
        return " + ".join([start, *terms]).replace("+ -", "- ").replace(" 1 * ", " ")


def _braced(items: list[str]) -> str:
    """An initializer, with a last comma if clang-format is to give each item its own line."""
    text = ", ".join(items)
    return "{" + text + "," * (len(text) > _LONGEST_INLINE and "=" in text) + "}"

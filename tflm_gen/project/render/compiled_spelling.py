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
)
from tflm_gen.project.render.text import c_float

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
        self.names: dict[_Constant, str] = {}
        for step in self.deployment.program.steps:
            self._name_constants(step)
        for table in self.deployment.program.tables:
            self.names.setdefault(table, f"{self.prefix}_{table.role}")
        self.buffers = dict(self._buffers())

    def _buffers(self) -> Iterator[tuple[tuple[Region, str], ArenaEntry]]:
        program, steps = self.deployment.program, self.deployment.program.steps
        owners = {program.input: ""}
        for step in steps:
            for argument in step.arguments():
                if isinstance(argument, Place):
                    owners.setdefault(Place(argument.memory, argument.dtype), step.name)
        lifetimes = lifetimes_of(program)
        numbers = [int(step.name.split("_")[1]) for step in steps] or [1]
        seen: Counter[str] = Counter()
        for place, owner in owners.items():
            if isinstance(region := place.memory, Region):
                layer = "_".join(owner.split("_")[:2])
                name = f"{layer}_{region.role}".upper() if owner else "MODEL_INPUT"
                seen[name] += 1
                name += f"_{seen[name]}" * (seen[name] > 1)
                unit = np.dtype(place.dtype).itemsize
                extent = self.deployment.offsets[region] // unit, region.size // unit
                first, last = (numbers[max(min(n, len(steps) - 1), 0)] for n in lifetimes[region])
                yield (region, place.dtype), ArenaEntry(name, place.dtype, *extent, first, last)

    def _name_constants(self, step: Step) -> None:
        seen: Counter[str] = Counter()
        tables = [memory for memory in step.memories() if isinstance(memory, Table)]
        constants: list[_Constant] = [*tables, *self.shapes(step), *self.parameters(step)]
        for constant in constants:
            if constant not in self.names:
                seen[constant.role] += 1
                role = constant.role + (f"_{n}" if (n := seen[constant.role]) > 1 else "")
                owner = f"{self.prefix}_{step.name}" if constant in tables else step.name
                self.names[constant] = f"{owner}_{role}"

    def shapes(self, step: Step) -> list[ShapeStruct]:
        return list(dict.fromkeys(a for a in step.arguments() if isinstance(a, ShapeStruct)))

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
            case Index():
                return argument.name
            case Fields():
                fields = (f".{name} = {self.argument(a)}," for name, a in argument.fields.items())
                return "{" + " ".join(fields) + "}"
            case tuple():
                return "{" + ", ".join(map(self.argument, argument)) + "}"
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

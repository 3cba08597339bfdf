"""How an operator is defined: its signature, traits, shape rule and values."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Flag, auto
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

_T = TypeVar("_T")


class Trait(Flag):
    """Facts that passes rely on. Each permits something, so lacking one is the safe case."""

    NONE = 0
    ELEMENTWISE = auto()
    COMPARISON = auto()
    MATMUL = auto()
    """It is a sum of products of two operands."""
    LINEAR = auto()
    """A convolution or dense layer: weights times input, plus a bias."""
    CONVOLUTION = auto()
    POOL = auto()
    REDUCTION = auto()
    TRANSCENDENTAL = auto()

    MOVES_DATA = auto()
    """It only copies values, so it works on quantized ones as they are stored."""
    RESHAPE = auto()
    KEEPS_ORDER = auto()
    """It is a reshape whenever its output is as large as its input."""
    REARRANGES = auto()
    """Its outputs hold the elements of one tensor, and perhaps zeros, in a fixed pattern."""
    PADS = auto()

    HOMOGENEOUS = auto()
    """Scaling its computed inputs by a positive factor scales its output alike."""
    MONOTONIC = auto()
    """An activation that never decreases, unless its `alpha` is negative."""
    AVERAGES = auto()
    SELECTS_MAX = auto()

    ANY_SCALE = auto()
    """Its quantized kernel takes the scale near 1e36 that an attention mask gives a tensor."""
    HYBRID = auto()
    """A converter may give it int8 weights beside float values."""
    READS_ONLY_SHAPE = auto()
    SIDE_EFFECT = auto()


class Operand(NamedTuple):
    name: str
    type: str
    """`T` or `U` (any type, the same wherever it stands), `bool`, `index`, `const` (constant
    indices), `resource` or `any`."""
    repeat: str
    """`?` if it is optional, `*` if it repeats, or else empty."""


@dataclass(frozen=True)
class Definition:
    signature: str
    """Inputs as `name:type`, then the outputs' types, such as "input weights:U bias:any? -> T".
    An input's type is T unless it is given."""
    shapes: Callable[..., list[tuple[int, ...]]]
    """Gives the operator's output shapes. Raises ValueError if its inputs do not fit each other."""
    compute: Callable[..., Any] | None = None
    """Gives the output, or a list of them, for the operator and its inputs, before activation."""
    traits: Trait = Trait.NONE

    @cached_property
    def inputs(self) -> list[Operand]:
        words = re.findall(r"(\w+):?(\w*)([?*]?)", self.signature.partition("->")[0])
        return [Operand(name, kind or "T", repeat) for name, kind, repeat in words]

    @cached_property
    def outputs(self) -> list[Operand]:
        words = re.findall(r"(\w+)([?*]?)", self.signature.partition("->")[2])
        return [Operand("output", kind, repeat) for kind, repeat in words]

    @cached_property
    def positions(self) -> dict[str, int]:
        """The index of each input, by name."""
        return {operand.name: index for index, operand in enumerate(self.inputs)}


DEFINITIONS: dict[str, Definition] = {}
"""By builtin name. The modules of `operators` fill it."""

ACTIVATION_RANGES = {
    "NONE": (-float("inf"), float("inf")),
    "RELU": (0.0, float("inf")),
    "RELU6": (0.0, 6.0),
    "RELU_N1_TO_1": (-1.0, 1.0),
}


def kinds_with(traits: Trait) -> tuple[str, ...]:
    return tuple(kind for kind, definition in DEFINITIONS.items() if definition.traits & traits)


class Misfit(ValueError):
    """Operands do not fit their operator. The message is meant for the user."""


def require(condition: object, fault: str) -> None:
    if not condition:
        raise Misfit(fault)


def paired(entries: list[Operand], values: Sequence[_T | None]) -> list[tuple[Operand, _T]]:
    """Pairs each operand that is present with its signature entry, or raises Misfit."""
    if entries and entries[-1].repeat == "*":
        entries = entries[:-1] + entries[-1:] * (len(values) - len(entries) + 1)
    require(len(values) <= len(entries), "it has too many operands")
    pairs = list(zip(entries, [*values, *[None] * len(entries)], strict=False))
    require(all(value or entry.repeat == "?" for entry, value in pairs), "an operand is missing")
    return [(entry, value) for entry, value in pairs if value]

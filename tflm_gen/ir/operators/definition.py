"""The form in which an operator is defined."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tflm_gen.ir.graph import Array, Operator, Shape

ACTIVATION_RANGES = {
    "NONE": (-np.inf, np.inf),
    "RELU": (0.0, np.inf),
    "RELU6": (0.0, 6.0),
    "RELU_N1_TO_1": (-1.0, 1.0),
}


@dataclass(frozen=True)
class Definition:
    operands: str
    """A letter for each input, then `>` and a letter for each output, such as "xc>x".

    x, y: any type, the same wherever the letter stands. b: bool. i: indices. r: a resource.
    c: constant integers. a: anything. `?` makes an operand optional, and `*` repeats it.
    """
    shapes: Callable[[Operator], list[Shape]]
    """Of the outputs. Raises ValueError if the inputs do not fit each other."""
    compute: Callable[..., Any] | None = None
    """From the operator and its inputs to its output, or a list of them, before any activation."""
    moves_data: bool = False
    """It only copies values, so it works on quantized ones as they are stored."""


class Misfit(ValueError):
    """Operands do not fit their operator, in a way that the message puts in a user's words."""


def require(condition: object, fault: str) -> None:
    if not condition:
        raise Misfit(fault)


def same_shape(op: Operator) -> list[Shape]:
    return [op.input().shape]


def activation(op: Operator) -> str:
    return str(op.options.get("fused_activation_function", "NONE"))


def as_list(result: Any) -> list[Array]:
    return result if isinstance(result, list) else [np.asarray(result)]

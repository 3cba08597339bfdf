"""Every operator that tflm-gen knows, and what its definition is used for."""

import re
from collections.abc import Sequence

import numpy as np

from tflm_gen.ir.graph import Array, Operator, Shape, Tensor
from tflm_gen.ir.operators import control, elementwise, matrices, movement, reductions, windows
from tflm_gen.ir.operators.definition import ACTIVATION_RANGES, Misfit, activation, as_list, require

DEFINITIONS = {
    **elementwise.DEFINITIONS,
    **reductions.DEFINITIONS,
    **movement.DEFINITIONS,
    **windows.DEFINITIONS,
    **matrices.DEFINITIONS,
    **control.DEFINITIONS,
}

_INDEX_TYPES = ("int32", "int64")
_LETTER_TYPES = {"b": ("bool",), "i": _INDEX_TYPES, "c": _INDEX_TYPES, "r": ("resource",)}


class ShapeDependsOnData(ValueError):
    """An input that sets a shape is not constant."""


def check_operands(op: Operator) -> None:
    """Raises ValueError if their count or their types do not fit the operator."""
    types = dict(_LETTER_TYPES)
    for letter, tensor in operands(op):
        if letter != "a":
            allowed = types.setdefault(letter, (tensor.dtype,))
            fits = tensor.dtype in allowed and (letter == "r" or tensor.dtype != "resource")
            require(fits, f"an operand has the wrong type, {tensor.dtype}")


def output_shapes(op: Operator) -> list[Shape]:
    """Raises ValueError if the inputs do not fit each other."""
    if any(letter == "c" and tensor.data is None for letter, tensor in operands(op)):
        raise ShapeDependsOnData
    stated = op.options.get("output_type") or op.options.get("out_type")
    require(not stated or stated.lower() == op.output.dtype, "its output has the wrong type")
    is_known = activation(op) in ACTIVATION_RANGES
    require(
        is_known or (op.kind, activation(op)) == (matrices.LSTM, "TANH"),
        "its activation is unknown",
    )
    try:
        return DEFINITIONS[op.kind].shapes(op)
    except Misfit:
        raise
    except (ValueError, LookupError, TypeError, ArithmeticError, AssertionError) as error:
        raise Misfit("the shapes do not fit") from error


def compute(op: Operator, inputs: Sequence[Array]) -> list[Array]:
    """The outputs for the inputs that are not left out. Floats come and go as float64."""
    function = DEFINITIONS[op.kind].compute
    assert function is not None
    with np.errstate(all="ignore"):
        results = as_list(function(op, *inputs))
    if activation(op) == "NONE" or op.kind == matrices.LSTM:
        return results
    return [np.clip(result, *ACTIVATION_RANGES[activation(op)]) for result in results]


def widened(value: Array) -> Array:
    return value.astype(np.float64, copy=False) if value.dtype.kind == "f" else value


def operands(op: Operator) -> list[tuple[str, Tensor]]:
    """The inputs and outputs, each with its letter in the definition."""
    inputs, outputs = DEFINITIONS[op.kind].operands.split(">")
    return [*_lettered(inputs, op.inputs), *_lettered(outputs, op.outputs)]


def _lettered(pattern: str, tensors: Sequence[Tensor | None]) -> list[tuple[str, Tensor]]:
    slots = re.findall(r"(\w)([?*]?)", pattern)
    if pattern.endswith("*"):
        repeated, _ = slots.pop()
        slots += [(repeated, "")] * (len(tensors) - len(slots))
    require(len(tensors) <= len(slots), "it has too many operands")
    pairs = list(zip(slots, [*tensors, *[None] * len(slots)], strict=False))
    require(all(tensor or optional for (_, optional), tensor in pairs), "an operand is missing")
    return [(letter, tensor) for (letter, _), tensor in pairs if tensor]

"""Applies an operator's definition: checks its operands, and gives its shapes and values."""

from collections.abc import Sequence

import numpy as np

from tflm_gen.ir.definition import ACTIVATION_RANGES, Misfit, paired, require
from tflm_gen.ir.graph import Array, Operator, Shape
from tflm_gen.ir.operators.matrices import LSTM

_FIXED_TYPES: dict[str, tuple[str, ...]] = {"bool": ("bool",), "resource": ("resource",)}
_FIXED_TYPES |= dict.fromkeys(("index", "const"), ("int32", "int64"))


class ShapeDependsOnData(ValueError):
    """An input that sets a shape is not constant."""


def check_operands(op: Operator) -> None:
    """Raises ValueError if their count or their types do not fit the signature."""
    types = dict(_FIXED_TYPES)
    for operand, tensor in (*op.typed_inputs(), *paired(op.definition.outputs, op.outputs)):
        if operand.type != "any":
            fits = tensor.dtype in types.setdefault(operand.type, (tensor.dtype,))
            fits &= operand.type == "resource" or tensor.dtype != "resource"
            require(fits, f"an operand has the wrong type, {tensor.dtype}")


def output_shapes(op: Operator) -> list[Shape]:
    """Infers the shapes of the outputs. Raises ValueError if the inputs do not fit each other."""
    if any(operand.type == "const" and t.data is None for operand, t in op.typed_inputs()):
        raise ShapeDependsOnData
    stated = op.options.get("output_type") or op.options.get("out_type")
    require(not stated or stated.lower() == op.output.dtype, "its output has the wrong type")
    is_known = op.activation in ACTIVATION_RANGES or (op.kind, op.activation) == (LSTM, "TANH")
    require(is_known, "its activation is unknown")
    try:
        return op.definition.shapes(op)
    except Misfit:
        raise
    except (ValueError, LookupError, TypeError, ArithmeticError, AssertionError) as error:
        raise Misfit("the shapes do not fit") from error


def compute(op: Operator, inputs: Sequence[Array]) -> list[Array]:
    """Evaluates an operator on the inputs that are present. Floats come and go as float64."""
    return [activated(op, result) for result in compute_bare(op, inputs)]


def compute_bare(op: Operator, inputs: Sequence[Array]) -> list[Array]:
    """As `compute`, but without any fused activation or clamp."""
    function = op.definition.compute
    assert function is not None
    with np.errstate(all="ignore"):
        results = function(op, *inputs)
    return results if isinstance(results, list) else [np.asarray(results)]


def activated(op: Operator, result: Array) -> Array:
    if op.clamp is not None:
        return np.clip(result, *op.clamp)
    if op.activation == "NONE" or op.kind == LSTM:
        return result
    return np.clip(result, *ACTIVATION_RANGES[op.activation])


def widened(value: Array) -> Array:
    return value.astype(np.float64, copy=False) if value.dtype.kind == "f" else value

"""int8 arithmetic on two tensors."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from tflm_gen.backends.compiled.copying import loop_fields, loop_nest
from tflm_gen.backends.compiled.int8.arithmetic import Factor, factor_of, scale
from tflm_gen.backends.compiled.int8.requantization import (
    activation_limits,
    elementwise_factor,
    factor_fields,
    output_fields,
    quantization,
    range_fields,
)
from tflm_gen.backends.compiled.lowering import Unsupported
from tflm_gen.backends.compiled.program import (
    Argument,
    InPlace,
    Kernel,
    ParameterStruct,
    ShapeStruct,
    Switch,
)
from tflm_gen.backends.compiled.program_builder import ProgramBuilder
from tflm_gen.backends.compiled.vector.elementwise import vectorized
from tflm_gen.errors import FULL_INT8
from tflm_gen.ir.graph import Array, Operator

_ELEMENTWISE = Kernel("tg_elementwise", 250)
OPERATIONS = {
    "ADD": "add",
    "SUB": "subtract",
    "MUL": "multiply",
    "DIV": "divide",
    "SQUARED_DIFFERENCE": "squared_difference",
    "MAXIMUM": "maximum",
    "MINIMUM": "minimum",
    "PRELU": "parametric_relu",
}
EVALUATED = ("ADD", "SUB", "MUL", "SQUARED_DIFFERENCE")
_LONG_LOOP = 8


@dataclass(frozen=True)
class _CommonScale:
    """Sums and differences first bring both inputs, times 2^headroom, to one scale."""

    headroom: int
    a_factor: Factor
    b_factor: Factor
    factor: Factor
    largest: int


def lower_elementwise(builder: ProgramBuilder, op: Operator) -> None:
    inputs, output = (op.input(0), op.input(1)), op.output
    shape, is_in_order = _shape(op)
    constants = parameters(op)
    a, b, target = *map(builder.read, inputs), builder.write(output)
    # Two views of one region could be overwritten through each other.
    are_apart = a.memory is not b.memory or (a == b and inputs[0].shape == inputs[1].shape)
    overlaps = [
        InPlace(target, place, exact=not is_in_order)
        for tensor, place in zip(inputs, (a, b), strict=True)
        if tensor.size == output.size and are_apart
    ]
    kernel = replace(_ELEMENTWISE, switches=(Switch.DIVISION,) * (op.kind == "DIV"))
    call = vectorized(builder, kernel(shape, constants, a, b, target), op, partial(evaluate, op))
    builder.step(OPERATIONS[op.kind], [op], call, overlaps=overlaps)


def evaluate(op: Operator, a: Array, b: Array) -> Array:
    """Computes an operator of EVALUATED as its kernel does, on values less their zero points."""
    if op.kind == "MUL":
        result = scale(a * b, elementwise_factor(op))
    else:
        common = _common_scale(op)
        a = scale(a << common.headroom, common.a_factor)
        b = scale(b << common.headroom, common.b_factor)
        combined = {"ADD": a + b, "SUB": a - b}.get(op.kind, (a - b) ** 2)
        result = scale(combined, common.factor)
    bounds = np.array(activation_limits(op)) - quantization(op.output).zero_point
    return np.asarray(np.clip(result, *bounds))


def operation(op: Operator) -> str:
    """The name of the operator's tg_operation_t."""
    return f"TG_{OPERATIONS[op.kind].upper()}"


def _shape(op: Operator) -> tuple[ShapeStruct, bool]:
    """The loops, and whether they write the output from front to back."""
    numbers = (
        np.broadcast_to(np.arange(tensor.size).reshape(tensor.shape), op.output.shape)
        for tensor in (op.input(0), op.input(1), op.output)
    )
    levels = loop_nest(4, *numbers)
    # An input that stays the same through the inner loop is scaled only once for it.
    steady = [n for n, (count, a, b, _) in enumerate(levels) if count >= _LONG_LOOP and not a * b]
    inner = max(steady, default=3)
    levels.append(levels.pop(inner))
    fields: dict[str, Argument] = {
        "operation": operation(op),
        "loops": loop_fields(levels, "a_stride", "b_stride", "output_stride"),
    }
    return ShapeStruct("tg_elementwise_shape_t", fields), inner == 3


def parameters(op: Operator) -> ParameterStruct:
    a, b, output = (quantization(tensor) for tensor in (op.input(0), op.input(1), op.output))
    if len(a.scales) > 1 or len(b.scales) > 1:
        raise Unsupported("an input has a scale for each channel", FULL_INT8)
    fields: dict[str, Argument] = {"a_zero_point": a.zero_point, "b_zero_point": b.zero_point}
    if op.kind in ("MAXIMUM", "MINIMUM"):
        fields["range"] = range_fields(op)
    elif op.kind == "MUL":
        fields |= output_fields(op, elementwise_factor(op), 255**2)
    elif op.kind == "DIV":
        factor = factor_of(np.float32(a.scale) / (np.float32(b.scale) * np.float32(output.scale)))
        fields |= output_fields(op, factor, 2**31)
    elif op.kind == "PRELU":
        positive, negative = factor_of(a.scale / output.scale), elementwise_factor(op)
        fields["a_factor"] = factor_fields(positive, output.zero_point)
        fields["factor"] = factor_fields(negative, output.zero_point)
        fields["range"] = range_fields(op, 255**2, positive, negative)
    else:
        common = _common_scale(op)
        fields["headroom"] = common.headroom
        fields["a_factor"] = factor_fields(common.a_factor)
        fields["b_factor"] = factor_fields(common.b_factor)
        fields |= output_fields(op, common.factor, common.largest)
    return ParameterStruct("tg_elementwise_t", fields)


def _scales(op: Operator) -> list[float]:
    return [quantization(tensor).scale for tensor in (op.input(0), op.input(1), op.output)]


def _common_scale(op: Operator) -> _CommonScale:
    a, b, output = _scales(op)
    headroom, power = (7, 2) if op.kind == "SQUARED_DIFFERENCE" else (20, 1)
    common = 2 * max(a, b)
    step = common / 2**headroom
    reals = np.array([a / common, b / common, (step * step if power == 2 else step) / output])
    # TFLite Micro divides in float32 for SUB alone.
    a_factor, b_factor, factor = map(factor_of, reals.astype("f4" if op.kind == "SUB" else "f8"))
    return _CommonScale(headroom, a_factor, b_factor, factor, (255 << headroom) ** power)

"""Operators that together make a function of one int8 value become one table of 256 bytes.

Converters spell many activations that way: swish, softplus, SELU, or float ones between a
DEQUANTIZE and a QUANTIZE.
"""

import numpy as np

from tflm_gen.backends.compiled.int8 import conversions, elementwise
from tflm_gen.backends.compiled.int8.activations import ACTIVATIONS, in_float32
from tflm_gen.backends.compiled.int8.arithmetic import factor_of, scale
from tflm_gen.backends.compiled.int8.channelwise import lower_channelwise
from tflm_gen.backends.compiled.int8.conversions import BYTES
from tflm_gen.backends.compiled.int8.requantization import quantization
from tflm_gen.backends.compiled.lowering import Unsupported
from tflm_gen.backends.compiled.program_builder import ProgramBuilder
from tflm_gen.ir.definition import Trait
from tflm_gen.ir.evaluate import compute
from tflm_gen.ir.graph import Array, Operator, Pattern, Tensor

_ON_STORED_VALUES = (Trait.RESHAPE, "MAXIMUM", "MINIMUM", "SELECT", "SELECT_V2")
_ON_STEPS: tuple[Pattern, ...] = (
    *ACTIVATIONS,
    *elementwise.EVALUATED,
    Trait.COMPARISON,
    "DEQUANTIZE",
)
_LARGEST_GROUP = 32


def lower_function(builder: ProgramBuilder, op: Operator) -> None:
    """Lowers `op` to a lookup table if it starts such a function, and else to its own kernel."""
    variables = op.computed_inputs
    if variables and (group := _group(builder, op, variables[0])):
        values = {variables[0]: conversions.every_byte(variables[0])}
        for member in group:
            values[member.output] = _applied(member, values)
        conversions.look_up(builder, group, variables[0], values[group[-1].output])
    elif op.kind in elementwise.OPERATIONS:
        if not lower_channelwise(builder, op):
            elementwise.lower_elementwise(builder, op)
    elif op.kind == "DEQUANTIZE":
        conversions.lower_dequantize(builder, op)
    else:
        raise Unsupported("in int8 it is compiled only within a function of one tensor")


def _group(builder: ProgramBuilder, first: Operator, source: Tensor) -> list[Operator]:
    """The largest elementwise subgraph with `first` that maps `source` to one 8-bit result."""
    if source.dtype not in BYTES:
        return []
    needed: dict[Tensor, list[Operator]] = {source: []}
    pending = [source]
    while pending and len(needed) < _LARGEST_GROUP:
        for op in builder.uses.consumers(pending.pop(0)):
            if _fits(op, needed) and not (op.output in needed or builder.is_lowered(op)):
                before = (
                    member for tensor in op.inputs if tensor for member in needed.get(tensor, ())
                )
                needed[op.output] = [*dict.fromkeys(before), op]
                pending.append(op.output)
    groups = (
        group
        for result, group in needed.items()
        if first in group
        and result.dtype in BYTES
        and not group[-1].has(Trait.RESHAPE)
        and all(builder.is_read_only_by(member.output, group) for member in group[:-1])
    )
    return max(groups, key=len, default=[])


def _fits(op: Operator, known: dict[Tensor, list[Operator]]) -> bool:
    """Whether `op` works element by element on known tensors and single constants."""
    operands = _operands(op)
    if not all(t in known or (t.data is not None and t.size == 1) for t in operands):
        return False
    if op.matches(*_ON_STORED_VALUES):
        is_known_kind = True
    elif operands[0].dtype in BYTES:
        is_known_kind = op.matches(*_ON_STEPS) and op.output.dtype != "int16"
    else:
        is_known_kind = op.has(Trait.ELEMENTWISE) and op.output.dtype in (*BYTES, "float32", "bool")
    sizes = {tensor.size for tensor in operands if tensor in known}
    return is_known_kind and op.kind != "CAST" and sizes == {op.output.size}


def _operands(op: Operator) -> list[Tensor]:
    return [op.input()] if op.has(Trait.RESHAPE) else [tensor for tensor in op.inputs if tensor]


def _applied(op: Operator, known: dict[Tensor, Array]) -> Array:
    """Evaluates `op` for each entry of the table, given the entries of the `known` tensors."""
    operands = _operands(op)
    values = [known[t] if t.data is None else t.data.ravel() for t in operands]
    if op.matches(*_ON_STORED_VALUES):
        return values[0] if op.has(Trait.RESHAPE) else compute(op, values)[0]
    if operands[0].dtype not in BYTES:
        if op.kind == "QUANTIZE":
            return conversions.quantized(op.output, values[0])
        return in_float32(op, *values).astype(op.output.dtype)
    if op.kind == "DEQUANTIZE":
        return conversions.dequantized(op.input(), values[0])
    found = [quantization(tensor) for tensor in operands]
    steps = [v.astype(np.int64) - q.zero_point for v, q in zip(values, found, strict=True)]
    if op.has(Trait.COMPARISON):
        scaled = [scale(s << 8, factor_of(q.scale)) for s, q in zip(steps, found, strict=True)]
        return compute(op, scaled)[0]
    if op.kind in ACTIVATIONS:
        return conversions.stored(op.output, ACTIVATIONS[op.kind](op, steps[0]))
    return conversions.stored(op.output, elementwise.evaluate(op, *steps))

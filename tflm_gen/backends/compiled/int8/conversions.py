"""Lowers quantize and dequantize, and lookup tables indexed by a byte."""

import numpy as np

from tflm_gen.backends.compiled.int8.arithmetic import nearest
from tflm_gen.backends.compiled.int8.requantization import quantization
from tflm_gen.backends.compiled.program import Call, InPlace, Kernel, ParameterStruct, Place, table
from tflm_gen.backends.compiled.program_builder import ProgramBuilder
from tflm_gen.ir.graph import Array, Operator, Tensor

_LOOK_UP = Kernel("tg_look_up", 100)
_QUANTIZE = Kernel("tg_quantize", 120)
_QUANTIZE_BY_SEARCH = Kernel("tg_quantize_by_search", 160)
_DEQUANTIZE = Kernel("tg_dequantize", 60)
BYTES = ("int8", "uint8")
_WORTH_A_TABLE = 32
"""Above this many elements, a kilobyte of lookup table beats soft float."""


def every_byte(tensor: Tensor) -> Array:
    """The values of a one-byte type, in the order of a table's entries."""
    return np.arange(2 if tensor.dtype == "bool" else 256).astype(tensor.dtype)


def look_up(
    builder: ProgramBuilder, operators: list[Operator], operand: Tensor, values: Array
) -> None:
    """Add a step that gives `values[byte]` for each byte of the operand."""
    entries = table("table", values, "The output for each input byte, read as unsigned.")
    source, target = builder.read(operand), builder.write(operators[-1].output)
    builder.step(
        "function" if len(operators) > 1 else operators[0].kind.lower(),
        operators,
        _LOOK_UP(operand.size, values.itemsize, entries, source, target),
        overlaps=[InPlace(target, source, (values.itemsize - 1) * operand.size)],
    )


def lower_dequantize(builder: ProgramBuilder, op: Operator) -> None:
    operand = op.input()
    affine = _affine(operand)
    if builder.target.has_fpu or operand.size <= _WORTH_A_TABLE:
        call = _DEQUANTIZE(operand.size, affine, builder.read(operand), builder.write(op.output))
        builder.step("dequantize", [op], call)
    else:
        look_up(builder, [op], operand, dequantized(operand, every_byte(operand)))


def lower_cast(builder: ProgramBuilder, op: Operator) -> None:
    look_up(builder, [op], op.input(), every_byte(op.input()).astype(op.output.dtype))


def lower_quantize(builder: ProgramBuilder, op: Operator) -> None:
    source, target = builder.read(op.input()), builder.write(op.output)
    if builder.target.has_fpu:
        call = _QUANTIZE(op.output.size, _affine(op.output), source, target)
    else:
        call = _by_search(op.output, source, target)
    builder.step("quantize", [op], call, overlaps=[InPlace(target, source)])


def dequantized(tensor: Tensor, values: Array) -> Array:
    found = quantization(tensor)
    return (found.scale * (values.astype(np.int64) - found.zero_point)).astype(np.float32)


def stored(tensor: Tensor, steps: Array) -> Array:
    """Adds the tensor's zero point to `steps`, and saturates to its type."""
    limits = np.iinfo(tensor.dtype)
    values = np.clip(steps + quantization(tensor).zero_point, limits.min, limits.max)
    return np.asarray(values, tensor.dtype)


def quantized(tensor: Tensor, reals: Array) -> Array:
    with np.errstate(over="ignore"):
        steps = reals / np.float32(quantization(tensor).scale)
    return stored(tensor, nearest(np.nan_to_num(steps, nan=-np.inf)))


def _affine(tensor: Tensor) -> ParameterStruct:
    found, minimum = quantization(tensor), np.iinfo(tensor.dtype).min
    fields = {"scale": found.scale, "zero_point": found.zero_point, "minimum": minimum}
    return ParameterStruct("tg_affine_t", fields)


def _by_search(tensor: Tensor, source: Place, target: Place) -> Call:
    """A call that quantizes with no float arithmetic, by binary search in 256 thresholds.

    Each threshold is the least float that gives its stored value, and is found here by bisection.
    """
    minimum = np.iinfo(tensor.dtype).min
    infinity = int(np.float32(np.inf).view(np.int32))
    below, reached = np.full(256, -infinity - 1), np.full(256, infinity)
    for _ in range(32):
        middle = (below + reached + 1) >> 1
        reals = np.where(middle < 0, middle ^ 0x7FFFFFFF, middle).astype(np.int32).view(np.float32)
        is_reached = quantized(tensor, reals) >= minimum + np.arange(256)
        below, reached = np.where(is_reached, below, middle), np.where(is_reached, middle, reached)
    about = "The first float to give each stored value, as bits, mirrored if negative."
    thresholds = table("thresholds", reached.astype(np.int32), about)
    return _QUANTIZE_BY_SEARCH(tensor.size, minimum, thresholds, source, target)

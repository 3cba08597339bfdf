"""Lowers the operators that move elements of any type without changing them.

Each is evaluated at build time on its elements' indices in place of their values. The result says
where every output element comes from, so no operator needs code of its own.
"""

import numpy as np

from tflm_gen.backends.compiled.copying import copy_elements, loop_levels
from tflm_gen.backends.compiled.lowering import Lowering, Unsupported
from tflm_gen.backends.compiled.program import Call, Place, table
from tflm_gen.backends.compiled.program_builder import ProgramBuilder, Value
from tflm_gen.backends.compiled.real.fixed import aligned_values
from tflm_gen.errors import FULL_INT8
from tflm_gen.ir.definition import Trait, kinds_with
from tflm_gen.ir.evaluate import compute
from tflm_gen.ir.graph import Array, Operator, Tensor

_FIRST_NUMBER = 1 << 16
"""The first index. It lies above any zero point, so that padding is told from elements."""


def rearrange(builder: ProgramBuilder, op: Operator) -> None:
    numbers, origins = _trace(op)
    if len({tensor.quantization for tensor in (*numbers, *op.outputs)}) > 1:
        raise Unsupported("its operands differ in scale", FULL_INT8)
    values = _sources(builder, op, list(numbers))
    first = next(iter(values.values()))
    calls: list[Call] = []
    for output, origin in zip(op.outputs, origins, strict=True):
        if view := _view(values, numbers, origin):
            builder.bind(output, view)
            continue
        target = builder.allocate(first.place.dtype, output.size)
        builder.bind(output, Value(target, first.encoding))
        if origin.min() < _FIRST_NUMBER:
            filler = table("filler", origin.min(keepdims=True).astype(target.dtype))
            calls += _fill(filler, target, origin < _FIRST_NUMBER)
        for tensor, own in reversed(numbers.items()):
            source = values[tensor].place
            if op.kind == "PADV2" and tensor is op.input("filler"):
                calls += _fill(source, target, origin == own.start)
            elif (at := np.flatnonzero((origin >= own.start) & (origin < own.stop))).size:
                calls.append(copy_elements(source, origin[at] - own.start, target, at))
    if calls:
        builder.step(op.kind.lower(), [op], *calls)


def _trace(op: Operator) -> tuple[dict[Tensor, range], list[Array]]:
    """Numbers the elements of the data inputs, and runs the operator on those numbers."""
    numbers: dict[Tensor, range] = {}
    arguments = []
    start = _FIRST_NUMBER
    for operand, tensor in op.typed_inputs():
        if operand.type == "T":
            own = numbers.setdefault(tensor, range(start, start + tensor.size))
            arguments.append(np.arange(own.start, own.stop).reshape(tensor.shape))
            start += tensor.size
        elif tensor.data is None:
            raise Unsupported("its indices are computed at run time")
        else:
            arguments.append(tensor.data)
    return numbers, [result.ravel() for result in compute(op, arguments)]


def _sources(builder: ProgramBuilder, op: Operator, tensors: list[Tensor]) -> dict[Tensor, Value]:
    """The data inputs, all in one encoding."""
    if builder.precision.is_fixed(op):
        return aligned_values(builder, op)
    if len(tensors) == 1:
        value = builder.value(tensors[0])
        if value.encoding and (encoding := value.encoding.moved(builder, op)):
            return {tensors[0]: Value(value.place, encoding)}
    return {tensor: Value(builder.read(tensor)) for tensor in tensors}


def _view(values: dict[Tensor, Value], numbers: dict[Tensor, range], origin: Array) -> Value | None:
    """The result as a view, with no copy, if it is one contiguous slice of an input."""
    for tensor, own in numbers.items():
        if int(origin[0]) in own and int(origin[-1]) in own and (np.diff(origin) == 1).all():
            value = values[tensor]
            return Value(value.place + (int(origin[0]) - own.start), value.encoding)
    return None


def _fill(element: Place, target: Place, is_margin: Array) -> list[Call]:
    """Calls that write the padding value into the margins or, lacking a pattern, everywhere."""
    at, inside = np.flatnonzero(is_margin), np.flatnonzero(~is_margin)
    ends = np.searchsorted(at, [*inside[:1], *inside[-1:]])
    parts = [part for part in np.split(at, ends) if part.size]
    if any(loop_levels(part[None]) is None for part in parts):
        parts = [np.arange(is_margin.size)]
    return [copy_elements(element, np.zeros_like(part), target, part) for part in parts]


LOWERINGS = (
    Lowering(
        kinds_with(Trait.RESHAPE), (), "Free: the result shares its input's bytes.", rearrange
    ),
    Lowering(
        ("SLICE", "STRIDED_SLICE", "SPLIT", "SPLIT_V", "UNPACK", "GATHER", "GATHER_ND"),
        (),
        "With constant indices. Free where the part is contiguous.",
        rearrange,
    ),
    Lowering(
        (
            *("CONCATENATION", "PACK", "PAD", "PADV2", "MIRROR_PAD", "REVERSE_V2"),
            *("TILE", "BROADCAST_TO", "RESIZE_NEAREST_NEIGHBOR", "SPACE_TO_DEPTH"),
            *("DEPTH_TO_SPACE", "SPACE_TO_BATCH_ND", "BATCH_TO_SPACE_ND"),
        ),
        (),
        "A copy, along any axes.",
        rearrange,
    ),
    Lowering(
        ("SELECT_V2",),
        ("int8",),
        "A copy, when the mask is constant, as in causal attention.",
        rearrange,
        lambda op: op.input().data is not None,
    ),
)

"""Lowers pools and reductions, in either form."""

import math
from itertools import groupby

from tflm_gen.backends.compiled.program import Argument, InPlace, Kernel, ShapeStruct
from tflm_gen.backends.compiled.program_builder import ProgramBuilder, Value
from tflm_gen.backends.compiled.real import fixed, forms
from tflm_gen.ir.graph import Operator
from tflm_gen.ir.operators.reductions import reduced_axes
from tflm_gen.ir.operators.windows import Sweep, sweeps

KINDS = {
    "AVERAGE_POOL_2D": "mean",
    "MAX_POOL_2D": "max",
    "MEAN": "mean",
    "SUM": "sum",
    "REDUCE_MAX": "max",
    "REDUCE_MIN": "min",
    "REDUCE_PROD": "product",
}
_HEADER = "floating/tg_real_pool.h"
_RAISE_EXPONENT = Kernel("tg_fixed_pool_exponent", _HEADER, 10)
_MOST_INPUT_SLACK = 6

_Pass = tuple[int, Sweep, Sweep, int]
"""Images, the window's way down and across them, and channels."""


def lower_pool(builder: ProgramBuilder, op: Operator) -> None:
    if forms.is_fixed(op):
        value = fixed.input_block(builder, op, 0, _MOST_INPUT_SLACK).value
    else:
        fixed.note_if_emulated(builder, op)
        value = Value(builder.read(op.input()))
    for one_pass in _passes(op):
        value = _pooled(builder, op, value, *one_pass)
    builder.bind(op.output, value)


def _passes(op: Operator) -> list[_Pass]:
    shape = op.input().shape
    if op.kind in forms.POOLS:
        return [(shape[0], *sweeps(op), shape[3])]
    reduced = reduced_axes(op)
    runs = groupby((axis for axis in range(len(shape)) if shape[axis] > 1), reduced.__contains__)
    passes, images, rest = [], 1, op.input().size
    for is_reduced, axes in runs:
        extent = math.prod(shape[axis] for axis in axes)
        rest //= extent
        if is_reduced:
            down, across = (Sweep(count, count, 1, 1, False) for count in (1, extent))
            passes.append((images, down, across, rest))
        else:
            images *= extent
    return passes


def _pooled(
    builder: ProgramBuilder,
    op: Operator,
    source: Value,
    images: int,
    down: Sweep,
    across: Sweep,
    channels: int,
) -> Value:
    kind, encoding = KINDS[op.kind], source.encoding
    fields: dict[str, Argument] = {
        "kind": f"TG_POOL_{kind.upper()}",
        "is_fixed": encoding is not None,
        "images": images,
        "down": _sweep_fields(down),
        "across": _sweep_fields(across),
        "channels": channels,
    }
    shape, calls = ShapeStruct("tg_real_pool_t", fields), []
    if isinstance(encoding, fixed.Fixed) and kind == "sum":
        fields["sum_shift"] = shift = (across.taps - 1).bit_length()
        raised = fixed.Fixed(
            builder.allocate("int32", 1, "output_exponent"), encoding.slack + shift
        )
        calls.append(_RAISE_EXPONENT(shape, encoding.exponent, raised.exponent))
        encoding = raised
    target = builder.allocate(
        source.place.dtype, images * down.positions * across.positions * channels
    )
    emulated = () if builder.chip.has_fpu else ("float_rank",)
    switches = ("fixed_pool",) if encoding else ("float_pool", *emulated)
    kernel = Kernel("tg_real_pool", _HEADER, 150, switches)
    # A window that hangs over the top or the left edge reads what lies before its own output.
    lead = (down.margins[0] * across.extent + across.margins[0]) * channels * fixed.WORD_BYTES
    calls.append(kernel(shape, source.place, target))
    role = f"{kind}_pool" if op.kind in forms.POOLS else kind
    builder.step(role, [op], *calls, overlaps=[InPlace(target, source.place, lead)])
    return Value(target, encoding)


def _sweep_fields(sweep: Sweep) -> tuple[int, ...]:
    return sweep.extent, sweep.taps, sweep.stride, sweep.margins[0], sweep.positions

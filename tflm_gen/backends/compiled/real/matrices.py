"""Lowers softmax, and the product of two computed matrices. Both give floats in either form."""

from dataclasses import replace

import numpy as np

from tflm_gen.backends.compiled.copying import loop_levels
from tflm_gen.backends.compiled.program import Argument, Index, InPlace, Kernel, Place, ShapeStruct
from tflm_gen.backends.compiled.program_builder import ProgramBuilder
from tflm_gen.backends.compiled.real import fixed, forms
from tflm_gen.backends.compiled.real.counters import counters, moving
from tflm_gen.ir.graph import Operator

_FLOAT_SOFTMAX = Kernel(
    "tg_float_softmax", "floating/tg_float_softmax.h", 400, ("float_exp", "exponential")
)
_FIXED_SOFTMAX = Kernel("tg_fixed_softmax", "floating/tg_fixed_softmax.h", 1200, ("float_rank",))
_MATMUL = Kernel("tg_real_matmul", "floating/tg_real_matmul.h", 500)


def lower_softmax(builder: ProgramBuilder, op: Operator) -> None:
    source, target, count = builder.read(op.input()), builder.write(op.output), op.output.shape[-1]
    kernel = _FIXED_SOFTMAX if forms.is_fixed(op) else _FLOAT_SOFTMAX
    call = kernel(count, source, target)
    if op.output.size > count:
        row = Index("row", op.output.size // count)
        call = kernel(count, source.moving(row, count), target.moving(row, count))
        call = replace(call, inside=(row,))
    builder.step("softmax", [op], call, overlaps=[InPlace(target, source)])


def lower_matrix_product(builder: ProgramBuilder, op: Operator) -> None:
    *batches, rows, columns = op.output.shape
    depth = op.input().shape[-2 if op.options.get("adj_x") else -1]
    tile = 2 if forms.is_fixed(op) else 3 if builder.chip.isa == "xtensa" else 4
    fields: dict[str, Argument] = {
        "rows": (rows, min(rows, tile), *((1, rows) if op.options.get("adj_x") else (depth, 1))),
        "columns": (
            columns,
            min(columns, tile),
            *((depth, 1) if op.options.get("adj_y") else (1, columns)),
        ),
        "depth": depth,
    }
    if forms.is_fixed(op):
        fields["shift"] = depth.bit_length()
    factors = [_factor(builder, op, index) for index in (0, 1)]
    operands = [*factors, [builder.write(op.output)]]
    starts = [
        np.broadcast_to(np.arange(t.size).reshape(t.shape)[..., 0, 0], batches).ravel()
        for t in (op.input(0), op.input(1), op.output)
    ]
    levels = loop_levels(np.stack(starts))
    assert levels is not None
    loops = counters(levels)
    for number, places in enumerate(operands):
        places[0] = moving(places[0], loops, levels, number)
    call = _MATMUL(
        ShapeStruct("tg_real_matmul_t", fields), *(p for places in operands for p in places)
    )
    builder.step("matrix_product", [op], replace(call, inside=loops))


def _factor(builder: ProgramBuilder, op: Operator, index: int) -> list[Place]:
    """Its elements, and in fixed point its exponent."""
    if not forms.is_fixed(op):
        return [builder.read(op.input(index))]
    block = fixed.fitted(builder, op.input(index), fixed.Fit(keep_zeros=True))
    return [block.mantissas, block.exponent]

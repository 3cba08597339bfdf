"""Lowers softmax, and the product of two computed matrices. Both give floats in either form."""

from dataclasses import replace

import numpy as np

from tflm_gen.backends.compiled.copying import loop_levels
from tflm_gen.backends.compiled.program import Argument, Index, InPlace, Kernel, Place, ShapeStruct
from tflm_gen.backends.compiled.program_builder import ProgramBuilder
from tflm_gen.backends.compiled.real import fixed
from tflm_gen.backends.compiled.real.counters import counters, moving
from tflm_gen.backends.compiled.tiling import matrix_fields
from tflm_gen.ir.graph import Operator
from tflm_gen.ir.operators.matrices import product_depth

_FLOAT_SOFTMAX = Kernel("tg_float_softmax", 400)
_FIXED_SOFTMAX = Kernel("tg_fixed_softmax", 1200)
_MATMUL = Kernel("tg_real_matmul", 500)


def lower_softmax(builder: ProgramBuilder, op: Operator) -> None:
    source, target, count = builder.read(op.input()), builder.write(op.output), op.output.shape[-1]
    kernel = _FIXED_SOFTMAX if builder.precision.is_fixed(op) else _FLOAT_SOFTMAX
    call = kernel(count, source, target)
    if op.output.size > count:
        row = Index("row", op.output.size // count)
        call = kernel(count, source.moving(row, count), target.moving(row, count))
        call = replace(call, inside=(row,))
    builder.step("softmax", [op], call, overlaps=[InPlace(target, source)])


def lower_matrix_product(builder: ProgramBuilder, op: Operator) -> None:
    *batches, rows, columns = op.output.shape
    depth = product_depth(op)
    tile = 2 if op in builder.precision.forms else builder.target.registers.float_tile_side
    fields: dict[str, Argument] = {
        "rows": matrix_fields(rows, tile, depth, not op.options["adj_x"]),
        "columns": matrix_fields(columns, tile, depth, op.options["adj_y"]),
        "depth": depth,
    }
    if builder.precision.is_fixed(op):
        fields |= {"is_fixed": True, "shift": depth.bit_length()}
    (left, left_exponent), (right, right_exponent) = (_factor(builder, op, n) for n in (0, 1))
    places = left, right, builder.write(op.output)
    starts = [
        np.broadcast_to(np.arange(t.size).reshape(t.shape)[..., 0, 0], batches).ravel()
        for t in (op.input(0), op.input(1), op.output)
    ]
    levels = loop_levels(np.stack(starts))
    assert levels is not None
    loops = counters(levels)
    left, right, target = (moving(place, loops, levels, n) for n, place in enumerate(places))
    fixed.note_if_emulated(builder, op)
    shape = ShapeStruct("tg_real_matmul_t", fields)
    call = _MATMUL(shape, left, left_exponent, right, right_exponent, target)
    builder.step("matrix_product", [op], replace(call, inside=loops))


def _factor(builder: ProgramBuilder, op: Operator, index: int) -> tuple[Place, Place | None]:
    """One operand of a matrix product: its elements and, in fixed point, its exponent."""
    if not builder.precision.is_fixed(op):
        return builder.read(op.input(index)), None
    block = fixed.fitted(builder, op.input(index), fixed.Fit(keep_zeros=True))
    return block.mantissas, block.exponent

"""The product of two int8 matrices."""

import math

import numpy as np

from tflm_gen.backends.compiled.copying import loop_fields, loop_nest
from tflm_gen.backends.compiled.int8.requantization import (
    output_fields,
    product_factor,
    quantization,
)
from tflm_gen.backends.compiled.program import Kernel, ParameterStruct, ShapeStruct
from tflm_gen.backends.compiled.program_builder import ProgramBuilder
from tflm_gen.backends.compiled.tiling import matrix_fields
from tflm_gen.ir.graph import Operator
from tflm_gen.ir.operators.matrices import product_depth

_MATMUL = Kernel("tg_matmul", 1300)


def lower_matmul(builder: ProgramBuilder, op: Operator) -> None:
    a, b = op.input(0), op.input(1)
    *batch, rows, columns = op.output.shape
    depth = product_depth(op)
    starts = (
        np.broadcast_to(np.arange(0, t.size, math.prod(t.shape[-2:])).reshape(t.shape[:-2]), batch)
        for t in (a, b)
    )
    side = builder.target.registers.int8_tile_side
    shape = ShapeStruct(
        "tg_matmul_shape_t",
        {
            "rows": matrix_fields(rows, side, depth, not op.options["adj_x"]),
            "columns": matrix_fields(columns, side, depth, op.options["adj_y"]),
            "depth": depth,
            "batches": loop_fields(loop_nest(2, *starts), "a_stride", "b_stride"),
        },
    )
    parameters = ParameterStruct(
        "tg_matmul_t",
        {
            "a_zero_point": quantization(a).zero_point,
            "b_zero_point": quantization(b).zero_point,
            **output_fields(op, product_factor(a, b, op.output), depth * 255**2),
        },
    )
    places = builder.read(a), builder.read(b), builder.write(op.output)
    builder.step("matmul", [op], _MATMUL(shape, parameters, *places))

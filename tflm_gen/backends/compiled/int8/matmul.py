"""The product of two int8 matrices."""

import math

import numpy as np

from tflm_gen.backends.compiled.copying import loop_nest
from tflm_gen.backends.compiled.int8.requantization import (
    output_fields,
    product_factor,
    quantization,
)
from tflm_gen.backends.compiled.program import Kernel, ParameterStruct, ShapeStruct
from tflm_gen.backends.compiled.program_builder import ProgramBuilder
from tflm_gen.ir.graph import Operator

_MATMUL = Kernel("tg_matmul", "int8/tg_matmul.h", 1300)


def lower_matmul(builder: ProgramBuilder, op: Operator) -> None:
    a, b = op.input(0), op.input(1)
    *batch, rows, columns = op.output.shape
    depth = a.shape[-2 if op.options["adj_x"] else -1]
    starts = (
        np.broadcast_to(np.arange(0, t.size, math.prod(t.shape[-2:])).reshape(t.shape[:-2]), batch)
        for t in (a, b)
    )
    batches, a_batch_strides, b_batch_strides = loop_nest(2, *starts)
    side = 2 if builder.chip.isa == "xtensa" else 4
    shape = ShapeStruct(
        "tg_matmul_shape_t",
        {
            "rows": rows,
            "columns": columns,
            "depth": depth,
            "tile": (min(rows, side), min(columns, side)),
            "a_strides": (1, rows) if op.options["adj_x"] else (depth, 1),
            "b_strides": (depth, 1) if op.options["adj_y"] else (1, columns),
            "batches": batches,
            "a_batch_strides": a_batch_strides,
            "b_batch_strides": b_batch_strides,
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

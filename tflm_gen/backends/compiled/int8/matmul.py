"""The product of two int8 matrices."""

from tflm_gen.backends.compiled.attention import Multiplier
from tflm_gen.backends.compiled.int8.requantization import (
    output_fields,
    product_factor,
    quantization,
)
from tflm_gen.backends.compiled.products import Product
from tflm_gen.backends.compiled.program import Call, Kernel, ParameterStruct, Place, ShapeStruct
from tflm_gen.backends.compiled.program_builder import ProgramBuilder, Value
from tflm_gen.backends.compiled.vector.matmul import vectorized
from tflm_gen.ir.operators.matrices import product_depth

_MATMUL = Kernel("tg_matmul", 1300)


def _call(
    builder: ProgramBuilder, product: Product, left: Value, right: Value, target: Place
) -> Call:
    op = product.op
    a, b = op.input(0), op.input(1)
    shape = ShapeStruct(
        "tg_matmul_shape_t", product.fields(builder.target.registers.int8_tile_side)
    )
    parameters = ParameterStruct(
        "tg_matmul_t",
        {
            "a_zero_point": quantization(a).zero_point,
            "b_zero_point": quantization(b).zero_point,
            **output_fields(op, product_factor(a, b, op.output), product_depth(op) * 255**2),
        },
    )
    return vectorized(builder, _MATMUL(shape, parameters, left.place, right.place, target), op)


MULTIPLIER = Multiplier("matmul", lambda builder, _, tensor: Value(builder.read(tensor)), _call)

"""Lowers softmax, and the product of two computed matrices. Both give floats in either form."""

from dataclasses import replace

from tflm_gen.backends.compiled.attention import Multiplier
from tflm_gen.backends.compiled.products import Product
from tflm_gen.backends.compiled.program import Call, Index, InPlace, Kernel, Place, ShapeStruct
from tflm_gen.backends.compiled.program_builder import ProgramBuilder, Value
from tflm_gen.backends.compiled.real import fixed
from tflm_gen.ir.graph import Operator, Tensor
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


def _factor(builder: ProgramBuilder, op: Operator, tensor: Tensor) -> Value:
    if not builder.precision.is_fixed(op):
        return Value(builder.read(tensor))
    return fixed.fitted(builder, tensor, fixed.Fit(keep_zeros=True)).value


def _call(
    builder: ProgramBuilder, product: Product, left: Value, right: Value, target: Place
) -> Call:
    op = product.op
    tile = 2 if op in builder.precision.forms else builder.target.registers.float_tile_side
    fields = product.fields(tile)
    if builder.precision.is_fixed(op):
        fields |= {"is_fixed": True, "shift": product_depth(op).bit_length()}
    fixed.note_if_emulated(builder, op)
    shape = ShapeStruct("tg_real_matmul_t", fields)
    return _MATMUL(shape, left.place, _exponent(left), right.place, _exponent(right), target)


def _exponent(value: Value) -> Place | None:
    return value.encoding.exponent if isinstance(value.encoding, fixed.Fixed) else None


MULTIPLIER = Multiplier("matrix_product", _factor, _call)

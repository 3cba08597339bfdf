"""Products of two computed matrices, on the routine of a dense layer."""

from dataclasses import replace

from tflm_gen.backends.compiled.program import Call, Kernel, ShapeStruct
from tflm_gen.backends.compiled.program_builder import ProgramBuilder
from tflm_gen.backends.compiled.tiling import even_tile_size
from tflm_gen.backends.compiled.vector.convolution import dot_routine
from tflm_gen.backends.compiled.vector.layout import VECTOR
from tflm_gen.ir.graph import Operator
from tflm_gen.ir.operators.matrices import product_depth

_FEWEST_TERMS, _FEWEST_USES = 8, 4
"""The least depth, and the least rows and columns, at which copying the factors pays."""
_COLUMN_WORDS = 3


def vectorized(builder: ProgramBuilder, call: Call, op: Operator) -> Call:
    """Replaces the scalar kernel's call with its vector form, where that pays."""
    (*_, rows, columns), depth = op.output.shape, product_depth(op)
    if not builder.target.has_vectors or depth < _FEWEST_TERMS or min(rows, columns) < _FEWEST_USES:
        return call
    routine = dot_routine("row", depth, op)
    size = VECTOR * routine.options["vectors"]
    most = max(builder.scratch_bytes // (size + 4 * _COLUMN_WORDS), _FEWEST_USES)
    block = even_tile_size(most, columns)
    fields = {"vectors": size // VECTOR, "block": block}
    added = (
        ShapeStruct("tg_vector_matmul_shape_t", {**fields, "routine": routine.name}, "form"),
        builder.allocate("int8", (1 + block) * size, "copies"),
        builder.allocate("int32", _COLUMN_WORDS * block, "words"),
    )
    kernel = Kernel("tg_vector_matmul", 700, routines=(routine,))
    return replace(call, kernel=kernel, arguments=(*call.arguments, *added))

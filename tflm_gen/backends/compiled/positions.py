"""The position of the largest or smallest value along an axis."""

import math

from tflm_gen.backends.compiled.lowering import Lowering
from tflm_gen.backends.compiled.program import Kernel, ShapeStruct
from tflm_gen.backends.compiled.program_builder import ProgramBuilder
from tflm_gen.ir.graph import Operator
from tflm_gen.ir.operators.reductions import reduced_axes

_POSITION = Kernel("tg_position", 100)


def _lower_position(builder: ProgramBuilder, op: Operator) -> None:
    source, (axis,) = op.input(), reduced_axes(op)
    shape = ShapeStruct(
        "tg_position_shape_t",
        {
            "outer": math.prod(source.shape[:axis]),
            "count": source.shape[axis],
            "inner": math.prod(source.shape[axis + 1 :]),
            "is_float": source.dtype == "float32",
            "is_largest": op.kind == "ARG_MAX",
        },
    )
    call = _POSITION(shape, builder.read(source), builder.write(op.output))
    builder.step(op.kind.lower(), [op], call)


LOWERINGS = (
    Lowering(
        ("ARG_MAX", "ARG_MIN"),
        ("int32",),
        "Of float32 or int8, along any axis.",
        _lower_position,
        lambda op: op.input().dtype in ("float32", "int8"),
    ),
)

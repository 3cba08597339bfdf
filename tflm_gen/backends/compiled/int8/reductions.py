"""int8 operators that combine many values: pools, reductions and softmax."""

import math
from dataclasses import replace

import numpy as np

from tflm_gen.backends.compiled.copying import loop_fields, loop_nest
from tflm_gen.backends.compiled.int8.arithmetic import (
    INT32_MAX,
    Factor,
    exponential,
    factor_of,
    scale,
)
from tflm_gen.backends.compiled.int8.requantization import output_fields, quantization, range_fields
from tflm_gen.backends.compiled.lowering import Unsupported
from tflm_gen.backends.compiled.program import InPlace, Kernel, ParameterStruct, ShapeStruct, table
from tflm_gen.backends.compiled.program_builder import ProgramBuilder
from tflm_gen.backends.compiled.vector.reductions import vectorized
from tflm_gen.backends.compiled.windows import pixelwise_lead, window_struct
from tflm_gen.errors import FULL_INT8
from tflm_gen.ir.graph import Operator
from tflm_gen.ir.operators.reductions import reduced_axes
from tflm_gen.ir.window import Window

_POOL = Kernel("tg_pool", 200)
_REDUCE = Kernel("tg_reduce", 200)
_SOFTMAX = Kernel("tg_softmax", 1000)
_EXTREMES = {"REDUCE_MAX": "TG_REDUCE_MAXIMUM", "REDUCE_MIN": "TG_REDUCE_MINIMUM"}


def lower_pool(builder: ProgramBuilder, op: Operator) -> None:
    window = Window.of(op)
    clamp = ParameterStruct("tg_range_t", range_fields(op).fields, "range")
    is_average = op.kind == "AVERAGE_POOL_2D"
    with builder.each_image(window.images, op.source, op.output) as (source, target):
        call = _POOL(window_struct(window), window.channels, is_average, clamp, source, target)
        builder.step(
            "average_pool" if is_average else "max_pool",
            [op],
            vectorized(builder, call, op.source, window.channels, window.taps, is_average),
            overlaps=[InPlace(target, source, pixelwise_lead(replace(window, images=1)))],
        )


def lower_reduction(builder: ProgramBuilder, op: Operator) -> None:
    source, axes = op.input(), reduced_axes(op)
    count = math.prod(source.shape[axis] for axis in axes)
    numbers = np.arange(source.size).reshape(source.shape)
    numbers = np.moveaxis(numbers, axes, range(len(axes))).reshape(count, -1)
    kept = loop_nest(3, numbers[0])
    shape = ShapeStruct(
        "tg_reduce_shape_t",
        {
            "reduction": _EXTREMES.get(op.kind, "TG_REDUCE_SUM"),
            "kept": loop_fields(kept, "step"),
            "reduced": loop_fields(loop_nest(2, numbers[:, 0]), "step"),
        },
    )
    if op.kind in _EXTREMES and source.quantization != op.output.quantization:
        raise Unsupported("its input and output differ in scale", FULL_INT8)
    parameters = None if op.kind in _EXTREMES else _sum_parameters(op, count)
    call = _REDUCE(shape, parameters, builder.read(source), builder.write(op.output))
    if kept[2][1] == 1 and op.kind != "REDUCE_MIN":
        call = vectorized(builder, call, source, kept[2][0], count, op.kind not in _EXTREMES)
    builder.step(op.kind.lower(), [op], call)


def _sum_parameters(op: Operator, count: int) -> ParameterStruct:
    source = quantization(op.input())
    factor = factor_of(source.scale / quantization(op.output).scale)
    if op.kind == "MEAN":
        shift = min(count.bit_length() - 1, 31 + int(factor.exponent))
        factor = Factor((factor.multiplier << shift) // count, factor.exponent - shift)
    fields = {"bias": -count * source.zero_point, **output_fields(op, factor, 255 * count)}
    return ParameterStruct("tg_reduce_t", fields)


def lower_softmax(builder: ProgramBuilder, op: Operator) -> None:
    depth, result = op.input().shape[-1], quantization(op.output)
    if result.zero_point != -128 or not math.isclose(result.scale, 1 / 256, rel_tol=1e-3):
        raise Unsupported("its output's scale is not 1/256", FULL_INT8)
    factor = factor_of(min(op.options["beta"] * quantization(op.input()).scale * 2**26, INT32_MAX))
    steps = np.arange(256)
    is_in_range = steps <= (31 << 26) * 2.0 ** -int(factor.exponent)
    values = exponential(scale(-steps * is_in_range, factor), 5) * is_in_range
    about = "For an input so many steps below the largest, with 31 fraction bits."
    exponentials = table("exponentials", values.astype(np.int32), about)
    source, target = builder.read(op.input()), builder.write(op.output)
    call = _SOFTMAX(op.output.size // depth, depth, exponentials, source, target)
    builder.step("softmax", [op], call, overlaps=[InPlace(target, source)])

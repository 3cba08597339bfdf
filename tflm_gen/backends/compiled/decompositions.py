"""Decomposes the operators that have no kernel of their own into those that do."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce

import numpy as np

from tflm_gen.backends.compiled.lowering import Lowering, Unsupported
from tflm_gen.backends.compiled.program_builder import ProgramBuilder
from tflm_gen.ir.builder import Builder
from tflm_gen.ir.definition import Trait
from tflm_gen.ir.graph import Array, Operator, Pattern, Tensor, constant
from tflm_gen.ir.operators import matrices
from tflm_gen.ir.operators.matrices import LSTM
from tflm_gen.ir.operators.reductions import LEAST_NORM
from tflm_gen.ir.operators.sliding import bilinear_neighbours
from tflm_gen.ir.rewriter import Replacement, Rewriter, Rule, rule
from tflm_gen.ir.window import Axis, Window


def _float_rule(*patterns: Pattern) -> Callable[[Callable[..., Replacement]], Rule]:
    """As `rule`, for operators with a float output."""

    def guarded(apply: Callable[..., Replacement]) -> Rule:
        return rule(*patterns)(
            lambda b, op: apply(b, op) if op.outputs and op.output.dtype == "float32" else None
        )

    return guarded


@rule("TRANSPOSE_CONV")
def _transposed_convolution(b: Rewriter, op: Operator) -> Replacement:
    """A convolution with filters for each phase of the stride, then a pixel shuffle and a crop."""
    if not op.has_constant_parameters:
        return None
    down, across = Window.of(op)
    batches, phases = op.source.shape[0], down.stride * across.stride
    kernel = _by_phase(op.weights, _phase_weights(op.constant("weights"), down, across), phases)
    bias = op.bias and _by_phase(op.bias, np.tile(op.constant("bias").ravel(), phases), phases)
    (top, height, above), (left, width, beside) = map(_strides_covered, (down, across))
    margins = np.array([(0, 0), above, beside, (0, 0)])
    x = b.add("PAD", op.source, margins) if margins.any() else op.source
    given = {"stride_h": 1, "stride_w": 1, "fused_activation_function": op.activation}
    x = b.add("CONV_2D", x, kernel, bias, like=op.output, padding="VALID", **given)
    x = b.add("TRANSPOSE", b.reshape(x, (batches * height, width, down.stride, -1)), (0, 2, 1, 3))
    x = b.reshape(x, (batches, height * down.stride, width * across.stride, -1))
    return b.add("SLICE", x, (0, top, left, 0), op.output.shape)


def _strides_covered(axis: Axis) -> tuple[int, int, tuple[int, int]]:
    """Measures one output axis of a transposed convolution in whole strides.

    Returns the output's offset in its first stride, the number of strides that it touches, and the
    padding that the input needs to produce them.
    """
    first, offset = divmod(axis.before, axis.stride)
    count = (offset + axis.extent - 1) // axis.stride + 1
    before = (axis.taps - 1) // axis.stride - first
    return offset, count, (before, first + count - axis.positions)


def _phase_weights(weights: Array, down: Axis, across: Axis) -> Array:
    """Splits the filters of a transposed convolution into one set for each stride phase."""
    filters, _, _, depth = weights.shape
    rows, columns = ((0, -axis.taps % axis.stride) for axis in (down, across))
    whole = np.pad(weights, ((0, 0), rows, columns, (0, 0)))
    shape = (filters, whole.shape[1] // down.stride, down.stride, -1, across.stride, depth)
    flipped = whole.reshape(shape)[:, ::-1, :, ::-1].transpose(2, 4, 0, 1, 3, 5)
    return flipped.reshape(-1, *flipped.shape[3:])


def _by_phase(tensor: Tensor, data: Array, phases: int) -> Tensor:
    """A constant like `tensor` that holds `data`, with its scales repeated for each phase."""
    found = tensor.quantization
    if found and len(found.scales) > 1:
        found = replace(found, scales=found.scales * phases, zero_points=found.zero_points * phases)
    return replace(tensor.holding(data), quantization=found)


@_float_rule("RESIZE_BILINEAR")
def _bilinear(b: Rewriter, op: Operator) -> Replacement:
    """Interpolates one axis at a time, as near + (far - near) * weight."""
    x = op.source
    for axis in (axis for axis in (1, 2) if op.source.shape[axis] != op.output.shape[axis]):
        below, above, share = bilinear_neighbours(op, axis)
        near, far = (b.add("GATHER", x, indices, axis=axis) for indices in (below, above))
        x = b.add("ADD", near, b.add("MUL", b.add("SUB", far, near), share))
    return x


@_float_rule()
def _unfuse_activation(b: Rewriter, op: Operator) -> Replacement:
    """Splits off any fused activation but a ReLU after a layer with constant weights."""
    is_fused = op.activation == "RELU" and op.has(Trait.LINEAR) and op.has_constant_parameters
    if op.activation == "NONE" or is_fused or op.kind == LSTM:
        return None
    return b.activate(op.activation, b.clone(op, fused_activation_function="NONE"))


@_float_rule("ADD_N")
def _add_all(b: Rewriter, op: Operator) -> Replacement:
    return reduce(partial(b.add, "ADD"), op.inputs[1:], op.source)


@_float_rule("SOFTMAX")
def _softmax(b: Rewriter, op: Operator) -> Replacement:
    beta = op.options["beta"]
    return None if beta == 1 else b.clone(op, b.add("MUL", op.source, float(beta)), beta=1.0)


def _along_rows(b: Builder, kind: str, x: Tensor) -> Tensor:
    return b.add(kind, x, [-1], keep_dims=True)


@_float_rule("LOG_SOFTMAX")
def _log_softmax(b: Rewriter, op: Operator) -> Replacement:
    shifted = b.add("SUB", op.source, _along_rows(b, "REDUCE_MAX", op.source))
    return b.add("SUB", shifted, b.add("LOG", _along_rows(b, "SUM", b.add("EXP", shifted))))


@_float_rule("L2_NORMALIZATION")
def _normalize(b: Rewriter, op: Operator) -> Replacement:
    norm = b.add("SQRT", _along_rows(b, "SUM", b.add("SQUARE", op.source)))
    return b.add("DIV", op.source, b.add("MAXIMUM", norm, LEAST_NORM))


@_float_rule("L2_POOL_2D")
def _l2_pool(b: Rewriter, op: Operator) -> Replacement:
    return b.add("SQRT", b.add("AVERAGE_POOL_2D", b.add("SQUARE", op.source), **op.options))


@rule("REDUCE_ALL", "REDUCE_ANY")
def _reduce_truths(b: Rewriter, op: Operator) -> Replacement:
    numbers = b.add("SELECT_V2", op.source, 1.0, 0.0)
    kind = "REDUCE_MAX" if op.kind == "REDUCE_ANY" else "REDUCE_MIN"
    return b.add("GREATER", b.add(kind, numbers, op.input("axes"), **op.options), 0.0)


@_float_rule("FULLY_CONNECTED")
def _computed_dense(b: Rewriter, op: Operator) -> Replacement:
    """Turns a dense layer whose weights are computed into a matrix product."""
    if op.has_constant_parameters:
        return None
    if op.weights.data is None:
        rows = b.reshape(op.source, (-1, op.weights.shape[1]))
        total = b.reshape(b.add("BATCH_MATMUL", rows, op.weights, adj_y=True), op.output.shape)
    else:
        total = b.clone(op, bias=None)
    return b.add("ADD", total, op.bias) if op.bias else total


@_float_rule("CONV_2D")
def _full_width_convolution(b: Rewriter, op: Operator) -> Replacement:
    """Treats the columns as channels when a kernel is as wide as its input, for equalization."""
    (images, rows, columns, depth), weights = op.source.shape, op.weights
    is_as_wide = columns > 1 and weights.shape[2:] == (columns, depth) and op.output.shape[2] == 1
    if not is_as_wide or weights.data is None or op.options["padding"] != "VALID":
        return None
    merged = weights.holding(weights.data.reshape(*weights.shape[:2], 1, -1))
    return b.clone(op, b.reshape(op.source, (images, rows, 1, -1)), merged)


@_float_rule("BATCH_MATMUL")
def _constant_product(b: Rewriter, op: Operator) -> Replacement:
    """Turns a matrix product with one constant factor into a dense layer."""
    right = op.input("other")
    if right.data is None or right.size != math.prod(right.shape[-2:]) or op.options["adj_x"]:
        return None
    matrix = right.data.reshape(right.shape[-2:])
    weights = right.holding(matrix if op.options["adj_y"] else matrix.T)
    return b.reshape(b.add("FULLY_CONNECTED", op.source, weights), op.output.shape)


@_float_rule(LSTM)
def _fused_lstm(b: Rewriter, op: Operator) -> Replacement:
    """Expands a fused LSTM into a counted loop whose state starts at zero."""

    def swap_batch_and_time(x: Tensor) -> Tensor:
        if op.options["time_major"]:
            return x
        if 1 in x.shape[:2]:
            return b.reshape(x, (x.shape[1], x.shape[0], x.shape[2]))
        return b.add("TRANSPOSE", x, (1, 0, 2))

    sequence = swap_batch_and_time(op.source)
    steps, batch, _ = sequence.shape
    state = constant("state", np.zeros((batch, op.output.shape[2]), np.float32))
    kept = constant("kept", np.zeros((steps, *state.shape), np.float32))
    _, _, kept, _ = b.loop(steps, [state, state, kept, sequence], partial(_lstm_step, op))
    return swap_batch_and_time(kept)


def _lstm_step(op: Operator, b: Builder, counter: Tensor, *values: Tensor) -> list[Tensor]:
    hidden, cell, kept, sequence = values
    groups = (matrices.LSTM_INPUT_WEIGHTS, matrices.LSTM_RECURRENT_WEIGHTS, matrices.LSTM_BIASES)
    from_input, from_state, bias = (
        op.input(group[0]).holding(np.concatenate([*map(op.constant, group)])) for group in groups
    )
    seen = b.add("FULLY_CONNECTED", b.add("GATHER", sequence, counter), from_input, bias)
    gates = b.add("ADD", seen, b.add("FULLY_CONNECTED", hidden, from_state))
    admit, keep, new, emit = b.add_many(4, "SPLIT", 1, gates, num_splits=4)
    admitted = b.add("MUL", b.add("LOGISTIC", admit), b.activate(op.activation, new))
    cell = b.add("ADD", b.add("MUL", b.add("LOGISTIC", keep), cell), admitted)
    if limit := op.options["cell_clip"]:
        cell = b.add("CLAMP", cell, low=-limit, high=limit)
    hidden = b.add("MUL", b.add("LOGISTIC", emit), b.activate(op.activation, cell))
    start = b.add("PACK", counter, 0, 0, values_count=3)
    kept = b.add("DYNAMIC_UPDATE_SLICE", kept, b.reshape(hidden, (1, *hidden.shape)), start)
    return [hidden, cell, kept, sequence]


RULES = (
    *(_transposed_convolution, _bilinear, _unfuse_activation, _add_all, _softmax, _log_softmax),
    *(_normalize, _l2_pool, _reduce_truths, _computed_dense, _full_width_convolution),
    *(_constant_product, _fused_lstm),
)


def _not_decomposed(builder: ProgramBuilder, op: Operator) -> None:
    raise Unsupported("its weights are computed at run time")


LOWERINGS = tuple(
    Lowering(kinds, dtypes, description, _not_decomposed)
    for kinds, dtypes, description in (
        ((LSTM,), ("float32",), "Becomes a C loop."),
        (
            ("ADD_N", "L2_NORMALIZATION", "L2_POOL_2D", "LOG_SOFTMAX", "REDUCE_ALL", "REDUCE_ANY"),
            ("float32", "bool"),
            "Written as elementwise operators and reductions.",
        ),
        (
            ("TRANSPOSE_CONV",),
            ("float32", "int8"),
            "A convolution with filters for each place within a stride.",
        ),
        (("RESIZE_BILINEAR",), ("float32",), "Written as gathers and blends."),
    )
)

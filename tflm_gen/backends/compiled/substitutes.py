"""Writes operators that have no kernel of their own in terms of convolutions and copies."""

from dataclasses import replace

import numpy as np

from tflm_gen.backends.compiled.lowering import Lowering, Unsupported
from tflm_gen.backends.compiled.program_builder import ProgramBuilder
from tflm_gen.ir import rewriter
from tflm_gen.ir.graph import Array, Graph, Operator, Tensor, constant, integers
from tflm_gen.ir.operators.definition import activation
from tflm_gen.ir.operators.windows import Sweep, bilinear_neighbours, sweeps
from tflm_gen.ir.rewriter import Replacement, copy, like, make, reshape, rule


def substituted(graph: Graph) -> Graph:
    graph = graph.copy()
    rewriter.rewrite(graph, _transposed_as_convolution, _bilinear_as_blends)
    return graph


@rule("", "TRANSPOSE_CONV")
def _transposed_as_convolution(_: rewriter.Rewriter, op: Operator) -> Replacement:
    """Each place within a stride sees its own taps, so it gets its own filters. Their results are
    then interleaved, and the margins cut off."""
    weights, source, bias = op.input(1), op.input(2), op.optional_input(3)
    if weights.data is None or (bias and bias.data is None):
        return None
    down, across = sweeps(op, op.output.shape)
    batches = source.shape[0]
    phases, filters = down.stride * across.stride, op.output.shape[3]
    kernel = _by_phase(weights, _phase_weights(weights.data, down, across), phases)
    biases = bias and _by_phase(bias, np.tile(op.constant(3).ravel(), phases), phases)
    (top, height, above), (left, width, beside) = map(_strides_covered, (down, across))
    margins = np.array([(0, 0), above, beside, (0, 0)])
    padded = like(source, tuple((source.shape + margins.sum(axis=1)).tolist()))
    sums = like(op.output, (batches, height, width, phases * filters))
    apart = like(op.output, (batches * height, width, down.stride, across.stride * filters))
    woven = like(op.output, (batches * height, down.stride, width, across.stride * filters))
    whole = like(op.output, (batches, height * down.stride, width * across.stride, filters))
    given = {"stride_h": 1, "stride_w": 1, "fused_activation_function": activation(op)}
    bounds = integers("begin", [0, top, left, 0]), integers("size", op.output.shape)
    return [
        make("PAD", [source, integers("margins", margins)], padded)
        if margins.any()
        else copy(source, padded),
        make("CONV_2D", [padded, kernel, biases], sums, padding="VALID", **given),
        reshape(sums, apart),
        make("TRANSPOSE", [apart, integers("order", [0, 2, 1, 3])], woven),
        reshape(woven, whole),
        make("SLICE", [whole, *bounds], op.output),
    ]


def _strides_covered(sweep: Sweep) -> tuple[int, int, tuple[int, int]]:
    """Where the output starts within its first stride, how many strides it reaches into, and the
    margins that the input needs for them."""
    first, offset = divmod(sweep.margins[0], sweep.stride)
    count = (offset + sweep.extent - 1) // sweep.stride + 1
    before = (sweep.taps - 1) // sweep.stride - first
    return offset, count, (before, first + count - sweep.positions)


def _phase_weights(weights: Array, down: Sweep, across: Sweep) -> Array:
    filters, _, _, depth = weights.shape
    rows, columns = ((0, -sweep.taps % sweep.stride) for sweep in (down, across))
    whole = np.pad(weights, ((0, 0), rows, columns, (0, 0)))
    apart = whole.reshape(
        filters, whole.shape[1] // down.stride, down.stride, -1, across.stride, depth
    )
    flipped = apart[:, ::-1, :, ::-1].transpose(2, 4, 0, 1, 3, 5)
    return flipped.reshape(-1, *flipped.shape[3:])


def _by_phase(tensor: Tensor, data: Array, phases: int) -> Tensor:
    found = tensor.quantization
    if found and len(found.scales) > 1:
        found = replace(found, scales=found.scales * phases, zero_points=found.zero_points * phases)
    return constant(tensor.name, data, found)


@rule("", "RESIZE_BILINEAR")
def _bilinear_as_blends(_: rewriter.Rewriter, op: Operator) -> Replacement:
    """In float, an axis at a time: near + (far - near) * share."""
    if op.output.dtype != "float32":
        return None
    steps, source = [], op.input()
    for axis in (axis for axis in (1, 2) if op.input().shape[axis] != op.output.shape[axis]):
        shape = (*op.output.shape[: axis + 1], *source.shape[axis + 1 :])
        near, far, gap, part, result = (like(op.output, shape) for _ in range(5))
        below, above, share = bilinear_neighbours(op, axis)
        steps += [
            make("GATHER", [source, integers("near", below)], near, axis=axis),
            make("GATHER", [source, integers("far", above)], far, axis=axis),
            make("SUB", [far, near], gap),
            make("MUL", [gap, constant("share", share.astype(np.float32))], part),
            make("ADD", [near, part], result),
        ]
        source = result
    return [*steps, copy(source, op.output)]


def _not_substituted(builder: ProgramBuilder, op: Operator) -> None:
    raise Unsupported("its weights are computed at run time")


LOWERINGS = (
    Lowering(
        ("TRANSPOSE_CONV",),
        ("float32", "int8"),
        "A convolution with filters for each place within a stride.",
        _not_substituted,
    ),
    Lowering(
        ("RESIZE_BILINEAR",), ("float32",), "Written as gathers and blends.", _not_substituted
    ),
)

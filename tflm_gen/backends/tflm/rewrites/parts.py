"""Pieces that several rewrites are built from."""

from collections.abc import Sequence
from dataclasses import replace

from tflm_gen.ir.graph import Array, Operator, Quantization, Shape, Tensor, integers
from tflm_gen.ir.rewriter import Replacement, like, make, reshape, rewired
from tflm_gen.ir.schema import options


def holding(tensor: Tensor, data: Array) -> Tensor:
    return replace(tensor, shape=data.shape, data=data)


def pad(source: Tensor, padding: Sequence[Sequence[int]]) -> Operator:
    shape = tuple(size + sum(sides) for size, sides in zip(source.shape, padding, strict=True))
    return make("PAD", [source, integers("padding", padding)], like(source, shape))


def between_reshapes(op: Operator, shape: Shape, result_shape: Shape) -> list[Operator]:
    source, result = like(op.input(), shape), like(op.output, result_shape)
    return [reshape(op.input(), source), rewired(op, source, result), reshape(result, op.output)]


def has_constant_weights(op: Operator) -> bool:
    return all(tensor is None or tensor.data is not None for tensor in op.inputs[1:])


def in_parts(op: Operator, most: int, weights_axis: int) -> Replacement:
    """A convolution for each `most` input channels."""
    source, channels = op.input(), op.input().shape[3]
    if channels <= most or not has_constant_weights(op):
        return None
    parts = []
    for start in range(0, channels, most):
        stop = min(start + most, channels)
        kept = range(*(edge * op.output.shape[3] // channels for edge in (start, stop)))
        part = like(source, (*source.shape[:3], stop - start))
        weights, bias = _channels(op, 1, kept, weights_axis), _channels(op, 2, kept, 0)
        result = like(op.output, (*op.output.shape[:3], len(kept)))
        parts.append(replace(op, inputs=[part, weights, bias], outputs=[result]))
    sizes = integers("sizes", [each.input().shape[3] for each in parts])
    split = Operator(
        "SPLIT_V",
        [source, sizes, integers("axis", 3)],
        [each.input() for each in parts],
        options("SPLIT_V", num_splits=len(parts)),
    )
    return [split, *parts, make("CONCATENATION", [p.output for p in parts], op.output, axis=3)]


def _channels(op: Operator, index: int, kept: range, axis: int) -> Tensor:
    part = holding(op.input(index), op.constant(index).take(kept, axis))
    if (whole := part.quantization) and len(whole.scales) > 1:
        cut = slice(kept.start, kept.stop)
        part.quantization = Quantization(whole.scales[cut], whole.zero_points[cut], axis)
    return part

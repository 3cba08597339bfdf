"""Merges and drops reshapes. Each costs a copy in TFLite Micro, and keeps two layers apart.

A converter wraps every Conv1D and pool in a pair of them. Reshapes move down past the operators
between two such layers until they meet and cancel, so that a 1-D network runs in 4-D throughout.
"""

from dataclasses import replace

import numpy as np

from tflm_gen.ir.graph import Operator, Shape, Tensor, integers
from tflm_gen.ir.operators import elementwise
from tflm_gen.ir.operators.definition import activation
from tflm_gen.ir.operators.movement import slice_index
from tflm_gen.ir.operators.reductions import reduced_axes
from tflm_gen.ir.rewriter import Replacement, Rewriter, copy, like, reshape, rewired, rule

_SENTENCE = "Merged or dropped needless reshapes."
_IMAGE_RANK = 4

_RESHAPES = ("EXPAND_DIMS", "SQUEEZE")
_KEEP_ORDER = ("SLICE", "PAD", "PADV2", "TILE", "BROADCAST_TO", "PACK", "UNPACK", "CONCATENATION")


@rule(_SENTENCE, *_RESHAPES, *_KEEP_ORDER, "STRIDED_SLICE", "TRANSPOSE", "CAST")
def as_reshape(_: Rewriter, op: Operator) -> Replacement:
    """An operator that leaves every value where it is."""
    source = op.input()
    if source.size != op.output.size or source.quantization != op.output.quantization:
        return None
    if source.dtype != op.output.dtype:
        return None
    if op.kind == "TRANSPOSE":
        order = [axis % len(source.shape) for axis in op.constant(1) if source.shape[axis] > 1]
        if order != sorted(order):
            return None
    if op.kind == "STRIDED_SLICE" and any(
        isinstance(entry, slice) and entry.step < 0 for entry in slice_index(op)
    ):
        return None
    is_plain = len(op.outputs) == 1 and activation(op) == "NONE"
    return [reshape(source, op.output)] if is_plain else None


@rule(_SENTENCE, "RESHAPE")
def merge_reshapes(sweep: Rewriter, op: Operator) -> Replacement:
    source, result = op.input(), op.output
    if earlier := sweep.writer(source, "RESHAPE"):
        return [reshape(earlier.input(), result)]
    if (source.shape, source.quantization) == (result.shape, result.quantization):
        return [copy(source, result)]
    dense = sweep.sole_writer(source, "FULLY_CONNECTED")
    if dense and source.quantization == result.quantization:
        kept = (*dense.input().shape[:-1], source.shape[-1])
        if result.shape == kept and dense.input().shape[-1] == dense.input(1).shape[1]:
            return [rewired(dense, dense.input(), result, keep_num_dims=True)]
    return None


@rule("", "RESHAPE")
def spell_out_shape(_: Rewriter, op: Operator) -> Replacement:
    """No -1, and no shape in the options."""
    shape = op.optional_input(1)
    if shape and not op.options["new_shape"] and tuple(op.constant(1).tolist()) == op.output.shape:
        return None
    return [reshape(op.input(), op.output)]


@rule(_SENTENCE, "FULLY_CONNECTED")
def flatten_in_dense(sweep: Rewriter, op: Operator) -> Replacement:
    """A dense layer cuts its input into rows by itself."""
    source = _before_reshape(sweep, op.input())
    if source is None or not source.shape:
        return None
    if not op.options["keep_num_dims"]:
        return [rewired(op, source, op.output)]
    if source.shape[-1] != op.input().shape[-1]:
        return None
    result = like(op.output, (*source.shape[:-1], op.output.shape[-1]))
    return [rewired(op, source, result), reshape(result, op.output)]


@rule(_SENTENCE, *elementwise.DEFINITIONS.keys() - {"SELECT"})
def pass_elementwise(sweep: Rewriter, op: Operator) -> Replacement:
    operands = list(filter(None, op.inputs))
    sources = {t: _movable_source(sweep, t) for t in operands if t.data is None}
    shapes = {source and source.shape for source in sources.values()}
    if len(shapes) != 1 or not (shape := shapes.pop()):
        return None
    if any(tensor.shape != op.output.shape for tensor in sources):
        return None
    inputs = [sources.get(t) or _constant_for(t, op.output.shape, shape) for t in operands]
    if None in inputs:
        return None
    result = like(op.output, shape)
    return [replace(op, inputs=inputs, outputs=[result]), reshape(result, op.output)]


@rule(_SENTENCE, "PAD", "PADV2", "MIRROR_PAD")
def pass_padding(sweep: Rewriter, op: Operator) -> Replacement:
    if not (source := _image_source(sweep, op.input())) or op.constant(1)[0].any():
        return None
    result = like(op.output, (1, *op.output.shape))
    margins = integers("margins", np.pad(op.constant(1), ((1, 0), (0, 0))))
    padding = replace(op, inputs=[source, margins, *op.inputs[2:]], outputs=[result])
    return [padding, reshape(result, op.output)]


@rule(_SENTENCE, "CONCATENATION")
def pass_concatenation(sweep: Rewriter, op: Operator) -> Replacement:
    sources = [tensor and _image_source(sweep, tensor) for tensor in op.inputs]
    if None in sources:
        return None
    result, axis = like(op.output, (1, *op.output.shape)), op.options["axis"] % 3 + 1
    joined = Operator(op.kind, sources, [result], op.options | {"axis": axis})
    return [joined, reshape(result, op.output)]


@rule(_SENTENCE, "MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN")
def pass_reduction(sweep: Rewriter, op: Operator) -> Replacement:
    """Pooling over time becomes pooling over an image that is one row high."""
    source = _image_source(sweep, op.input())
    if not source or source.shape[1] != 1 or reduced_axes(op) != (1,):
        return None
    keeps = op.options["keep_dims"]
    result = like(op.output, (1, *op.output.shape) if keeps else op.output.shape)
    reduction = replace(op, inputs=[source, integers("axes", (1, 2))], outputs=[result])
    return [reduction, reshape(result, op.output)]


def _before_reshape(sweep: Rewriter, tensor: Tensor) -> Tensor | None:
    earlier = sweep.writer(tensor, "RESHAPE")
    is_plain = earlier and earlier.input().quantization == tensor.quantization
    return earlier.input() if earlier and is_plain else None


def _image_source(sweep: Rewriter, tensor: Tensor) -> Tensor | None:
    """The 4-D tensor of which this is the 3-D form."""
    source = _before_reshape(sweep, tensor)
    is_image = source and len(source.shape) == _IMAGE_RANK and source.shape == (1, *tensor.shape)
    return source if is_image else None


def _movable_source(sweep: Rewriter, tensor: Tensor) -> Tensor | None:
    """Moving a reshape that others read too makes a second one, which pays only if both cancel."""
    if sweep.readers[tensor] > 1:
        return _image_source(sweep, tensor)
    source = _before_reshape(sweep, tensor)
    return source if source and len(source.shape) <= _IMAGE_RANK else None


def _constant_for(tensor: Tensor, old: Shape, new: Shape) -> Tensor | None:
    """A constant that broadcasts over the shape `new` as this one does over `old`."""
    assert tensor.data is not None
    if tensor.size == 1 or tensor.shape[-1] == tensor.size == old[-1] == new[-1]:
        shape: Shape = (tensor.size,) if tensor.shape else ()
    elif new == (1, *old):
        shape = tensor.shape
    else:
        return None
    return replace(tensor, shape=shape, data=tensor.data.reshape(shape))

"""Merges and drops reshapes. Each costs a copy in TFLite Micro, and keeps two layers apart.

A converter wraps every Conv1D and pool in a pair of them. Reshapes move down past the operators
between two such layers until they meet and cancel, so that a 1-D network runs in 4-D throughout.
"""

from dataclasses import replace

import numpy as np

from tflm_gen.ir.definition import Trait
from tflm_gen.ir.graph import Operator, Shape, Tensor
from tflm_gen.ir.operators.movement import slice_index
from tflm_gen.ir.operators.reductions import reduced_axes
from tflm_gen.ir.rewriter import Replacement, Rewriter, rule
from tflm_gen.ir.window import IMAGE_RANK

_NOTE = "Merged or dropped needless reshapes."


@rule(Trait.KEEPS_ORDER, "STRIDED_SLICE", "TRANSPOSE", note=_NOTE)
def as_reshape(b: Rewriter, op: Operator) -> Replacement:
    """Replaces an operator that leaves every value where it is."""
    source = op.input()
    if source.size != op.output.size or source.quantization != op.output.quantization:
        return None
    if source.dtype != op.output.dtype or op.kind == "RESHAPE":
        return None
    if op.kind == "TRANSPOSE":
        order = [
            axis % len(source.shape) for axis in op.constant("order") if source.shape[axis] > 1
        ]
        if order != sorted(order):
            return None
    if op.kind == "STRIDED_SLICE" and any(
        isinstance(entry, slice) and entry.step < 0 for entry in slice_index(op)
    ):
        return None
    is_plain = len(op.outputs) == 1 and op.activation == "NONE"
    return b.add("RESHAPE", source, op.output.shape) if is_plain else None


@rule("RESHAPE", note=_NOTE)
def merge_reshapes(b: Rewriter, op: Operator) -> Replacement:
    source, result = op.input(), op.output
    if earlier := b.uses.producer(source, "RESHAPE"):
        return b.add("RESHAPE", earlier.source, result.shape)
    if (source.shape, source.quantization) == (result.shape, result.quantization):
        return source
    dense = b.uses.private_producer(source, "FULLY_CONNECTED")
    if dense and source.quantization == result.quantization:
        kept = (*dense.input().shape[:-1], source.shape[-1])
        if result.shape == kept and dense.input().shape[-1] == dense.weights.shape[1]:
            return b.clone(dense, keep_num_dims=True)
    return None


@rule("RESHAPE")
def spell_out_shape(b: Rewriter, op: Operator) -> Replacement:
    """Gives a reshape its full shape as an operand: no -1, and none in the options."""
    shape = op.optional_input("shape")
    if shape and not op.options["new_shape"] and tuple(op.constant("shape")) == op.output.shape:
        return None
    return b.add("RESHAPE", op.source, op.output.shape)


@rule("FULLY_CONNECTED", note=_NOTE)
def flatten_in_dense(b: Rewriter, op: Operator) -> Replacement:
    """Drops the reshape before a dense layer, which cuts its input into rows by itself."""
    source = _before_reshape(b, op.input())
    if source is None or not source.shape:
        return None
    if not op.options["keep_num_dims"]:
        return b.clone(op, source)
    if source.shape[-1] != op.input().shape[-1]:
        return None
    return b.reshape(b.clone(op, source), op.output.shape)


@rule(Trait.ELEMENTWISE, note=_NOTE)
def sink_past_elementwise(b: Rewriter, op: Operator) -> Replacement:
    operands = list(filter(None, op.inputs))
    sources = {t: _movable_source(b, t) for t in op.computed_inputs}
    shapes = {source and source.shape for source in sources.values()}
    if len(shapes) != 1 or not (shape := shapes.pop()):
        return None
    if any(tensor.shape != op.output.shape for tensor in sources):
        return None
    inputs = [sources.get(t) or _constant_for(t, op.output.shape, shape) for t in operands]
    return None if None in inputs else b.reshape(b.clone(op, *inputs), op.output.shape)


@rule(Trait.PADS, note=_NOTE)
def sink_past_padding(b: Rewriter, op: Operator) -> Replacement:
    if not (source := _image_source(b, op.input())) or op.constant("paddings")[0].any():
        return None
    paddings = np.pad(op.constant("paddings"), ((1, 0), (0, 0)))
    return b.reshape(b.clone(op, source, paddings), op.output.shape)


@rule("CONCATENATION", note=_NOTE)
def sink_past_concatenation(b: Rewriter, op: Operator) -> Replacement:
    sources = [tensor and _image_source(b, tensor) for tensor in op.inputs]
    if None in sources:
        return None
    return b.reshape(b.clone(op, *sources, axis=op.options["axis"] % 3 + 1), op.output.shape)


@rule(Trait.REDUCTION, note=_NOTE)
def sink_past_reduction(b: Rewriter, op: Operator) -> Replacement:
    """Moves a reshape below a reduction, which then pools over an image one row high."""
    source = _image_source(b, op.input())
    if not source or source.shape[1] != 1 or reduced_axes(op) != (1,):
        return None
    return b.reshape(b.clone(op, source, axes=(1, 2)), op.output.shape)


def _before_reshape(b: Rewriter, tensor: Tensor) -> Tensor | None:
    earlier = b.uses.producer(tensor, "RESHAPE")
    is_plain = earlier and earlier.input().quantization == tensor.quantization
    return earlier.input() if earlier and is_plain else None


def _image_source(b: Rewriter, tensor: Tensor) -> Tensor | None:
    """The 4-D tensor of which this is the 3-D form."""
    source = _before_reshape(b, tensor)
    is_image = source and len(source.shape) == IMAGE_RANK and source.shape == (1, *tensor.shape)
    return source if is_image else None


def _movable_source(b: Rewriter, tensor: Tensor) -> Tensor | None:
    """The tensor before a reshape that is worth sinking. Sinking a shared reshape makes a second
    one, which pays only between 4-D layers, where both cancel."""
    if not b.uses.has_one_use(tensor):
        return _image_source(b, tensor)
    source = _before_reshape(b, tensor)
    return source if source and len(source.shape) <= IMAGE_RANK else None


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

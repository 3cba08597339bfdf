"""Cancels the transposes that PyTorch's converters put between the layers of a network.

Convolutions and pools run channels last (NHWC), and the converters go back to channels first for
what lies between them. Here the transposes move down past those operators until they meet and
cancel, so that a batch norm is next to its convolution and can be folded.
"""

from dataclasses import dataclass, replace

import numpy as np

from tflm_gen.ir.definition import Trait
from tflm_gen.ir.graph import Operator, Shape, Tensor
from tflm_gen.ir.operators.reductions import reduced_axes
from tflm_gen.ir.rewriter import Replacement, Rewriter, rule
from tflm_gen.ir.window import IMAGE_RANK

_NOTE = "Dropped the transposes between layers that have their channels last."
_LONGEST_PATH = 16
"""The most operators that a rule looks back through, which keeps the pass linear."""


@dataclass(frozen=True)
class _View:
    """A tensor as a transpose of another, with any axes of length 1 added or dropped."""

    source: Tensor
    axes: tuple[int, ...]
    """For each of the tensor's axes that is longer than 1, that axis in `source`."""

    @property
    def is_transposed(self) -> bool:
        return list(self.axes) != sorted(self.axes)

    def apply(self, b: Rewriter, x: Tensor, shape: Shape) -> Tensor:
        """Transposes `x`, which is laid out like the source, in the same way."""
        others = [axis for axis in range(len(x.shape)) if axis not in self.axes]
        return b.reshape(b.add("TRANSPOSE", x, [*others, *self.axes]), shape)


def _long_axes(shape: Shape) -> list[int]:
    return [axis for axis, extent in enumerate(shape) if extent > 1]


def _step_back(op: Operator, view: _View) -> _View | None:
    """The view of this operator's input, if it only permutes axes."""
    source, before = op.source, _long_axes(op.source.shape)
    if source.quantization != op.output.quantization:
        return None
    if op.kind == "TRANSPOSE":
        order = (op.constant("order") % len(source.shape)).tolist()
        return _View(source, tuple(order[axis] for axis in view.axes))
    after = _long_axes(op.output.shape)
    if [source.shape[axis] for axis in before] != [op.output.shape[axis] for axis in after]:
        return None
    return _View(source, tuple(before[after.index(axis)] for axis in view.axes))


def _image_view(b: Rewriter, tensor: Tensor) -> _View | None:
    """The tensor as a view of a convolution's or a pool's result, after any padding and elementwise
    operators."""
    view = _View(tensor, tuple(_long_axes(tensor.shape)))
    for _ in range(_LONGEST_PATH):
        op = b.uses.producer(view.source, "TRANSPOSE", "RESHAPE")
        if not (op and (earlier := _step_back(op, view))):
            break
        view = earlier
    origin = view.source
    for _ in range(_LONGEST_PATH):
        op = b.uses.producer(origin, Trait.ELEMENTWISE, Trait.PADS)
        if not (op and op.computed_inputs):
            break
        origin = op.computed_inputs[0]
    is_image = b.uses.producer(origin, "CONV_2D", "DEPTHWISE_CONV_2D", Trait.POOL)
    return view if is_image and len(view.source.shape) == IMAGE_RANK else None


@rule("TRANSPOSE", note=_NOTE)
def cancel(b: Rewriter, op: Operator) -> Replacement:
    view = _image_view(b, op.output)
    if not view or view.is_transposed or view.source is op.output:
        return None
    return b.reshape(view.source, op.output.shape)


@rule(Trait.ELEMENTWISE, note=_NOTE)
def sink_past_elementwise(b: Rewriter, op: Operator) -> Replacement:
    views = {tensor: _image_view(b, tensor) for tensor in op.computed_inputs}
    if not (first := next(iter(views.values()), None)) or not first.is_transposed:
        return None
    sources = {
        tensor: view.source
        for tensor, view in views.items()
        if view
        and (tensor.shape, view.axes) == (op.output.shape, first.axes)
        and view.source.shape == first.source.shape
    }
    inputs = [sources.get(t) or _by_channel(t, op.output.shape, first) for t in op.inputs if t]
    return None if None in inputs else first.apply(b, b.clone(op, *inputs), op.output.shape)


def _by_channel(tensor: Tensor, shape: Shape, view: _View) -> Tensor | None:
    """A scalar or per-channel constant, reshaped to broadcast over the view's source."""
    if tensor.data is None:
        return None
    extents = (1,) * (len(shape) - len(tensor.shape)) + tensor.shape
    varying = {view.axes[_long_axes(shape).index(axis)] for axis in _long_axes(extents)}
    flat = (tensor.size,) if tensor.shape else ()
    is_by_channel = varying <= {IMAGE_RANK - 1}
    return replace(tensor, shape=flat, data=tensor.data.reshape(flat)) if is_by_channel else None


@rule(Trait.PADS, note=_NOTE)
def sink_past_padding(b: Rewriter, op: Operator) -> Replacement:
    view, axes = _image_view(b, op.source), _long_axes(op.source.shape)
    if not (view and view.is_transposed) or _long_axes(op.output.shape) != axes:
        return None
    paddings = np.zeros((IMAGE_RANK, 2), int)
    paddings[list(view.axes)] = op.constant("paddings")[axes]
    return view.apply(b, b.clone(op, view.source, paddings), op.output.shape)


@rule(Trait.REDUCTION, note=_NOTE)
def sink_past_global_pool(b: Rewriter, op: Operator) -> Replacement:
    """A reduction that leaves only the channels needs no transpose at all."""
    view = _image_view(b, op.source)
    if not (view and view.is_transposed):
        return None
    places = zip(_long_axes(op.source.shape), view.axes, strict=True)
    if [own for axis, own in places if axis not in reduced_axes(op)] != [IMAGE_RANK - 1]:
        return None
    pooled = b.clone(op, view.source, axes=(1, 2)) if view.source.shape[0] == 1 else None
    return pooled and b.reshape(pooled, op.output.shape)

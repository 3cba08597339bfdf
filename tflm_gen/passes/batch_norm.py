"""Folds per-channel scales and shifts, such as batch norm, into the float layers next to them.

Whether a fold happens depends on the architecture alone and never on the weights, so that
retraining cannot change the graph. That is why no scale moves through a max pool, which would be
right only while it is positive. Nothing here touches int8, where each operator rounds.
"""

from dataclasses import dataclass, replace

import numpy as np

from tflm_gen.ir.graph import Array, Operator, Tensor, constant
from tflm_gen.ir.operators.definition import ACTIVATION_RANGES, activation
from tflm_gen.ir.operators.reductions import reduced_axes
from tflm_gen.ir.rewriter import Replacement, Rewriter, like, rewired, rule

_SENTENCE = "Folded batch normalization, biases and activations into the layers next to them."

_LAYERS = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED")
_ARITHMETIC = ("ADD", "SUB", "MUL")
_AVERAGES = ("RESHAPE", "AVERAGE_POOL_2D", "MEAN")
_MAXIMA = ("MAX_POOL_2D", "REDUCE_MAX")
_LONGEST_PATH = 4


@dataclass(frozen=True)
class _Affine:
    """source * scale + shift, with one number in all or one a channel. It has only one of them."""

    source: Tensor
    scale: Array | None = None
    shift: Array | None = None


@rule(_SENTENCE, *_ARITHMETIC)
def fold_backward(sweep: Rewriter, op: Operator) -> Replacement:
    if not (affine := _affine(op)):
        return None
    ending = {"fused_activation_function": activation(op)}
    if (layer := _open_layer(sweep, affine.source)) and _may_change(sweep, layer, affine):
        return [rewired(_followed_by(layer, affine), layer.input(), op.output, **ending)]
    # An LSTM adds its bias to the sum of two dense layers.
    total = sweep.sole_writer(affine.source, "ADD")
    if not total or activation(total) != "NONE" or affine.shift is None:
        return None
    if not (layer := _open_layer(sweep, total.input())) or layer.output.shape != op.output.shape:
        return None
    shifted = rewired(_followed_by(layer, affine), layer.input(), like(layer.output))
    return [shifted, rewired(total, shifted.output, op.output, **ending)]


@rule(_SENTENCE, *ACTIVATION_RANGES)
def fuse_activation(sweep: Rewriter, op: Operator) -> Replacement:
    layer = sweep.sole_writer(op.input(), *_LAYERS, *_ARITHMETIC)
    if not layer or op.output.dtype != "float32" or activation(layer) != "NONE":
        return None
    return [rewired(layer, layer.input(), op.output, fused_activation_function=op.kind)]


@rule(_SENTENCE, *_LAYERS)
def fold_forward(sweep: Rewriter, op: Operator) -> Replacement:
    """Batch norm after an activation goes into the next layer, through pools and reshapes."""
    if not _has_float_weights(op):
        return None
    path = _path_to(sweep, op)
    arithmetic = sweep.sole_writer(path[0].input(), *_ARITHMETIC)
    if not arithmetic or activation(arithmetic) != "NONE" or not (affine := _affine(arithmetic)):
        return None
    if not _may_change(sweep, op, affine) or not _commutes(sweep, affine, path):
        return None
    moved, source = [], affine.source
    for step in path[:-1]:
        moved.append(rewired(step, source, like(step.output)))
        source = moved[-1].output
    return [*moved, rewired(_preceded_by(op, affine), source, op.output)]


def _affine(op: Operator) -> _Affine | None:
    source, other = op.input(0), op.input(1)
    if source.data is not None and op.kind != "SUB":
        source, other = other, source
    if other.data is None or source.dtype != "float32" or source.shape != op.output.shape:
        return None
    if not source.shape or (other.size > 1 and other.shape[-1] != other.size):
        return None
    values = other.data.astype(np.float64).ravel()
    if op.kind == "MUL":
        return _Affine(source, scale=values)
    return _Affine(source, shift=values if op.kind == "ADD" else -values)


def _has_float_weights(layer: Operator) -> bool:
    return all(t.dtype == "float32" and t.data is not None for t in layer.inputs[1:] if t)


def _open_layer(sweep: Rewriter, tensor: Tensor) -> Operator | None:
    """The layer that writes a tensor, if it has no activation and no other reader."""
    layer = sweep.sole_writer(tensor, *_LAYERS)
    return layer if layer and activation(layer) == "NONE" and _has_float_weights(layer) else None


def _may_change(sweep: Rewriter, layer: Operator, affine: _Affine) -> bool:
    """Scaling shared weights would store them twice."""
    return affine.scale is None or sweep.readers[layer.input(1)] == 1


def _path_to(sweep: Rewriter, layer: Operator) -> list[Operator]:
    path = [layer]
    while len(path) <= _LONGEST_PATH:
        step = sweep.sole_writer(path[0].input(), *_AVERAGES, *_MAXIMA)
        if not step or activation(step) != "NONE":
            break
        if step.kind in ("MEAN", "REDUCE_MAX") and len(step.input().shape) - 1 in reduced_axes(
            step
        ):
            break
        path.insert(0, step)
    return path


def _depth(op: Operator) -> int:
    return op.input(1).shape[1] if op.kind == "FULLY_CONNECTED" else op.input().shape[-1]


def _commutes(sweep: Rewriter, affine: _Affine, path: list[Operator]) -> bool:
    if any(_depth(step) % affine.source.shape[-1] for step in path if step.kind != "RESHAPE"):
        return False
    if affine.scale is not None:
        return not any(step.kind in _MAXIMA for step in path)
    # Padding must stay zero. And a shift that comes first, as in (x - mean) / deviation, may
    # cancel a large offset exactly, which the sum of products would do only roughly.
    layer = path[-1]
    is_padded = layer.options.get("padding") == "SAME" and layer.input(1).shape[1:3] != (1, 1)
    return not is_padded and sweep.writer(affine.source, "MUL") is not None


def _bias(layer: Operator) -> Array:
    bias = layer.optional_input(2)
    return (
        layer.constant(2).astype(np.float64).ravel() if bias else np.zeros(layer.output.shape[-1])
    )


def _with(layer: Operator, weights: Array | None, bias: Array | None) -> Operator:
    inputs = [layer.input(), layer.input(1), layer.optional_input(2)]
    for index, values in ((1, weights), (2, bias)):
        if values is not None:
            name = (inputs[index] or layer.output).name
            inputs[index] = constant(name, values.astype(np.float32))
    return replace(layer, inputs=inputs)


def _followed_by(layer: Operator, affine: _Affine) -> Operator:
    if affine.scale is None:
        return _with(layer, None, _bias(layer) + affine.shift)
    weights = layer.constant(1)
    scaled = (
        weights * affine.scale
        if layer.kind == "DEPTHWISE_CONV_2D"
        else (weights.T * affine.scale).T
    )
    return _with(layer, scaled, _bias(layer) * affine.scale if layer.optional_input(2) else None)


def _preceded_by(layer: Operator, affine: _Affine) -> Operator:
    weights, depth = layer.constant(1), _depth(layer)
    values = affine.shift if affine.scale is None else affine.scale
    assert values is not None
    by_channel = np.resize(values, depth)
    if layer.kind == "DEPTHWISE_CONV_2D":
        products = weights * by_channel.repeat(weights.shape[3] // depth)
        sums = products.sum((0, 1, 2))
    else:
        groups = by_channel.reshape(-1, 1, weights.shape[-1])
        rows = weights.reshape(len(groups), -1, weights.shape[-1]) * groups
        products, sums = rows.reshape(weights.shape), rows.reshape(len(weights), -1).sum(1)
    if affine.scale is None:
        return _with(layer, None, _bias(layer) + sums)
    return _with(layer, products, None)

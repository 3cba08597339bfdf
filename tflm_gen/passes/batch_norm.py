"""Folds per-channel scales and shifts, such as batch norm, into the float layers next to them.

Whether a fold happens depends on the architecture, so that retraining does not change the graph.
That is why no scale moves through a max pool, which would be right only while it is positive. The
one exception is a shift that cancels a large offset. Nothing here touches int8, where each operator
rounds.
"""

from typing import Any

import numpy as np

from tflm_gen.ir.definition import ACTIVATION_RANGES, Trait
from tflm_gen.ir.graph import Array, Operator, Tensor, constant
from tflm_gen.ir.operators.reductions import reduces_channels
from tflm_gen.ir.rewriter import Replacement, Rewriter, rule
from tflm_gen.passes.affine import Affine, channel_affine
from tflm_gen.passes.cancellation import is_large_shift, precedes_large_shift

_NOTE = "Folded batch normalization, biases and activations into the layers next to them."

_ARITHMETIC = ("ADD", "SUB", "MUL")
_LONGEST_PATH = 4


@rule(*_ARITHMETIC, note=_NOTE)
def fold_backward(b: Rewriter, op: Operator) -> Replacement:
    """Folds a scale or shift into the layer before it."""
    if not (affine := channel_affine(op)) or precedes_large_shift(b.uses, op):
        return None
    ending: dict[str, Any] = {"fused_activation_function": op.activation}
    if (layer := _open_layer(b, affine.source)) and _may_change(b, layer, affine, "int8"):
        return b.clone(layer, **followed_by(layer, affine), **ending)
    # An LSTM adds its bias to the sum of two dense layers.
    total = b.uses.private_producer(affine.source, "ADD")
    if not total or total.activation != "NONE" or affine.shift is None:
        return None
    if not (layer := _open_layer(b, total.source)) or layer.output.shape != op.output.shape:
        return None
    return b.clone(total, b.clone(layer, **followed_by(layer, affine)), **ending)


@rule(*ACTIVATION_RANGES.keys() - {"NONE"}, note=_NOTE)
def fuse_activation(b: Rewriter, op: Operator) -> Replacement:
    layer = b.uses.private_producer(op.source, Trait.LINEAR, *_ARITHMETIC)
    if not layer or op.output.dtype != "float32" or layer.activation != "NONE":
        return None
    return b.clone(layer, fused_activation_function=op.kind)


@rule(Trait.LINEAR, note=_NOTE)
def fold_forward(b: Rewriter, op: Operator) -> Replacement:
    """Folds a scale or shift into the next layer, through pools and reshapes."""
    if not _has_float_weights(op):
        return None
    path = _path_to(b, op)
    first = b.uses.private_producer(path[0].source, *_ARITHMETIC)
    if not first or first.activation != "NONE" or not (affine := channel_affine(first)):
        return None
    if not _may_change(b, op, affine) or not _commutes(b, affine, path):
        return None
    if is_large_shift(b.uses, first):
        return None
    source = affine.source
    for step in path[:-1]:
        source = b.clone(step, source)
    return b.clone(op, source, **_preceded_by(op, affine))


def _has_float_weights(layer: Operator) -> bool:
    return all(t.dtype == "float32" and t.data is not None for t in layer.inputs[1:] if t)


def _open_layer(b: Rewriter, tensor: Tensor) -> Operator | None:
    """The layer that writes a tensor, if it has no activation and no other reader."""
    layer = b.uses.private_producer(tensor, Trait.LINEAR)
    return layer if layer and layer.activation == "NONE" and _has_float_weights(layer) else None


def _may_change(b: Rewriter, layer: Operator, affine: Affine, *narrow: str) -> bool:
    """Whether the weights would take no more flash: they are this layer's alone, and are wide or of
    one of the `narrow` types."""
    is_free = b.uses.has_one_use(layer.weights) and layer.weights.stored_as in (None, *narrow)
    return affine.scale is None or is_free


def _path_to(b: Rewriter, layer: Operator) -> list[Operator]:
    """The layer, after the reshapes, means and maxima that lead to it and keep channels apart."""
    path = [layer]
    while len(path) <= _LONGEST_PATH:
        step = b.uses.private_producer(path[0].source, "RESHAPE", Trait.AVERAGES, Trait.SELECTS_MAX)
        if not step or step.activation != "NONE" or step.has(Trait.ELEMENTWISE):
            break
        if step.has(Trait.REDUCTION) and reduces_channels(step):
            break
        path.insert(0, step)
    return path


def _depth(op: Operator) -> int:
    return op.weights.shape[1] if op.kind == "FULLY_CONNECTED" else op.input().shape[-1]


def _commutes(b: Rewriter, affine: Affine, path: list[Operator]) -> bool:
    if any(_depth(step) % affine.source.shape[-1] for step in path if step.kind != "RESHAPE"):
        return False
    if affine.scale is not None:
        return not any(step.has(Trait.SELECTS_MAX) for step in path)
    # Padding must stay zero. And a shift that comes first, as in (x - mean) / deviation, may
    # cancel a large offset exactly, which the sum of products would do only roughly.
    layer = path[-1]
    is_padded = layer.options.get("padding") == "SAME" and layer.weights.shape[1:3] != (1, 1)
    return not is_padded and b.uses.producer(affine.source, "MUL") is not None


def _bias(layer: Operator) -> Array:
    if not layer.bias:
        return np.zeros(layer.output.shape[-1])
    return layer.constant("bias").astype(np.float64).ravel()


def _operands(layer: Operator, **values: Array) -> dict[str, Any]:
    made = {name: constant(layer.name, new.astype(np.float32)) for name, new in values.items()}
    if "weights" in made:
        made["weights"].stored_as = layer.weights.stored_as
    return made


def followed_by(layer: Operator, affine: Affine) -> dict[str, Any]:
    """The changed operands of a layer that applies `affine` to its output."""
    changed, bias = {}, _bias(layer)
    if affine.scale is not None:
        weights, is_last = layer.constant("weights"), layer.kind == "DEPTHWISE_CONV_2D"
        changed["weights"] = weights * affine.scale if is_last else (weights.T * affine.scale).T
        bias = bias * affine.scale
    if layer.bias or affine.shift is not None:
        changed["bias"] = bias + (0 if affine.shift is None else affine.shift)
    return _operands(layer, **changed)


def _preceded_by(layer: Operator, affine: Affine) -> dict[str, Any]:
    """The changed operands of a layer that applies a scale, or a shift, to its input."""
    weights, depth = layer.constant("weights"), _depth(layer)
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
        return _operands(layer, bias=_bias(layer) + sums)
    return _operands(layer, weights=products)

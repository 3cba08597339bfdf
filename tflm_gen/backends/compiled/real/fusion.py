"""Reorders and merges float operators, where the compiled kernels then do less work."""

from dataclasses import replace

import numpy as np

from tflm_gen.ir.definition import Trait
from tflm_gen.ir.graph import Operator
from tflm_gen.ir.rewriter import Replacement, Rewriter, Rule, rule
from tflm_gen.ir.window import Window
from tflm_gen.passes.affine import Affine, channel_affine
from tflm_gen.passes.batch_norm import followed_by
from tflm_gen.passes.cancellation import precedes_large_shift


@rule(Trait.CONVOLUTION)
def fold_padding(b: Rewriter, op: Operator) -> Replacement:
    """Has a convolution add the zeros of a PAD before it, as it does its own."""
    pad = b.uses.origin(op.source, lambda each: each.has(Trait.RESHAPE))
    if not pad or pad.kind != "PAD" or op.output.dtype != "float32" or Window.of(op).is_padded:
        return None
    padded = zip(pad.output.shape, pad.constant("paddings").tolist(), strict=True)
    sides = [(extent, margins) for extent, margins in padded if extent > 1]
    if [extent for extent, _ in sides] != [extent for extent in op.source.shape if extent > 1]:
        return None
    margins = np.zeros((4, 2), int)
    margins[np.greater(op.source.shape, 1)] = [each for _, each in sides]
    if margins[[0, 3]].any() or not margins.any():
        return None
    x = b.reshape(pad.source, (op.source.shape - margins.sum(axis=1)).tolist())
    rows, columns = map(tuple, margins[1:3].tolist())
    return b.clone(replace(op, margins={"h": rows, "w": columns}), x)


@rule("MAX_POOL_2D")
def pool_first(b: Rewriter, op: Operator) -> Replacement:
    """Moves a max pool before a monotonic activation or a shift, where it can join the
    convolution."""
    rising = b.uses.private_producer(op.source, Trait.MONOTONIC, "ADD")
    if not rising or rising.options.get("alpha", 0) < 0 or op.output.dtype != "float32":
        return None
    if rising.kind == "ADD" and not (
        (shift := channel_affine(rising)) and shift.source is rising.source
    ):
        return None
    return b.clone(rising, b.clone(op, rising.source))


@rule("MUL", "ADD")
def fold_batch_norm_after_relu(b: Rewriter, op: Operator) -> Replacement:
    if op.kind == "MUL" and (add := b.uses.sole_consumer(op.output, "ADD")) and channel_affine(add):
        return None  # The two are folded together, when the sweep reaches the ADD.
    return _fold_after_relu(b, op)


@rule("MUL")
def fold_scale_after_relu(b: Rewriter, op: Operator) -> Replacement:
    """Leaves any shift alone. In fixed point a clamp at zero is exact, but one at the shift would
    be rounded, and alike in every pixel."""
    return _fold_after_relu(b, op)


def _fold_after_relu(b: Rewriter, op: Operator) -> Replacement:
    """Folds the batch norm that follows a ReLU, and ends with `op`, into the layer before.

    scale * relu(y) + shift is scale * y + shift, clamped at shift: from below or from above, by
    the sign of the scale.
    """
    if not (last := channel_affine(op)):
        return None
    product = op if op.kind == "MUL" else b.uses.private_producer(last.source, "MUL")
    first = product and channel_affine(product)
    layer = first and b.uses.private_producer(first.source, Trait.LINEAR)
    if not (first and layer and layer.activation == "RELU" and layer.has_constant_parameters):
        return None
    if layer.weights.stored_as == "float16" or (product and precedes_large_shift(b.uses, product)):
        return None
    scale, shift = (
        np.resize(0.0 if values is None else values, op.output.shape[-1])
        for values in (first.scale, last.shift)
    )
    operands = followed_by(layer, Affine(first.source, scale, shift))
    result = b.clone(layer, **operands, fused_activation_function="NONE")
    limits = np.where(scale < 0, -np.inf, shift), np.where(scale < 0, shift, np.inf)
    b.operators[-1].clamp = np.array(limits, np.float32)
    return result


@rule("SPLIT")
def split_first(b: Rewriter, op: Operator) -> Replacement:
    """Splits the two vectors that an LSTM adds, so that their sums can share the gates' loop."""
    whole, add = op.source, b.uses.private_producer(op.source, "ADD")
    if not add or whole.dtype != "float32" or whole.size != whole.shape[-1]:
        return None
    if not all(t and t.data is None and t.shape == whole.shape for t in add.inputs):
        return None
    count, axis = len(op.outputs), op.input("axis")
    parts = [b.add_many(count, "SPLIT", axis, term, **op.options) for term in add.inputs]
    return [b.add("ADD", *pair) for pair in zip(*parts, strict=True)]


def rules(has_fpu: bool, reorders: bool) -> tuple[Rule, ...]:
    """With an FPU and without `reorders`, only those that leave every rounding as it is."""
    folds = [fold_batch_norm_after_relu] * reorders if has_fpu else [fold_scale_after_relu]
    return *folds, pool_first, split_first

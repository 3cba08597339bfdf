"""Finds the shifts that cancel a large offset, such as the mean of a channel that hardly varies.

What is left after such a shift is tiny beside the offset, and the next weights magnify it. Folding
the shift into those weights, or running it in fixed point, would magnify the offset's rounding
error as much. So it runs as the model has it, in float32.
"""

from functools import cache
from typing import cast

import numpy as np

from tflm_gen.ir.definition import Trait
from tflm_gen.ir.graph import Array, Operator, Tensor
from tflm_gen.ir.operators.matrices import LSTM
from tflm_gen.ir.operators.reductions import reduces_channels
from tflm_gen.ir.usedef import UseDef
from tflm_gen.passes.affine import channel_affine

_LAYERS = (Trait.LINEAR, Trait.MATMUL, "WHILE", LSTM)
_LARGEST_OFFSET = 32
"""Of a shift, times the weights that follow. Its rounding error is then 2e-6 of a unit signal."""
_USUAL_GAIN = 8
"""That error leaves room for so much more gain after a layer. Only what passes it is counted."""
_LONGEST_PATH = 6
FEW_VALUES = 8
"""A layer norm of fewer may find them nearly equal, and then magnifies them."""
_LAYER_NORM_GAIN = 32
"""The most, with Keras's epsilon."""


def is_cancelling(uses: UseDef, op: Operator) -> bool:
    """Whether it is a large shift of the model's input.

    The result of a layer does not count: its own rounding is magnified whatever the shift does.
    """
    affine = channel_affine(op) if op.kind in ("ADD", "SUB") else None
    return bool(affine and not _follows_a_layer(uses, affine.source) and is_large_shift(uses, op))


def is_large_shift(uses: UseDef, op: Operator) -> bool:
    """Whether it adds a constant that the layers after it make large."""
    affine = channel_affine(op)
    if not affine or affine.shift is None:
        return False
    offsets = np.abs(affine.shift) * channel_gains(uses, op.output, len(affine.shift))
    return bool(offsets.max() > _LARGEST_OFFSET)


def precedes_large_shift(uses: UseDef, op: Operator) -> bool:
    """Whether it is a product that such a shift cancels. Folded into weights, it would round them,
    and the shift would leave that error behind."""
    shift = uses.sole_consumer(op.output, "ADD", "SUB") if op.kind == "MUL" else None
    return shift is not None and is_large_shift(uses, shift)


def _follows_a_layer(uses: UseDef, tensor: Tensor) -> bool:
    """Whether a matrix product or a loop lies shortly before this tensor, on every path."""
    tensors = {tensor}
    for _ in range(_LONGEST_PATH):
        producers = {uses.producer(each) for each in tensors}
        if None in producers:
            return False
        others = (op for op in producers if op and not op.matches(*_LAYERS))
        tensors = {x for op in others for x in op.computed_inputs}
    return not tensors


def channel_gains(uses: UseDef, start: Tensor, count: int) -> Array:
    """The most that each channel is multiplied by, up to and including the next linear layer,
    and by any unusual gain shortly after that."""

    @cache
    def after(tensor: Tensor, channels: int, steps: int) -> Array:
        found = [through(tensor, op, channels, steps) for op in uses.consumers(tensor)]
        return np.asarray(np.max(found or [np.ones(channels)], axis=0))

    @cache
    def through(tensor: Tensor, op: Operator, channels: int, steps: int) -> Array:
        if steps and op.kind == "MUL" and (affine := channel_affine(op)):
            own = _by_channel(cast(Array, affine.scale), channels)
            return np.asarray(own * after(op.output, channels, steps - 1))
        if steps and op.kind in ("ADD", "SUB") and channel_affine(op):
            return after(op.output, channels, steps - 1)
        if steps and op.kind == "WHILE":
            pairs = zip(op.inputs, op.subgraphs["body"].inputs, strict=True)
            found = (after(inner, channels, steps - 1) for x, inner in pairs if x is tensor)
            return np.asarray(np.max([*found], axis=0))
        if op.has(Trait.LINEAR) and op.has_constant_parameters:
            weights = op.constant("weights")
            is_plain = op.kind != "DEPTHWISE_CONV_2D" or weights.shape[-1] == op.source.shape[-1]
            later = after(op.output, op.output.shape[-1], steps - 1).max() if steps else 1
            own = _by_channel(weights if is_plain else weights.reshape(-1, 1), channels)
            return np.asarray(own * max(later / _USUAL_GAIN, 1))
        if _centres_few_values(uses, op):
            return np.full(channels, _LAYER_NORM_GAIN)
        if steps and op.has(Trait.MOVES_DATA | Trait.POOL | Trait.REDUCTION):
            is_kept = op.matches(Trait.RESHAPE | Trait.POOL, "GATHER", "PAD")
            kept = (
                channels if is_kept or (op.has(Trait.REDUCTION) and not reduces_channels(op)) else 1
            )
            return np.resize(np.max([after(x, kept, steps - 1) for x in op.outputs], 0), channels)
        return np.ones(channels)

    return after(start, count, _LONGEST_PATH)


def _centres_few_values(uses: UseDef, op: Operator) -> bool:
    """Whether it is the mean with which a layer norm of few values starts."""
    if op.kind != "MEAN" or op.source.size >= FEW_VALUES * op.output.size:
        return False
    return any(op.source in reader.inputs for reader in uses.consumers(op.output))


def _by_channel(factors: Array, channels: int) -> Array:
    """The largest factor of each channel, if the last axis runs through them, or else of all."""
    period = channels if factors.shape[-1] % channels == 0 else 1
    return np.resize(np.abs(factors).reshape(-1, period).max(axis=0), channels)

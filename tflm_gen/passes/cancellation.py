"""Finds the shifts that cancel a large offset, such as the mean of a channel that hardly varies.

What is left after such a shift is tiny beside the offset, and the next weights magnify it. Folding
the shift into those weights, or running it in fixed point, would magnify the offset's rounding
error as much. So it runs as the model has it, in float32.
"""

from typing import cast

import numpy as np

from tflm_gen.ir.definition import Trait
from tflm_gen.ir.graph import Array, Operator, Tensor
from tflm_gen.ir.usedef import UseDef
from tflm_gen.passes.affine import channel_affine

LARGEST_OFFSET = 32
"""Of a shift, times the weights that follow. Its rounding error is then 2e-6 of a unit signal."""
_LONGEST_PATH = 6


def is_cancelling(uses: UseDef, op: Operator) -> bool:
    """Whether it adds a constant that is large once the layers after it have scaled it."""
    affine = channel_affine(op) if op.kind in ("ADD", "SUB") else None
    if not affine or affine.shift is None:
        return False
    offsets = np.abs(affine.shift) * _gains(uses, op.output, len(affine.shift), _LONGEST_PATH)
    return bool(offsets.max() > LARGEST_OFFSET)


def _gains(uses: UseDef, tensor: Tensor, channels: int, steps: int) -> Array:
    """The most that each channel is multiplied by, up to and including the next linear layer."""
    found = [np.zeros(channels)]
    for op in uses.consumers(tensor):
        if steps and op.kind == "MUL" and (affine := channel_affine(op)):
            own = _by_channel(cast(Array, affine.scale), channels)
            found.append(own * _gains(uses, op.output, channels, steps - 1))
        elif op.has(Trait.LINEAR) and op.has_constant_parameters:
            weights = op.constant("weights")
            is_plain = op.kind != "DEPTHWISE_CONV_2D" or weights.shape[-1] == op.source.shape[-1]
            found.append(_by_channel(weights if is_plain else weights.reshape(-1, 1), channels))
        elif steps and op.has(Trait.MOVES_DATA | Trait.POOL | Trait.REDUCTION):
            kept = channels if op.has(Trait.RESHAPE | Trait.POOL) else 1
            found += [np.resize(_gains(uses, x, kept, steps - 1), channels) for x in op.outputs]
        else:
            found.append(np.ones(channels))
    return np.asarray(np.max(found, axis=0))


def _by_channel(factors: Array, channels: int) -> Array:
    """The largest factor of each channel, if the last axis runs through them, or else of all."""
    period = channels if factors.shape[-1] % channels == 0 else 1
    return np.resize(np.abs(factors).reshape(-1, period).max(axis=0), channels)

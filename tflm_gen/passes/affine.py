"""Recognizes a scale or a shift of each channel by a constant."""

from dataclasses import dataclass

import numpy as np

from tflm_gen.ir.graph import Array, Operator, Tensor


@dataclass(frozen=True)
class Affine:
    """source * scale + shift, with one number in all or one for each channel."""

    source: Tensor
    scale: Array | None = None
    shift: Array | None = None


def channel_affine(op: Operator) -> Affine | None:
    """What a float ADD, SUB or MUL does, if it scales or shifts each channel by a constant."""
    source, other = op.input(0), op.input(1)
    if source.data is not None and op.kind != "SUB":
        source, other = other, source
    if other.data is None or source.dtype != "float32" or source.shape != op.output.shape:
        return None
    if not source.shape or (other.size > 1 and other.shape[-1] != other.size):
        return None
    values = other.data.astype(np.float64).ravel()
    if op.kind == "MUL":
        return Affine(source, scale=values)
    return Affine(source, shift=values if op.kind == "ADD" else -values)

"""Reads the statistics of a model's training data from the normalization that it opens with."""

import numpy as np

from tflm_gen.ir.definition import Trait
from tflm_gen.ir.graph import Array, Graph
from tflm_gen.ir.usedef import UseDef
from tflm_gen.passes.affine import channel_affine


def input_statistics(graph: Graph) -> tuple[Array, Array] | None:
    """The mean and deviation of each channel, if the graph scales or shifts its input."""
    uses, tensor = UseDef(graph), graph.input
    scale, shift = np.ones(1), np.zeros(1)
    while op := uses.sole_consumer(tensor, Trait.RESHAPE, "ADD", "SUB", "MUL"):
        if not op.has(Trait.RESHAPE):
            if not (affine := channel_affine(op)):
                break
            factor = np.ones(1) if affine.scale is None else affine.scale
            offset = np.zeros(1) if affine.shift is None else affine.shift
            if len({1, len(scale), len(factor), len(offset)}) > 2:
                break  # A reshape has made other channels.
            scale, shift = np.broadcast_arrays(scale * factor, shift * factor + offset)
        tensor = op.output
    if len(scale) == 1 and scale == 1 and shift == 0:
        return None
    # A channel that is masked out may be anything.
    scale = np.where(np.abs(scale) > 1e-12, scale, 1)
    mean = -shift / scale
    return (mean, np.abs(1 / scale)) if np.abs(mean).max() < 1e30 else None

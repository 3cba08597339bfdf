"""Between real numbers and what a tensor stores."""

import numpy as np
from numpy.typing import ArrayLike

from tflm_gen.ir.definition import Trait
from tflm_gen.ir.graph import Array, Graph, Tensor


def quantize(tensor: Tensor, real: ArrayLike) -> Array:
    """Quantizes as TFLite does: divides in float32, rounds halves away from zero, and saturates."""
    if tensor.dtype.startswith("float") or tensor.dtype == "bool":
        return np.asarray(real, tensor.dtype)
    scale, zero_point = tensor.affine()
    limits = np.iinfo(tensor.dtype)
    with np.errstate(over="ignore"):
        steps = np.asarray(np.asarray(real, np.float32) / scale, np.float64)
    rounded = np.trunc(steps + np.copysign(0.5, steps)) + zero_point
    return np.asarray(np.clip(rounded, limits.min, limits.max), tensor.dtype)


def dequantize(tensor: Tensor, stored: ArrayLike) -> Array:
    """The real values, in float32 unless the tensor holds floats already."""
    if tensor.dtype.startswith("float"):
        return np.asarray(stored)
    scale, zero_point = tensor.affine()
    return np.asarray((np.asarray(stored, np.float64) - zero_point) * scale, np.float32)


def highest_value(tensor: Tensor) -> float:
    """The largest real number that it can hold."""
    return float(dequantize(tensor, quantize(tensor, np.inf)).max())


def rounded_input(graph: Graph) -> Tensor:
    """The tensor in which the input is rounded: an int8 model may take floats."""
    tensor = graph.input
    for op in graph.operators:
        moves = op.kind == "QUANTIZE" or op.has(Trait.MOVES_DATA)
        if tensor.dtype == "float32" and moves and tensor in op.inputs:
            tensor = op.output
    return tensor

"""Pieces for spelling a quantized kernel out in plain integer operators that LiteRT runs."""

from dataclasses import replace
from typing import Any

import numpy as np

from tflm_gen.ir.builder import Builder
from tflm_gen.ir.graph import Quantization, Tensor


def scale_of(tensor: Tensor) -> Any:
    return tensor.affine()[0][()]


def with_scale(tensor: Tensor, scale: Any) -> Tensor:
    return replace(tensor, quantization=Quantization((float(scale),), (int(tensor.affine()[1]),)))


def shape_of(b: Builder, x: Tensor) -> Tensor:
    return b.add("SHAPE", x, out_type="INT32")


def rescaled(b: Builder, x: Tensor, scale: Any) -> Tensor:
    """The same stored values, under another scale."""
    return b.add("RESHAPE", x, shape_of(b, x), like=with_scale(x, scale))


def looked_up(b: Builder, x: Tensor, table: Tensor) -> Tensor:
    """Looks each value of `x` up in a table that covers its type, from the lowest value up."""
    return b.add("GATHER", table, b.add("SUB", b.cast(x, "int32"), np.iinfo(x.dtype).min))


def requantized(b: Builder, sums: Tensor, scale: Any, like: Tensor) -> Tensor:
    """Requantizes int32 accumulators of this scale to `like`, rounding twice."""
    sums.quantization = Quantization((float(scale),), (0,))
    return b.add("QUANTIZE", sums, like=like)

"""Spells a quantized kernel out in plain operators, whose shapes LiteRT works out by itself."""

from dataclasses import replace
from typing import Any

import numpy as np

from tflm_gen.ir.graph import Operator, Quantization, Tensor, integers
from tflm_gen.ir.operators.definition import activation
from tflm_gen.ir.schema import options


class Form:
    def __init__(self) -> None:
        self.operators: list[Operator] = []

    def add(self, kind: str, *inputs: Any, like: Tensor | None = None, **given: Any) -> Tensor:
        """An input that is no tensor is an int32 constant. The output is int32 unless `like`."""
        tensors = [x if isinstance(x, Tensor) else integers(kind, x) for x in inputs]
        result = replace(like or Tensor(kind, "int32", ()), data=None, is_variable=False)
        self.operators.append(Operator(kind, [*tensors], [result], options(kind, **given)))
        return result

    def shape(self, tensor: Tensor) -> Tensor:
        return self.add("SHAPE", tensor, out_type="INT32")

    def rescaled(self, tensor: Tensor, scale: Any) -> Tensor:
        """The same stored values, under another scale."""
        return self.add("RESHAPE", tensor, self.shape(tensor), like=with_scale(tensor, scale))

    def look_up(self, tensor: Tensor, table: Tensor) -> Tensor:
        """The table has an entry for each value of the tensor's type, from the lowest up."""
        index = self.add("SUB", self.add("CAST", tensor), np.iinfo(tensor.dtype).min)
        return self.add("GATHER", table, index, like=table)

    def requantized(self, sums: Tensor, scale: Any, like: Tensor) -> Tensor:
        """int32 sums of some scale, rounded twice into the type and scale of `like`."""
        sums.quantization = Quantization((float(scale),), (0,))
        return self.add("QUANTIZE", sums, like=like)

    def finish(self, op: Operator, value: Tensor) -> None:
        """Give a value the scale of the operator's output, and then its activation."""
        value = self.rescaled(value, scale_of(op.output))
        if activation(op) != "NONE":
            self.add(activation(op), value, like=value)


def scale_of(tensor: Tensor) -> Any:
    return tensor.affine()[0][()]


def with_scale(tensor: Tensor, scale: Any) -> Tensor:
    return replace(tensor, quantization=Quantization((float(scale),), (int(tensor.affine()[1]),)))

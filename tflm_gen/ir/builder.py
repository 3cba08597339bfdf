"""Creates operators, inferring the types and shapes of their outputs."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tflm_gen.ir.definition import Trait
from tflm_gen.ir.evaluate import output_shapes
from tflm_gen.ir.graph import Graph, Operator, Tensor, constant
from tflm_gen.ir.schema import options

Input = Tensor | ArrayLike | None
"""Numbers become a constant of int32 or float32. None leaves an optional input out."""


class Builder:
    """Collects the operators that compute one layer, in order.

    A new tensor has the name of `result`, and the type and scale of `like`. Without `like`, an
    operator that moves data keeps its input's, and any other takes `result`'s if the types agree.
    """

    def __init__(self, result: Tensor, infers_shapes: bool = True) -> None:
        self.result = result
        self.infers_shapes = infers_shapes
        """False for a graph whose stored shapes may be stale."""
        self.operators: list[Operator] = []

    def add(self, kind: str, *inputs: Input, like: Tensor | None = None, **given: Any) -> Tensor:
        """Add an operator with one output. The other keywords are its options."""
        return self.add_many(1, kind, *inputs, like=like, **given)[0]

    def add_many(
        self, count: int, kind: str, *inputs: Input, like: Tensor | None = None, **given: Any
    ) -> list[Tensor]:
        op = Operator(kind, list(map(_tensor, inputs)), [], options(kind, **given))
        return self._append(op, [like] * count)

    def clone(self, op: Operator, *inputs: Input, like: Tensor | None = None, **new: Any) -> Tensor:
        """Add a copy of an operator, with these first inputs, and other operands or options."""
        likes = [like] if like else op.outputs
        operands: list[Input] = [*inputs, *op.inputs[len(inputs) :]]
        for name, index in op.definition.positions.items():
            if name in new:
                operands += [None] * (index + 1 - len(operands))
                operands[index] = new.pop(name)
        copy = replace(op, inputs=list(map(_tensor, operands)), options=op.options | new)
        return self._append(copy, likes)[0]

    def reshape(self, x: Tensor, shape: Sequence[int]) -> Tensor:
        """Add a RESHAPE, unless `x` has that shape already."""
        has_shape = self.infers_shapes and x.shape == tuple(shape)
        return x if has_shape else self.add("RESHAPE", x, shape)

    def cast(self, x: Tensor, dtype: str) -> Tensor:
        return self.add("CAST", x, like=Tensor(x.name, dtype, ()))

    def activate(self, activation: str, x: Tensor) -> Tensor:
        return x if activation == "NONE" else self.add(activation, x, like=x)

    def loop(
        self, steps: Input, starts: Sequence[Tensor], step: Callable[..., Sequence[Tensor]]
    ) -> list[Tensor]:
        """Add a counted WHILE, and give the last values of those that it carries.

        `step` takes a builder, the counter and the carried values, and gives their next values.
        """
        bound = [steps] if isinstance(steps, Tensor) else []
        inputs = [constant("step", np.array(0, np.int32)), *starts, *bound]
        test, body = (Builder(self.result, self.infers_shapes) for _ in range(2))
        seen, carried = ([self._like(tensor) for tensor in inputs] for _ in range(2))
        going = test.add("LESS", seen[0], seen[-1] if bound else steps)
        counter, *values = carried[: 1 + len(starts)]
        results = [*step(body, counter, *values), *carried[1 + len(starts) :]]
        graphs = {
            "cond": Graph(seen, [going], test.operators),
            "body": Graph(carried, [body.add("ADD", counter, 1), *results], body.operators),
        }
        outputs = self._append(Operator("WHILE", [*inputs], [], {}, graphs), inputs)
        return outputs[1 : 1 + len(starts)]

    def define(self, tensor: Tensor, existing: Tensor) -> bool:
        """Redirects the new operator that writes `tensor` to `existing`. False if none does."""
        if not any(tensor in op.outputs for op in self.operators):
            return False
        for op in self.operators:
            op.inputs = [existing if each is tensor else each for each in op.inputs]
            op.outputs = [existing if each is tensor else each for each in op.outputs]
        return True

    def _append(self, op: Operator, likes: Sequence[Tensor | None]) -> list[Tensor]:
        op.outputs = [self._like(like or self._default_type(op)) for like in likes]
        if self.infers_shapes:
            for output, shape in zip(op.outputs, output_shapes(op), strict=True):
                output.shape = shape
        self.operators.append(op)
        return op.outputs

    def _like(self, tensor: Tensor) -> Tensor:
        return Tensor(self.result.name, tensor.dtype, tensor.shape, tensor.quantization)

    def _default_type(self, op: Operator) -> Tensor:
        wanted = op.definition.outputs[0].type
        if wanted in ("bool", "index"):
            return Tensor("", "bool" if wanted == "bool" else "int32", ())
        source = next(t for operand, t in op.typed_inputs() if operand.type == wanted)
        is_like_result = source.dtype == self.result.dtype and not op.has(Trait.MOVES_DATA)
        return replace(self.result if is_like_result else source, shape=())


def _tensor(given: Input) -> Tensor | None:
    if given is None or isinstance(given, Tensor):
        return given
    values = np.asarray(given)
    is_real = values.dtype.kind == "f" and values.size > 0
    return constant("constant", values.astype(np.float32 if is_real else np.int32))

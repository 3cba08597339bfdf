"""Lowers matrix products. The two of an attention layer, and its softmax, run a head at a time."""

import math
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace

from tflm_gen.backends.compiled import movement
from tflm_gen.backends.compiled.copying import Level
from tflm_gen.backends.compiled.lowering import Lowering
from tflm_gen.backends.compiled.products import Product, batch_levels, product_after, product_of
from tflm_gen.backends.compiled.program import Call, Place
from tflm_gen.backends.compiled.program_builder import ProgramBuilder, Value
from tflm_gen.backends.compiled.real.counters import counters, moving
from tflm_gen.ir.definition import Trait
from tflm_gen.ir.graph import Graph, Operator, Tensor
from tflm_gen.ir.usedef import UseDef

_ON_SCORES = ("ADD", "SUB", "MUL", "DIV", "SELECT_V2", "SOFTMAX")
"""The operators allowed between the two products: scaling, masking and the softmax."""
_LOOP_NAMES = ("batch", "head")


@dataclass(frozen=True)
class Multiplier:
    """Lowers BATCH_MATMUL for one element type, with the kernel that `call` invokes."""

    role: str
    factor: Callable[[ProgramBuilder, Operator, Tensor], Value]
    """Reads a tensor in the encoding that the kernel needs."""
    call: Callable[[ProgramBuilder, Product, Value, Value, Place], Call]

    def lower(self, builder: ProgramBuilder, op: Operator) -> None:
        product = product_of(builder.uses, op)
        if attention := _attention_from(builder.uses, product):
            # Deferred until the second product, when its other factor has been computed.
            builder.absorb(*product.operators, *attention.between)
        elif attention := _attention_to(builder.uses, product):
            self._lower_by_head(builder, attention)
        else:
            self._lower_whole(builder, product)

    def _lower_whole(self, builder: ProgramBuilder, product: Product) -> None:
        op, stacks = product.op, (product.left, product.right, product.output)
        values = [self.factor(builder, op, stack.tensor) for stack in stacks[:2]]
        values.append(Value(builder.write(product.output.tensor)))
        levels = batch_levels(*stacks)
        assert levels is not None
        loops = counters(levels)
        left, right, target = (
            replace(value, place=moving(value.place, loops, levels, n))
            for n, value in enumerate(values)
        )
        call = self.call(builder, product, left, right, target.place)
        builder.step(self.role, product.operators, replace(call, inside=loops))

    def _lower_by_head(self, builder: ProgramBuilder, attention: "_Attention") -> None:
        first, second, levels = attention.first, attention.second, attention.levels
        factors = (first.op, first.left), (first.op, first.right), (second.op, second.right)
        values = [self.factor(builder, op, stack.tensor) for op, stack in factors]
        values.append(Value(builder.write(second.output.tensor)))
        builder.absorb(*second.operators)
        head = _one_head(builder, attention.between, first.output.tensor)
        with ExitStack() as nest:
            named = zip(_LOOP_NAMES[-len(levels) :], levels, strict=True)
            loops = tuple(nest.enter_context(builder.loop(name, level[0])) for name, level in named)
            left, right, weighed, target = (
                replace(value, place=moving(value.place, loops, levels, n))
                for n, value in enumerate(values)
            )
            call = self.call(builder, first, left, right, builder.write(head.input))
            builder.step(self.role, [_of_one_head(first.op)], call)
            builder.lower_apart(head)
            shares = self.factor(builder, second.op, head.output)
            call = self.call(builder, second, shares, weighed, target.place)
            builder.step(self.role, [_of_one_head(second.op)], call)


@dataclass(frozen=True)
class _Attention:
    """An attention layer: queries times keys, the operators on the scores, times values."""

    first: Product
    between: list[Operator]
    second: Product
    levels: list[Level]
    """The loops over the heads, with the strides of the three factors and of the result."""


def _scores_of(op: Operator) -> Tensor | None:
    """The operand that holds attention scores, if the operator treats all heads alike."""
    operands = [tensor for tensor in op.inputs if tensor and not _is_shared_by_heads(tensor)]
    if not op.matches(*_ON_SCORES) or len(operands) != 1:
        return None
    return operands[0] if operands[0].shape == op.output.shape else None


def _is_shared_by_heads(tensor: Tensor) -> bool:
    heads = math.prod(tensor.shape[:-2])
    rows = None if tensor.data is None else tensor.data.reshape(heads, -1)
    return heads == 1 or (rows is not None and bool((rows == rows[0]).all()))


def _attention_from(uses: UseDef, first: Product) -> _Attention | None:
    """The attention layer that starts with this product, if running it by head saves RAM."""
    if _attention_to(uses, first):
        return None
    scores, between = first.output.tensor, []
    while (op := uses.sole_consumer(scores)) and _scores_of(op) is scores:
        between.append(op)
        scores = op.output
    second = product_after(uses, scores)
    if not (second and second.left.tensor is scores and uses.has_one_use(scores)):
        return None
    heads, size = first.output.starts.size, math.prod(scores.shape[-2:])
    in_order = list(range(0, scores.size, size))
    if not any(op.kind == "SOFTMAX" for op in between) or any(
        stack.starts.ravel().tolist() != in_order for stack in (first.output, second.left)
    ):
        return None
    levels = batch_levels(first.left, first.right, second.right, second.output)
    # The loop keeps all three factors and the result at once.
    is_smaller = (heads - 1) * size > second.right.tensor.size + second.output.tensor.size
    if not (is_smaller and levels and len(levels) <= len(_LOOP_NAMES)):
        return None
    return _Attention(first, between, second, levels)


def _attention_to(uses: UseDef, second: Product) -> _Attention | None:
    """The attention layer that ends with this product, if running it by head saves RAM."""
    scores = second.left.tensor
    while (op := uses.producer(scores)) and (earlier := _scores_of(op)):
        scores = earlier
    first = uses.origin(scores, lambda op: op.matches("TRANSPOSE", Trait.RESHAPE))
    if not first or first.kind != "BATCH_MATMUL":
        return None
    attention = _attention_from(uses, product_of(uses, first))
    return attention if attention and attention.second.op is second.op else None


def _first_head(tensor: Tensor) -> Tensor:
    shape = (1,) * (len(tensor.shape) - 2) + tensor.shape[-2:]
    if tensor.data is not None:
        return tensor.holding(tensor.data.ravel()[: math.prod(shape)].reshape(shape))
    return tensor if shape == tensor.shape else replace(tensor, shape=shape)


def _of_one_head(op: Operator) -> Operator:
    inputs = [tensor and _first_head(tensor) for tensor in op.inputs]
    return replace(op, inputs=inputs, outputs=[_first_head(op.output)])


def _one_head(builder: ProgramBuilder, operators: list[Operator], scores: Tensor) -> Graph:
    """A graph of copies of `operators` for one head's scores, in the same number formats."""
    start = latest = _first_head(scores)
    copies = []
    for op in operators:
        copies.append(copy := _of_one_head(op))
        copy.inputs[op.inputs.index(_scores_of(op))], latest = latest, copy.output
        builder.precision.treat_alike(copy, op)
    return Graph([start], [latest], copies)


def _lower_transpose(builder: ProgramBuilder, op: Operator) -> None:
    """Folds a transpose into the strides of the next matrix product, or else copies."""
    product = product_after(builder.uses, op.output)
    stacks = (product.left, product.right) if product else ()
    if stack := next((stack for stack in stacks if op in stack.moves), None):
        builder.absorb(*stack.moves)
    else:
        movement.rearrange(builder, op)


LOWERINGS = (
    Lowering(
        ("TRANSPOSE",),
        (),
        "A copy, along any axes. Free next to a matrix product.",
        _lower_transpose,
    ),
)

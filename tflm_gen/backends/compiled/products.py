"""Where a matrix product finds its factors and puts its result.

The transposes and reshapes on either side of it become strides, and copy nothing.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tflm_gen.backends.compiled.copying import Level, loop_levels
from tflm_gen.backends.compiled.program import Argument, Fields
from tflm_gen.ir.definition import Trait
from tflm_gen.ir.graph import Array, Operator, Tensor
from tflm_gen.ir.operators.matrices import product_depth
from tflm_gen.ir.usedef import UseDef


@dataclass(frozen=True)
class Matrices:
    """A stack of matrices, as it lies in a tensor. Distances are in elements."""

    tensor: Tensor
    moves: list[Operator]
    """The transposes and reshapes between the tensor and the product."""
    starts: Array
    """The offset of each matrix, in the shape of the product's batch axes."""
    row_step: int
    column_step: int


@dataclass(frozen=True)
class Product:
    """output = left x the transpose of right: in both factors, a row holds one sum's terms."""

    op: Operator
    left: Matrices
    right: Matrices
    output: Matrices

    @property
    def operators(self) -> list[Operator]:
        return [*self.left.moves, *self.right.moves, self.op, *self.output.moves]

    def fields(self, tile: int) -> dict[str, Argument]:
        """The tg_matrix_t of `rows` and of `columns`, and the `depth`."""
        *_, rows, columns = self.op.output.shape
        sides = {
            "rows": (rows, self.left, self.output.row_step),
            "columns": (columns, self.right, self.output.column_step),
        }
        fields: dict[str, Argument] = {}
        for name, (count, factor, output_step) in sides.items():
            steps = {"step": factor.row_step, "depth_step": factor.column_step}
            sizes = {"count": count, "tile": min(count, tile)}
            fields[name] = Fields(sizes | steps | {"output_step": output_step})
        return fields | {"depth": product_depth(self.op)}


def product_of(uses: UseDef, op: Operator) -> Product:
    left = _factor(uses, op, op.input(0), op.options["adj_x"])
    return Product(
        op, left, _factor(uses, op, op.input(1), not op.options["adj_y"]), _result(uses, op)
    )


def product_after(uses: UseDef, tensor: Tensor) -> Product | None:
    """The product that alone reads a tensor, perhaps after transposes and reshapes."""
    moves = _moves_after(uses, tensor)
    op = uses.sole_consumer(moves[-1].output if moves else tensor, "BATCH_MATMUL")
    return product_of(uses, op) if op else None


def batch_levels(*stacks: Matrices) -> list[Level] | None:
    """The loop nest that visits the matrices of all these stacks together, or None."""
    return loop_levels(np.stack([stack.starts.ravel() for stack in stacks]))


def _is_move(op: Operator) -> bool:
    is_transpose = op.kind == "TRANSPOSE" and op.has_constant_parameters
    is_reordering = is_transpose or op.has(Trait.RESHAPE)
    return is_reordering and op.source.quantization == op.output.quantization


def _moves_after(uses: UseDef, tensor: Tensor) -> list[Operator]:
    op = uses.sole_consumer(tensor) if uses.has_one_use(tensor) else None
    return [op, *_moves_after(uses, op.output)] if op and _is_move(op) else []


def _moves_before(uses: UseDef, tensor: Tensor) -> list[Operator]:
    op = uses.private_producer(tensor)
    return [*_moves_before(uses, op.source), op] if op and _is_move(op) else []


def _origins(tensor: Tensor, moves: list[Operator]) -> Array:
    """For each element after the moves, its number in the tensor before them."""
    numbers = np.arange(tensor.size).reshape(tensor.shape)
    for op in moves:
        is_reshape = op.has(Trait.RESHAPE)
        numbers = (
            numbers.reshape(op.output.shape)
            if is_reshape
            else numbers.transpose(op.constant("order"))
        )
    return numbers


def _strided(op: Operator, tensor: Tensor, moves: list[Operator], at: Array) -> Iterator[Matrices]:
    """Yields the stack whose elements lie at offsets `at`, if constant strides describe it."""
    starts = at[..., 0, 0]
    steps = [int(np.diff(at, axis=axis).max(initial=0)) for axis in (-2, -1)]
    within = np.add.outer(steps[0] * np.arange(at.shape[-2]), steps[1] * np.arange(at.shape[-1]))
    stack = Matrices(tensor, moves, np.broadcast_to(starts, op.output.shape[:-2]), *steps)
    if (at == starts[..., None, None] + within).all() and _follows_batch(stack.starts):
        yield stack


def _follows_batch(starts: Array) -> bool:
    """Whether each axis of the batch has one stride."""
    return all(np.unique(np.diff(starts, axis=axis)).size <= 1 for axis in range(starts.ndim))


def _factor(uses: UseDef, op: Operator, tensor: Tensor, is_depth_first: bool) -> Matrices:
    """One factor of a product, with as many transposes before it folded in as strides allow.

    Those that follow another product are left for that product to fold.
    """
    moves = _moves_before(uses, tensor)
    if moves and uses.private_producer(moves[0].source, "BATCH_MATMUL"):
        moves = []

    def choices() -> Iterator[Matrices]:
        for folded in (
            *(moves[n:] for n, move in enumerate(moves) if move.kind == "TRANSPOSE"),
            [],
        ):
            source = folded[0].source if folded else tensor
            at = _origins(source, folded)
            yield from _strided(op, source, folded, at.mT if is_depth_first else at)

    return next(choices())


def _result(uses: UseDef, op: Operator) -> Matrices:
    """The product's output, with as many transposes after it folded in as strides allow."""
    moves = _moves_after(uses, op.output)

    def choices() -> Iterator[Matrices]:
        ends = [n + 1 for n, move in enumerate(moves) if move.kind == "TRANSPOSE"]
        for folded in (moves[:end] for end in (*ends[::-1], 0)):
            at = np.argsort(_origins(op.output, folded), axis=None).reshape(op.output.shape)
            yield from _strided(op, folded[-1].output if folded else op.output, folded, at)

    return next(choices())

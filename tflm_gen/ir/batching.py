"""Computes an operator for many inputs at once.

A batch is an array with one more axis, in front, than its tensor has. Any operand may be one.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tflm_gen.ir.definition import Trait
from tflm_gen.ir.evaluate import compute_bare
from tflm_gen.ir.graph import Array, Operator, constant
from tflm_gen.ir.operators.reductions import reduced_axes


def compute_batch(op: Operator, inputs: Sequence[Array]) -> list[Array]:
    """Computes the outputs before any fused activation. They are batches if an input is."""
    tensors = [tensor for tensor in op.inputs if tensor]
    batched = [x.ndim > len(tensor.shape) for x, tensor in zip(inputs, tensors, strict=True)]
    if not any(batched):
        return compute_bare(op, inputs)
    count, (first, *rest) = len(inputs[batched.index(True)]), inputs
    shape, is_first_alone = (count, *op.output.shape), not any(batched[1:])
    if op.has(Trait.RESHAPE):
        return [first.reshape(shape)]
    if op.has(Trait.ELEMENTWISE) or op.kind in ("BATCH_MATMUL", "SOFTMAX"):
        pairs = zip(inputs, batched, strict=True)
        aligned = [with_rank(x, len(shape)) if is_batch else x for x, is_batch in pairs]
        return compute_bare(op, aligned)
    if op.has(Trait.LINEAR | Trait.POOL) and is_first_alone:
        images = first.reshape(-1, *first.shape[2:])
        return [compute_bare(op, [images, *rest])[0].reshape(shape)]
    if "axes" in op.definition.positions and not op.has(Trait.MOVES_DATA):
        axes = np.add(reduced_axes(op), 1, dtype=np.int32, casting="unsafe")
        shifted = [replace(op.source, shape=first.shape), constant("axes", axes)]
        return compute_bare(replace(op, inputs=[*shifted]), [first, axes])
    if op.kind == "GATHER" and is_first_alone:
        return [first.take(rest[0], 1 + op.options.get("axis", 0) % len(op.source.shape))]
    if op.has(Trait.MOVES_DATA):
        return _moved(op, inputs, count)
    rows = [
        compute_bare(
            op, [x[n] if is_batch else x for x, is_batch in zip(inputs, batched, strict=True)]
        )
        for n in range(count)
    ]
    return [np.stack(results) for results in zip(*rows, strict=True)]


def with_rank(batch: Array, rank: int) -> Array:
    """A view with axes of 1 after the first, so that it broadcasts as its tensor would."""
    return batch.reshape(len(batch), *[1] * (rank - batch.ndim), *batch.shape[1:])


def _moved(op: Operator, inputs: Sequence[Array], count: int) -> list[Array]:
    """Batches an operator that moves data: runs it once on indices, then gathers by those.

    Index 0 stands for padding.
    """
    rows, numbered, start = [np.zeros((count, 1), bool)], [], 1
    for (operand, tensor), x in zip(op.typed_inputs(), inputs, strict=True):
        if operand.type == "T":
            rows.append(np.broadcast_to(x.reshape(-1, tensor.size), (count, tensor.size)))
            x = np.arange(start, start + tensor.size).reshape(tensor.shape)
            start += tensor.size
        numbered.append(x)
    elements = np.hstack(rows)
    return [elements.take(numbers, axis=1) for numbers in compute_bare(op, numbered)]

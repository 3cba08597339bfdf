"""The result of the precision analyses, which the lowerings read."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from tflm_gen.ir.definition import Trait
from tflm_gen.ir.graph import Array, Operator, Tensor
from tflm_gen.ir.usedef import UseDef

OUTPUT = -1
"""The operand number of an operator's output."""


@dataclass
class Precision:
    has_fpu: bool
    """If so, every float operator stays in floating point."""
    fixed: set[Operator] = field(default_factory=set)
    """The operators that run in block floating point: integers with one shared exponent."""
    saturating: set[Operator] = field(default_factory=set)
    """Bounded activations, whose float input may be clipped as it becomes fixed point."""
    rectified: set[Operator] = field(default_factory=set)
    """The layers that read a ReLU's results, of which none is negative and many are zero."""
    cancelling: set[Operator] = field(default_factory=set)
    """The shifts that cancel a large offset, which must round as float32 does."""
    channel_gains: dict[tuple[Operator, int], Array] = field(default_factory=dict)

    def is_fixed(self, op: Operator) -> bool:
        return op in self.fixed

    def is_soft(self, op: Operator) -> bool:
        """Whether it runs in software floating point."""
        return not self.has_fpu and op not in self.fixed

    def gains(self, op: Operator, operand: int) -> Array:
        """The powers of two by which an operand's channels are scaled. They repeat."""
        return self.channel_gains.get((op, operand), np.zeros(1, int))

    def has_exponent(self, uses: UseDef, tensor: Tensor) -> bool:
        """Whether its producer leaves the tensor in fixed point."""
        source = uses.source(tensor, lambda op: op.has(Trait.REARRANGES))
        origin = uses.producer(source)
        if origin and origin.kind == "WHILE":
            body = origin.subgraphs["body"]
            return self.has_exponent(UseDef(body), body.outputs[origin.outputs.index(source)])
        return origin in self.fixed and not gives_floats(origin)


def gives_floats(op: Operator | None) -> bool:
    """Whether its output is float even when it computes in fixed point."""
    return op is not None and op.kind in ("SOFTMAX", "BATCH_MATMUL")


def keeps_channels(op: Operator) -> bool:
    """Whether it moves elements so that each stays in its channel."""
    return op.has(Trait.RESHAPE) or (op.kind == "PAD" and not op.constant("paddings")[-1].any())


def computed_floats(tensors: Iterable[Tensor | None]) -> list[Tensor]:
    return [t for t in tensors if t and t.dtype == "float32" and t.data is None]

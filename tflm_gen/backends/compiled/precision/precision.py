"""The number format of each float operator and tensor, which the lowerings read."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np

from tflm_gen.backends.compiled.real.scaling import Scaled
from tflm_gen.ir.graph import Array, Operator, Shape, Tensor

OUTPUT = -1
"""The operand number of an operator's output."""


class Form(StrEnum):
    """How an operator computes without an FPU, from the fastest to the most accurate."""

    BLOCK = "fixed point"
    """Block floating point: 32-bit integers with one exponent for a tensor."""
    FINE = "fine fixed point"
    """The same with more bits: its operands' exponents are fitted to their values first, and a
    linear layer cuts its sums into short parts."""
    EXACT = "fixed point with exact sums"
    """The same, but a linear layer keeps the low words of its products, and rounds a sum once."""
    PATCHWISE = "64-bit sums"
    """From floats to floats, with an exponent for the inputs of each pixel or row."""
    FLOAT = "software floating point"


@dataclass
class Precision:
    forms: dict[Operator, Form] = field(default_factory=dict)
    """Of the operators that do arithmetic on floats. Empty with an FPU."""
    rectified: set[Operator] = field(default_factory=set)
    """The layers that read a ReLU's results, of which none is negative and many are zero."""
    cancelling: set[Operator] = field(default_factory=set)
    """The shifts that cancel a large offset, which must round as float32 does."""
    reorders_sums: bool = False
    """With an FPU, whether sums may be made in a faster order than TFLite's."""
    slacks: dict[Tensor, int] = field(default_factory=dict)
    """For each tensor in fixed point, about how many bits elementwise arithmetic has cost it."""
    refitted: set[tuple[Operator, int]] = field(default_factory=set)
    """The operands that have so much slack that their exponent is fitted to their values first."""
    states: set[Tensor] = field(default_factory=set)
    """The states of loops that are in fixed point. Each step fits their exponents."""
    channel_gains: dict[tuple[Operator, int], Array] = field(default_factory=dict)
    layers: dict[Operator, Scaled] = field(default_factory=dict)
    """The weights of each linear layer in fixed point."""
    input_gains: Array = field(default_factory=lambda: np.zeros(1, int))
    input_exponent: int | None = None
    """Set if the pipeline gives the input in fixed point."""
    of_input: set[Tensor] = field(default_factory=set)
    """If so, the input and its rearrangements, whose exponent needs no fitting."""

    @property
    def clears_unread(self) -> bool:
        """Whether inputs that nothing reads are set to zero. After a large offset they would be far
        from it."""
        return not self.cancelling

    def input_units(self, shape: Shape) -> Array:
        """How far the pipeline's mantissas can be off. Zeros if it gives floats."""
        if self.input_exponent is None:
            return np.zeros(shape)
        return np.asarray(np.ldexp(2.0, self.input_exponent - np.resize(self.input_gains, shape)))

    def treat_alike(self, copy: Operator, op: Operator) -> None:
        """Gives the copy of an operator without weights the same form."""
        self.forms |= {copy: self.forms[op]} if op in self.forms else {}
        self.cancelling |= {copy for each in self.cancelling if each is op}
        self.refitted |= {(copy, n) for each, n in self.refitted if each is op}
        gains = self.channel_gains
        gains |= {(copy, n): values for (each, n), values in gains.items() if each is op}

    def is_fixed(self, op: Operator | None) -> bool:
        return op is not None and self.forms.get(op) in (Form.BLOCK, Form.FINE, Form.EXACT)

    def is_fine(self, op: Operator) -> bool:
        return self.forms.get(op) in (Form.FINE, Form.EXACT)

    def is_fitted(self, op: Operator) -> bool:
        """Whether a linear layer takes its input's exponent as the lowest that it can have."""
        return op.source in self.states or (
            op.source in self.of_input and self.forms[op] is Form.BLOCK
        )

    def is_soft(self, op: Operator) -> bool:
        """Whether it takes and gives floats on a chip without an FPU."""
        return op in self.forms and not self.is_fixed(op)

    def gains(self, op: Operator, operand: int) -> Array:
        """The powers of two by which an operand's channels are scaled. They repeat."""
        return self.channel_gains.get((op, operand), np.zeros(1, int))


def gives_floats(op: Operator) -> bool:
    """Whether its output is float even when it computes in fixed point."""
    return op.kind in ("SOFTMAX", "BATCH_MATMUL")


def computed_floats(tensors: Iterable[Tensor | None]) -> list[Tensor]:
    return [t for t in tensors if t and t.dtype == "float32" and t.data is None]

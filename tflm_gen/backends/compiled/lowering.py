"""What a lowering is: the function that turns one operator into steps."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from tflm_gen.errors import REPLACE_LAYER, Problem
from tflm_gen.ir.graph import Operator

if TYPE_CHECKING:
    from tflm_gen.backends.compiled.program_builder import ProgramBuilder


class Unsupported(Exception):
    """Raised by a lowering that cannot take its operator. The engine adds the layer's name."""

    def __init__(self, cause: str, cure: str = REPLACE_LAYER) -> None:
        super().__init__(cause)
        self.cause, self.cure = cause, cure

    def problem(self, op: Operator) -> Problem:
        return Problem(f"{op}: {self.cause}", self.cure, key=("model",))


@dataclass(frozen=True)
class Lowering:
    kinds: tuple[str, ...]
    dtypes: tuple[str, ...]
    """The types that the operator's first output may have. Empty allows any."""
    description: str
    """One line for the table of operators."""
    lower: Callable[["ProgramBuilder", Operator], None]
    applies: Callable[[Operator], bool] = lambda op: True
    """A further condition. If it fails, the later rows of the table are tried."""

    def takes(self, op: Operator) -> bool:
        return (
            op.kind in self.kinds
            and (not self.dtypes or op.output.dtype in self.dtypes)
            and self.applies(op)
        )

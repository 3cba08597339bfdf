"""What an engine makes of a graph. Each engine extends it with what its printer needs."""

from dataclasses import dataclass
from typing import Literal

from tflm_gen.ir.graph import Graph

Placement = Literal["static", "heap", "psram"]
"""Where an arena lives."""


@dataclass(frozen=True, kw_only=True)
class Deployment:
    graph: Graph
    """The model as it is deployed."""
    arena_bytes: int
    flash_bytes: int
    """Constants, exactly, plus an estimate of the code."""
    notes: tuple[str, ...] = ()
    """Sentences for the report, such as which layers stay in floating point."""

    @property
    def ops(self) -> list[str]:
        return sorted({op.kind for op in self.graph.all_operators()})

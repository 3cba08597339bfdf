"""What an engine makes of a graph. Each engine extends it with what its printer needs."""

from dataclasses import dataclass
from typing import Literal

from tflm_gen.ir.graph import Graph

Placement = Literal["static", "heap", "psram"]
"""Where an arena lives."""


@dataclass(frozen=True)
class NumberFormats:
    """How a float model computes, where its accuracy decides that."""

    evidence: Literal["proven for the input's range", "tried in the input's range", "tried"]
    """Why it is taken to be accurate."""
    wider: dict[str, str]
    """The form of each operator that is not in the fastest, by its place and kind."""


@dataclass(frozen=True)
class Reuse:
    """What a model gains by keeping results from one sliding window to the next."""

    hop: int
    phases: int
    """The number of windows that are computed in full after a gap."""
    share: float
    """The estimated fraction of the whole model's instructions that each later window takes."""
    is_steady: bool
    """False if a window is also computed in full when one of its exponents changes."""


@dataclass(frozen=True, kw_only=True)
class Deployment:
    graph: Graph
    """The model as it is deployed."""
    arena_bytes: int
    flash_bytes: int
    """Constants, exactly, plus an estimate of the code."""
    notes: tuple[str, ...] = ()
    """Sentences for the report, such as which layers stay in floating point."""
    formats: NumberFormats | None = None
    reuse: Reuse | None = None
    """Set if it has incremental inference."""
    advice: tuple[str, ...] = ()
    """Sentences on how the spec could make it faster."""

    @property
    def input_exponents(self) -> tuple[int, ...]:
        """The exponent of each input channel, repeating. Empty if it takes no fixed point."""
        return ()

    @property
    def ops(self) -> list[str]:
        return sorted({op.kind for op in self.graph.all_operators()})

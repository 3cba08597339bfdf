"""Chooses which tensors to keep, and in what chunks to compute their new columns."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from tflm_gen.backends.compiled.incremental.costs import Costs
from tflm_gen.backends.compiled.incremental.handover import Handover
from tflm_gen.backends.compiled.incremental.segments import Segment, segments_of
from tflm_gen.backends.compiled.incremental.timeline import TensorTimeline, Timelines
from tflm_gen.backends.compiled.tiling import tile_count
from tflm_gen.ir.definition import Trait
from tflm_gen.ir.graph import Tensor

_MOST_PHASES = 8
_KEPT_BYTE = 0.5
"""The instructions that a byte of RAM must save."""


@dataclass(frozen=True)
class Chunking:
    """How a segment's output is computed. The chunks at its start come first, and then the others
    from its end backwards, so the first passes compute all that a hop changes."""

    segment: Segment
    length: int
    """The output's length in columns."""
    shift: int
    """The columns by which the output moves between two windows of the same phase."""
    columns: int
    """The columns in a chunk."""
    leading: int
    """The chunks that padding touches at the start."""
    trailing: int
    """The chunks that are new, or that padding touches at the end."""
    rows: int
    """The chunks in a pass."""

    @property
    def new_passes(self) -> int:
        return (self.leading + self.trailing) // self.rows

    @property
    def all_passes(self) -> int:
        return tile_count(self.rows * self.columns, self.length)

    @property
    def column_bytes(self) -> int:
        return self.segment.timelines.column_bytes(self.segment.output)

    @property
    def nbytes(self) -> int:
        return self.length * self.column_bytes


@dataclass(frozen=True)
class Schedule:
    """A plan for incremental inference at one hop: which tensors are kept, and their chunks."""

    handover: Handover
    pool: Segment | None
    """A last pool that runs on all columns, because the hop does not suit its stride."""
    phases: int
    """The number of kept copies. A window reuses the results from this many hops earlier."""
    chunkings: list[Chunking]
    instructions: float
    """The estimated instructions for one window, the rest of the model included."""

    @property
    def is_steady(self) -> bool:
        """Whether no layer's exponent depends on the signal."""
        return all(fit.is_fitted for each in self.chunkings for _, fit in each.segment.fits())

    @property
    def kept_bytes(self) -> int:
        return self.phases * sum(chunking.nbytes for chunking in self.chunkings)


class Scheduler:
    def __init__(self, timelines: Timelines, handovers: Sequence[Handover], costs: Costs) -> None:
        self.timelines, self._costs = timelines, costs
        self._options = [option for handover in handovers for option in self._ways_to(handover)]

    @property
    def strides(self) -> set[int]:
        """The total stride up to each handover. A hop that is a multiple of it needs one phase."""
        return {self._stride(segments) for _, _, segments in self._options}

    def schedules(self, hop: int) -> list[Schedule]:
        """Every schedule that keeps anything, the best first."""
        found = filter(None, (self._schedule(hop, *option) for option in self._options))
        return sorted(found, key=lambda each: each.instructions + _KEPT_BYTE * each.kept_bytes)

    def _ways_to(
        self, handover: Handover
    ) -> Iterator[tuple[Handover, Segment | None, list[Segment]]]:
        """The options for a handover: keep its tensor, or keep the input of the pool before it."""
        timelines = self.timelines
        ends: dict[Tensor, Segment | None] = {handover.tensor: None}
        result, _, _ = timelines.behind_views(handover.tensor)
        pool = timelines.uses.producer(result, Trait.POOL)
        if pool and not timelines.fit(pool, 0):
            ends[pool.source] = Segment(timelines, result, {result: pool})
        for end, pooling in ends.items():
            last, before, after = timelines.behind_views(end)
            is_padded = (
                before or after or timelines[result].length != timelines[handover.tensor].length
            )
            if last is not timelines.origin and not is_padded:
                yield handover, pooling, segments_of(timelines, last)

    def _stride(self, segments: list[Segment]) -> int:
        return math.lcm(*(self.timelines[segment.output].stride for segment in segments))

    def _schedule(
        self, hop: int, handover: Handover, pool: Segment | None, segments: list[Segment]
    ) -> Schedule | None:
        moved = math.lcm(hop, self._stride(segments))
        if moved > _MOST_PHASES * hop:
            return None
        chunkings, instructions = [], self._costs.whole_instructions
        instructions += self._costs.moving(handover.tensor.nbytes)
        instructions += self._costs.apart(pool) if pool else 0
        for segment in segments:
            line = self.timelines[segment.output]
            if pool and segment is segments[-1]:
                pooled, _ = pool.parts(self.timelines[pool.output].length)
                line = replace(line, length=pooled.count)
            if not (choices := list(_chunkings(segment, line, moved // line.stride))):
                return None
            chunkings.append(best := min(choices, key=self._instructions))
            instructions += self._instructions(best) + self._costs.fitting(segment)
            instructions -= self._costs.in_full(segment)
        return Schedule(handover, pool, moved // hop, chunkings, instructions)

    def _instructions(self, chunking: Chunking) -> float:
        each = self._costs.of_pass(chunking.segment, chunking.columns, chunking.rows)
        distance = chunking.shift * chunking.column_bytes
        return chunking.new_passes * each + self._costs.moving(chunking.nbytes - distance, distance)


def _chunkings(segment: Segment, line: TensorTimeline, shift: int) -> Iterator[Chunking]:
    """Each way to cut the columns that must be recomputed into chunks, if it saves any."""
    kept_end = min(line.end, line.length) - shift
    edges, is_one_pass = (line.first, line.length - kept_end), segment.keeps_rows_apart()
    sizes = {tile_count(parts, edge) for edge in edges if edge for parts in (1, 2, 3, 4, 6)}
    for columns in sorted({1, 2, 3, *sizes}) if kept_end > line.first else ():
        leading, trailing = (tile_count(columns, edge) for edge in edges)
        if (leading + trailing) * columns < line.length:
            rows = leading + trailing if is_one_pass else 1
            yield Chunking(segment, line.length, shift, columns, leading, trailing, rows)

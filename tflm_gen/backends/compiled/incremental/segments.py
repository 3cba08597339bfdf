"""Cuts the first layers of a model into segments, between which results are kept."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from tflm_gen.backends.compiled.incremental.timeline import Timelines, computed_inputs
from tflm_gen.ir.definition import Trait
from tflm_gen.ir.graph import Operator, Tensor
from tflm_gen.ir.window import Window

WINDOWED = Trait.CONVOLUTION | Trait.POOL


@dataclass(frozen=True)
class ChunkPart:
    """The columns of a tensor that a chunk of a segment's output needs. For the chunk that starts
    at column c, they are `count` from c * step + offset on."""

    tensor: Tensor
    count: int
    step: int = 1
    offset: int = 0
    fitted_for: Operator | None = None
    """The convolution in fixed point that reads it."""


@dataclass(eq=False)
class Segment:
    """The operators that make one kept tensor from earlier ones, or from the input."""

    timelines: Timelines
    output: Tensor
    operators: dict[Tensor, Operator] = field(default_factory=dict)
    """By their outputs, the last first. Reshapes and padding are left out."""

    def keeps_rows_apart(self) -> bool:
        """Whether its windows lie within one row, so that each row can hold a chunk of its own."""
        for op in self.operators.values():
            if op.has(WINDOWED):
                rows = Window.of(op).rows
                if self.timelines.time_axis(op.source) != 2 or rows.span(2) > 2 or rows.padding:
                    return False
        return True

    def operands(self, part: ChunkPart) -> list[ChunkPart]:
        """What goes into a part that the segment computes: one for each computed input."""
        op, timelines = self.operators[part.tensor], self.timelines
        if op.has(WINDOWED):
            axis = timelines.window_axis(op)
            offset = part.offset * axis.stride - axis.before
            reader = op if _is_fitted_for(timelines, op) else None
            part = ChunkPart(
                op.source, axis.span(part.count), part.step * axis.stride, offset, reader
            )
        sources = map(timelines.behind_views, computed_inputs(op))
        return [replace(part, tensor=t, offset=part.offset - before) for t, before, _ in sources]

    def parts(self, columns: int) -> list[ChunkPart]:
        """All that a chunk of so many columns needs, each after its operands."""

        def needed(part: ChunkPart) -> Iterator[ChunkPart]:
            if part not in seen:
                seen.add(part)
                for operand in self.operands(part) if part.tensor in self.operators else ():
                    yield from needed(operand)
                yield part

        seen: set[ChunkPart] = set()
        return list(needed(ChunkPart(self.output, columns)))


def segments_of(timelines: Timelines, last: Tensor) -> list[Segment]:
    """The segments that lead to a tensor, in order.

    A tensor is kept if a reader's windows overlap or are padded, or if two segments read it.
    """
    readers: dict[Tensor, set[Segment | None]] = defaultdict(set, {last: {None}})
    segments = []
    for tensor in reversed(timelines):
        op = timelines.uses.producer(tensor)
        if not op or tensor is timelines.origin or tensor not in readers:
            continue
        segment, *others = readers[tensor]
        if others or not segment:
            segments.append(segment := Segment(timelines, tensor))
        segment.operators[tensor] = op
        for operand in computed_inputs(op):
            source, before, after = timelines.behind_views(operand)
            is_kept = before or after or _overlaps(timelines, op) or _is_fitted_for(timelines, op)
            readers[source].add(None if is_kept else segment)
    return segments[::-1]


def _overlaps(timelines: Timelines, op: Operator) -> bool:
    axis = timelines.window_axis(op) if op.has(WINDOWED) else None
    return axis is not None and (axis.span() > axis.stride or axis.padding > 0)


def _is_fitted_for(timelines: Timelines, op: Operator) -> bool:
    """Whether the operator's whole input is needed, to fit an exponent to it."""
    return op.has(Trait.CONVOLUTION) and timelines.precision.is_fixed(op)

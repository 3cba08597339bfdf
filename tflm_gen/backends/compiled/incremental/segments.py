"""Cuts the first layers of a model into segments, between which results are kept."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from tflm_gen.backends.compiled.incremental.timeline import Timelines
from tflm_gen.backends.compiled.real.fixed import Fit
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
    fitted_for: tuple[Operator, int] | None = None
    """The operator and operand index for which the tensor's exponent is fitted, if any."""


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
        """The part of each computed input that is needed to compute `part`."""
        op, timelines = self.operators[part.tensor], self.timelines
        count, step, offset = part.count, part.step, part.offset
        if op.has(WINDOWED):
            axis = timelines.window_axis(op)
            count, step = axis.span(count), step * axis.stride
            offset = offset * axis.stride - axis.before
        found = []
        for tensor in op.computed_inputs:
            source, before, _ = timelines.behind_views(tensor)
            operand = op.inputs.index(tensor)
            reader = (op, operand) if timelines.fit(op, operand) else None
            found.append(ChunkPart(source, count, step, offset - before, reader))
        return found

    def fits(self) -> list[tuple[Tensor, Fit]]:
        """The segment's inputs whose exponent is fitted to their values, each with its `Fit`."""
        readers = ((part.tensor, part.fitted_for) for part in self.parts(1) if part.fitted_for)
        return [(tensor, fit) for tensor, reader in readers if (fit := self.timelines.fit(*reader))]

    def parts(self, columns: int) -> list[ChunkPart]:
        """Every part that a chunk of `columns` columns needs, in topological order."""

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

    A tensor is kept if a reader's windows overlap or are padded, if an exponent is fitted to it,
    or if two segments read it.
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
        for operand in op.computed_inputs:
            source, before, after = timelines.behind_views(operand)
            is_fitted = timelines.fit(op, op.inputs.index(operand))
            is_kept = before or after or is_fitted or _overlaps(timelines, op)
            readers[source].add(None if is_kept else segment)
    return segments[::-1]


def _overlaps(timelines: Timelines, op: Operator) -> bool:
    """Whether the operator's windows overlap, or are padded, along time."""
    axis = timelines.window_axis(op) if op.has(WINDOWED) else None
    return axis is not None and (axis.span() > axis.stride or axis.padding > 0)

"""About how many instructions the layers take, on all of their columns or on chunks."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

from tflm_gen.backends.compiled.engine import CompiledDeployment
from tflm_gen.backends.compiled.incremental.segments import ChunkPart, Segment
from tflm_gen.backends.compiled.incremental.timeline import Timelines
from tflm_gen.backends.compiled.int8.convolution import fusable_pool, instructions_on
from tflm_gen.backends.compiled.int8.lanes import LANES
from tflm_gen.backends.compiled.real.fixed import WORD_BYTES
from tflm_gen.backends.memory import align
from tflm_gen.ir.definition import Trait
from tflm_gen.ir.graph import Operator, Tensor
from tflm_gen.ir.window import Axis, Window

Cost = Callable[[Operator], int]
"""About how many instructions an operator takes."""

_PASS, _CHUNK = 100, 70
"""Instructions to start a pass, and to find a chunk's columns in one tensor."""
_BY_VECTORS, _BY_WORDS, _BY_BYTES = 0.25, 0.65, 2.5
"""Instructions to move one byte."""
_SHIFTED_VALUE = 3
"""Instructions to convert a gathered real value to its reader's number format."""
_PLANE_ROW, _PLANE_VALUE = 12, 4
"""Instructions for each row and each value, when a depthwise convolution copies one channel."""
_SCANNED_VALUE, _CONVERTED_VALUE = 3, 15
"""Instructions for each value, to fit an exponent to mantissas and to floats."""


class Costs:
    """Estimates the instructions of segments, run in full or in chunks.

    An int8 convolution uses its kernel's cost model, since its speed depends much on the chunks'
    shape. Any other operator costs `cost(op)` times the fraction of columns computed.
    """

    def __init__(self, whole: CompiledDeployment, timelines: Timelines, cost: Cost) -> None:
        builder, self._has_vectors = whole.builder, bool(whole.program.routines)
        self._builder, self._timelines = builder, timelines
        self._by_kernel = cache(self._kernel_instructions)
        self._whole = {
            op: 0.0 if op.has(Trait.RESHAPE) else cost(op) for op in builder.graph.operators
        }
        self._convolutions = {
            op: fusable_pool(builder, op) for op in self._whole if self._has_own_cost(op)
        }
        """The int8 convolutions, each with the pool that is fused into it, if any."""
        self._unfused = {pool: self._whole[pool] for pool in self._convolutions.values() if pool}
        for op, pool in self._convolutions.items():
            self._whole[op] = self._by_kernel(op, 1, timelines[op.output].length, pool)
        self._whole |= dict.fromkeys(self._unfused, 0)
        self.whole_instructions = sum(self._whole.values())

    def in_full(self, segment: Segment) -> float:
        """The instructions that the segment takes when the whole model runs."""
        return sum(self._whole[op] for op in segment.operators.values())

    def apart(self, pool: Segment) -> float:
        """The extra instructions of a final pool that is no longer fused into its convolution."""
        return sum(self._unfused.get(op, 0) for op in pool.operators.values())

    def of_pass(self, segment: Segment, columns: int, rows: int) -> float:
        """The instructions to gather, compute and store `rows` chunks of `columns` columns."""
        total = _PASS + self._copying(segment.output, rows, columns)
        for part in segment.parts(columns):
            if op := segment.operators.get(part.tensor):
                total += self._computing(segment, op, part, rows)
            else:
                values = rows * part.count * self._timelines.column_size(part.tensor)
                total += self._copying(part.tensor, rows, part.count)
                total += _SHIFTED_VALUE * values * (part.tensor.dtype != "int8")
        return total

    def fitting(self, segment: Segment) -> float:
        """The instructions to find the exponents of the segment's inputs."""
        blocks = self._timelines.precision.slacks
        return sum(
            tensor.size * (_SCANNED_VALUE if tensor in blocks else _CONVERTED_VALUE)
            for tensor, fit in segment.fits()
            if not fit.is_fitted
        )

    def moving(self, size: int, distance: int = 0) -> float:
        """The instructions to move `size` bytes back by `distance`, to the start of a buffer."""
        return size * (_BY_VECTORS if self._has_vectors else _rate(distance))

    def _copying(self, tensor: Tensor, rows: int, columns: int) -> float:
        column_bytes = self._timelines.column_bytes(tensor)
        return rows * (_CHUNK + columns * column_bytes * _rate(column_bytes))

    def _computing(self, segment: Segment, op: Operator, part: ChunkPart, rows: int) -> float:
        if op in self._convolutions:
            pool = self._convolutions[op]
            is_fused = pool and pool.output in segment.operators
            return self._by_kernel(op, rows, part.count, pool if is_fused else None)
        columns = rows * part.count
        if op.kind == "CONV_2D" and op.output.dtype == "int8":
            columns = align(columns, LANES)
        share = self._whole[op] * columns / self._timelines[part.tensor].length
        if op.kind == "DEPTHWISE_CONV_2D" and op.output.dtype == "int8" and not self._has_vectors:
            read = self._timelines.window_axis(op).span(part.count)
            return share + rows * op.source.shape[3] * (_PLANE_ROW + _PLANE_VALUE * read)
        return share

    def _has_own_cost(self, op: Operator) -> bool:
        if op.kind != "CONV_2D" or op.output.dtype != "int8" or op.output not in self._timelines:
            return False
        pool = fusable_pool(self._builder, op)
        is_along_time = not pool or Window.of(pool).taps == self._timelines.window_axis(pool).taps
        return is_along_time and op in self._builder.weight_layouts

    def _kernel_instructions(
        self, op: Operator, rows: int, columns: int, pool: Operator | None
    ) -> float:
        size = Window.of(pool).taps if pool else 1
        window, time = Window.of(op), self._timelines.window_axis(op)
        count = max(columns - columns % size, size)
        time = replace(time, extent=time.span(count), before=0, positions=count)
        if self._timelines.time_axis(op.source) == 1:
            window = replace(window, rows=time).packed()
            return instructions_on(self._builder, op, window.swapped() if pool else window, size)
        across = Axis(rows, positions=rows) if rows > 1 else window.rows
        window = replace(window, rows=across, columns=time).packed()
        return instructions_on(self._builder, op, window, size)


def _rate(unit: int) -> float:
    """The instructions to move one byte, where addresses are multiples of `unit`."""
    return _BY_BYTES if unit % WORD_BYTES else _BY_WORDS

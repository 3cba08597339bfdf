"""Lowers a schedule to the steps that bring the kept tensors up to date."""

from dataclasses import replace

import numpy as np

from tflm_gen.backends.compiled.incremental.chunk_graph import ChunkGraph
from tflm_gen.backends.compiled.incremental.handover import Handover, places_of
from tflm_gen.backends.compiled.incremental.schedule import Chunking, Schedule
from tflm_gen.backends.compiled.incremental.segments import ChunkPart, Segment
from tflm_gen.backends.compiled.incremental.tables import share_tables
from tflm_gen.backends.compiled.incremental.timeline import Timelines
from tflm_gen.backends.compiled.lowering import Unsupported
from tflm_gen.backends.compiled.program import (
    Call,
    Incremental,
    Index,
    Kernel,
    Loop,
    ParameterStruct,
    Place,
    Program,
    Region,
    ShapeStruct,
    Step,
    Switch,
    steps_in,
)
from tflm_gen.backends.compiled.program_builder import ProgramBuilder, Value
from tflm_gen.backends.compiled.real import fixed
from tflm_gen.backends.compiled.real.screening import clearing_steps, is_screened, nan_search
from tflm_gen.backends.compiled.vector.convolution import COPY
from tflm_gen.backends.compiled.vector.layout import VECTOR, alignment
from tflm_gen.backends.memory import align
from tflm_gen.ir.graph import Tensor

_MOVE = Kernel("tg_move_bytes", 30)
_MOVE_VECTORS = Kernel("tg_move_vectors", 30, routines=(COPY,))
_GATHER = Kernel("tg_gather_chunks", 80)
_GATHER_MANTISSAS = Kernel("tg_gather_mantissas", 300, (Switch.FIXED_POINT,))
_KEEP = Kernel("tg_keep_chunks", 40)
_FIT = Kernel("tg_fit_kept_exponent", 200, (Switch.FIXED_POINT,))
_HISTORY = "&history"


class Updater(ProgramBuilder):
    """Builds the incremental steps for a program that `whole` has built, on the same input."""

    def __init__(
        self, whole: ProgramBuilder, program: Program, timelines: Timelines, byte_price: float
    ) -> None:
        super().__init__(whole.graph, whole.precision, whole.target, whole._lowerings, byte_price)
        self._whole, self._program, self._timelines = whole, program, timelines
        self.bind(self.graph.input, whole.value(self.graph.input))
        self._phase = Index("phase", 1)

    def incremental(self, schedule: Schedule, hop: int) -> Incremental:
        """Lowers a schedule. Raises Unsupported if a layer's chunks cannot share its weights."""
        self._phase.count = schedule.phases
        if is_screened(self.graph, self.precision):
            self._body += clearing_steps(self._whole)
        if self._whole.has_nan and not self._program.fixed_input:
            self._body.append(nan_search(self._whole, self._whole.has_nan))
        self.lower(self._timelines.turning)
        passes = {}
        for chunking in schedule.chunkings:
            passes[self._update(chunking)] = chunking.new_passes
        last = self.value(schedule.chunkings[-1].segment.output)
        result = self._pooled(schedule.pool, last) if schedule.pool else last
        rest = self._hand_over(schedule.handover, result)
        return Incremental(hop, self._phase, self._body, passes, rest)

    def _update(self, chunking: Chunking) -> Index:
        """Adds the steps for one kept tensor, and gives the counter of their passes."""
        segment = chunking.segment
        chunk = ChunkGraph(segment, chunking.columns, chunking.rows)
        is_fixed = segment.output in self.precision.slacks
        column = self._timelines.column_size(segment.output)
        kept = self._kept("int32" if is_fixed else segment.output.dtype, chunking.length * column)
        count = (chunking.length - chunking.shift) * chunking.column_bytes
        about = f"Moves the kept results back by {_columns(chunking.shift)}"
        call = self._move(count, kept + chunking.shift * column, kept)
        self.step("shift", [], call, about=about)
        sources = {part: self._source(part) for part in chunk.gathered}

        fields = {
            name: getattr(chunking, name) for name in ("length", "columns", "leading", "rows")
        }
        chunks = ShapeStruct("tg_chunks_t", fields, "chunks")
        with self.loop("pass", chunking.all_passes) as turn:
            inputs = {
                tensor: self._gathered(chunks, turn, part, tensor, *sources[part])
                for part, tensor in chunk.gathered.items()
            }
            result = self._lowered(chunk, inputs)
            if result.place.dtype != kept.dtype:
                raise Unsupported("its results are in another format")
            call = _KEEP(chunks, turn, chunking.column_bytes, result.place, kept)
            self.step("keep", [], call, about="Keeps the results")
        self.bind(segment.output, Value(kept, result.encoding))
        return turn

    def _kept(self, dtype: str, count: int, role: str = "kept") -> Place:
        """Allocates `count` elements for each phase, which persist from window to window."""
        unit = np.dtype(dtype).itemsize
        size = align(count * unit, VECTOR if self.target.has_vectors else fixed.WORD_BYTES)
        place = Place(Region(self._phase.count * size, role, persists=True), dtype)
        return place.moving(self._phase, size // unit) if self._phase.count > 1 else place

    def _source(self, part: ChunkPart) -> tuple[Value, Place | None]:
        """The value that a part is gathered from, and the exponent to shift it to, if any."""
        if not (fit := part.fitted_for and self._timelines.fit(*part.fitted_for)):
            return self.value(part.tensor), None
        if not (block := fixed.stored_block(self, part.tensor)):
            block, fit = fixed.fitted(self, part.tensor, fit), replace(fit, is_fitted=True)
        exponent = self._kept("int32", 1, "kept_exponent")
        shape, limit = fixed.tightening_shape(part.tensor, fit), fixed.floor_struct(fit)
        call = _FIT(shape, limit, block.mantissas, block.exponent, exponent, _HISTORY)
        self.step("fit", [], call, about="Finds the exponent of the next layer's whole input")
        return block.value, exponent

    def _gathered(
        self,
        chunks: ShapeStruct,
        turn: Index,
        part: ChunkPart,
        tensor: Tensor,
        source: Value,
        exponent: Place | None,
    ) -> Value:
        fields = {
            "length": self._timelines[part.tensor].length,
            "column_bytes": self._timelines.column_bytes(part.tensor),
            **{name: getattr(part, name) for name in ("count", "step", "offset")},
        }
        shape = ShapeStruct("tg_part_t", fields, "part")
        target = self.allocate(source.place.dtype, tensor.size, "gathered")
        about = "Gathers the columns that this pass reads"
        if exponent:
            call = _GATHER_MANTISSAS(chunks, turn, shape, *places_of(source), exponent, target)
            self.step("gather", [], call, about=f"{about}, at that exponent")
            return Value(target, fixed.Fitted(exponent))
        filler = None
        if tensor.quantization and tensor.dtype in ("int8", "uint8"):
            zero = {"zero_point": tensor.quantization.zero_point}
            filler = ParameterStruct("tg_filler_t", zero, "filler")
        call = _GATHER(chunks, turn, shape, filler, source.place, target)
        self.step("gather", [], call, about=about)
        return Value(target, source.encoding)

    def _lowered(self, chunk: ChunkGraph, inputs: dict[Tensor, Value]) -> Value:
        """Adds the steps of a chunk's graph, as the engine lowers any other."""
        inner = ProgramBuilder(
            chunk.graph, chunk.precision, self.target, self._lowerings, self.byte_price
        )
        inner.scratch_bytes = self.scratch_bytes
        layouts = self._whole.weight_layouts
        inner.weight_layouts |= {
            c: layouts[op] for c, op in chunk.originals.items() if op in layouts
        }
        for tensor, value in inputs.items():
            inner.bind(tensor, value)
        inner.lower(chunk.graph.operators)
        if inner.problems:
            raise Unsupported(inner.problems[0].cause)
        for step in steps_in(inner._body):
            originals = {chunk.originals.get(op) for op in step.operators}
            share_tables(step, [s for s in self._program.steps if originals & {*s.operators}])
        self._open_body += inner._body
        return inner.value(chunk.graph.output)

    def _pooled(self, pool: Segment, source: Value) -> Value:
        chunk = ChunkGraph(pool, self._timelines[pool.output].length, rows=1)
        return self._lowered(chunk, {chunk.graph.input: source})

    def _hand_over(self, handover: Handover, result: Value) -> list[Step | Loop]:
        """Moves the result to where the whole model expects it, and returns the steps left."""
        target = self._whole.value(handover.tensor)
        if len(places_of(result)) != len(places_of(target)):
            raise Unsupported("its results are in another format")
        sizes = handover.tensor.nbytes, fixed.WORD_BYTES
        calls = [*map(self._move, sizes, places_of(result), places_of(target))]
        reduction = handover.reduction_from(target.place, result.place)
        if calls := calls[bool(reduction) :]:
            self.step("hand_over", [], *calls, about="Gives the results to the rest of the model")
        self._body += [reduction] if reduction else []
        return handover.rest[bool(reduction) :]

    def _move(self, count: int, source: Place, target: Place) -> Call:
        """A call that moves bytes back or to another region. It may clobber those after them."""
        is_aligned = self._program.routines and alignment(target) == VECTOR
        return (_MOVE_VECTORS if is_aligned else _MOVE)(count, source, target)


def _columns(count: int) -> str:
    return f"{count} column" + "s" * (count > 1)

"""The small graph that computes one pass of a segment, from gathered parts of its inputs."""

from dataclasses import replace

from tflm_gen.backends.compiled.incremental.segments import WINDOWED, ChunkPart, Segment
from tflm_gen.backends.compiled.precision.precision import Precision
from tflm_gen.ir.builder import Builder
from tflm_gen.ir.graph import Graph, Operator, Tensor
from tflm_gen.ir.window import Window


class ChunkGraph:
    def __init__(self, segment: Segment, columns: int, rows: int) -> None:
        """Builds the graph for `rows` chunks of `columns` columns each."""
        self._timelines, self._rows = segment.timelines, rows
        self._builder = Builder(segment.output)
        self.gathered: dict[ChunkPart, Tensor] = {}
        """The graph's inputs. Each holds its part for every chunk, with any padding in place."""
        self.originals: dict[Operator, Operator] = {}
        """Maps each operator of this graph to the model's operator that it copies."""
        made: dict[ChunkPart, Tensor] = {}
        order = list(self._timelines)
        for part in sorted(segment.parts(columns), key=lambda part: order.index(part.tensor)):
            if op := segment.operators.get(part.tensor):
                made[part] = self._copy(op, [made[each] for each in segment.operands(part)])
            else:
                shape = (rows, part.count, self._timelines.column_size(part.tensor))
                made[part] = self.gathered[part] = replace(part.tensor, shape=shape)
        operators = self._builder.operators
        self.graph = Graph([*self.gathered.values()], [operators[-1].output], operators)

    @property
    def precision(self) -> Precision:
        """Gives each operator the number format of its original."""
        whole, pairs = self._timelines.precision, self.originals.items()
        return replace(
            whole,
            forms={copy: whole.forms[op] for copy, op in pairs if op in whole.forms},
            layers={copy: whole.layers[op] for copy, op in pairs if op in whole.layers},
            rectified={copy for copy, op in pairs if op in whole.rectified},
            cancelling={copy for copy, op in pairs if op in whole.cancelling},
            channel_gains={
                (copy, operand): gains
                for (owner, operand), gains in whole.channel_gains.items()
                for copy, op in pairs
                if op is owner
            },
        )

    def _copy(self, op: Operator, operands: list[Tensor]) -> Tensor:
        rows = self._rows if op.has(WINDOWED) else 1
        pairs = zip(op.computed_inputs, operands, strict=True)
        shaped = {
            whole: self._shaped_like(whole, part, rows) for whole, part in dict(pairs).items()
        }
        inputs = [tensor and shaped.get(tensor, tensor) for tensor in op.inputs]
        result = self._builder.clone(self._unpadded(op) if op.has(WINDOWED) else op, *inputs)
        self.originals[self._builder.operators[-1]] = op
        return result

    def _shaped_like(self, whole: Tensor, part: Tensor, rows: int) -> Tensor:
        """Reshapes a part to the axes of its whole tensor, with chunks on the axis before time."""
        shape, axis = list(whole.shape), self._timelines.time_axis(whole)
        assert axis is not None
        shape[axis] = part.size // self._timelines.column_size(whole) // rows
        shape[axis - 1] *= rows
        return self._builder.reshape(part, shape)

    def _unpadded(self, op: Operator) -> Operator:
        """The operator without padding along time."""
        margins = {side: axis.margins for side, axis in zip("hw", Window.of(op), strict=True)}
        margins["h" if self._timelines.time_axis(op.source) == 1 else "w"] = (0, 0)
        return replace(op, margins=margins)

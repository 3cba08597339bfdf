"""Finds the tensors that move along in time as the window does."""

import math
from dataclasses import dataclass, replace

import numpy as np

from tflm_gen.backends.compiled.precision.precision import OUTPUT, Precision
from tflm_gen.backends.compiled.real.fixed import Fit
from tflm_gen.backends.compiled.real.functions import is_gate
from tflm_gen.backends.compiled.real.screening import is_screened, unread_elements
from tflm_gen.backends.compiled.tiling import tile_count
from tflm_gen.ir.definition import Trait
from tflm_gen.ir.evaluate import compute
from tflm_gen.ir.graph import Array, Graph, Operator, Tensor
from tflm_gen.ir.usedef import UseDef
from tflm_gen.ir.window import Axis, Window


@dataclass(frozen=True)
class TensorTimeline:
    """A tensor as a row of columns, one for each moment, each of them contiguous."""

    length: int
    stride: int
    """Samples from one column to the next."""
    first: int
    end: int
    """The columns from `first` up to here are steady: no padding touches them, so they depend on
    their samples alone, and not on where in the window those lie."""

    def through(self, axis: Axis) -> "TensorTimeline":
        """The timeline of the output of a convolution or pool that slides along this one."""
        first = tile_count(axis.stride, self.first + axis.before)
        end = (self.end + axis.before - axis.span()) // axis.stride + 1
        return TensorTimeline(
            axis.positions, self.stride * axis.stride, first, min(end, axis.positions)
        )


class Timelines(dict[Tensor, TensorTimeline]):
    """The timeline of each tensor that has one, in the order in which they are computed."""

    def __init__(self, graph: Graph, precision: Precision, size: int, channels_first: bool) -> None:
        """Traces the time axis through a model whose input is a window of `size` samples."""
        self.precision, self.uses = precision, UseDef(graph)
        self._axes: dict[Operator, Axis] = {}
        self.turning: list[Operator] = []
        """The operators that put the input's values in order of time."""
        self.origin, numbers = graph.input, np.arange(graph.input.size)
        in_time = numbers.reshape(-1, size).T.ravel() if channels_first else numbers
        while not np.array_equal(numbers.ravel(), in_time):
            op = self.uses.sole_consumer(self.origin, Trait.RESHAPE, "TRANSPOSE", "QUANTIZE")
            if not op:
                return
            if op.kind == "TRANSPOSE":
                (numbers,) = compute(op, [numbers.reshape(op.source.shape), op.constant(1)])
            self.turning.append(op)
            self.origin = op.output
        clears = is_screened(graph, precision) and precision.clears_unread
        is_cleared = unread_elements(graph).ravel()[in_time] if clears else 0 * in_time
        self[self.origin] = TensorTimeline(
            size, 1, *_longest_steady_run(is_cleared.reshape(size, -1))
        )
        for op in graph.operators:
            if len(op.outputs) == 1 and op not in self.turning and (found := self._of_result(op)):
                self[op.output] = found

    def time_axis(self, tensor: Tensor) -> int | None:
        """The axis that counts its columns, unless a reshape has merged it with others."""
        axis = next((axis for axis, extent in enumerate(tensor.shape) if extent > 1), None)
        return axis if axis is not None and tensor.shape[axis] == self[tensor].length else None

    def column_size(self, tensor: Tensor) -> int:
        return tensor.size // self[tensor].length

    def column_bytes(self, tensor: Tensor) -> int:
        return tensor.nbytes // self[tensor].length

    def behind_views(self, tensor: Tensor) -> tuple[Tensor, int, int]:
        """The tensor that this one reshapes and pads, and the padding before and after it."""
        before = after = 0
        while tensor is not self.origin and (
            op := self.uses.producer(tensor, Trait.RESHAPE, "PAD")
        ):
            margins = self._margins(op) if op.kind == "PAD" else (0, 0)
            tensor, before, after = op.source, before + margins[0], after + margins[1]
        return tensor, before, after

    def window_axis(self, op: Operator) -> Axis:
        """How a convolution or pool moves along time."""
        if op not in self._axes:
            window = Window.of(op)
            self._axes[op] = window.rows if self.time_axis(op.source) == 1 else window.columns
        return self._axes[op]

    def fit(self, op: Operator, operand: int) -> Fit | None:
        """How an operand's exponent is fitted to all of its columns, or None if it is not."""
        precision = self.precision
        if not precision.is_fixed(op):
            return None
        gains = precision.gains(op, operand)
        if op.has(Trait.CONVOLUTION):
            return Fit(
                gains=gains,
                lowest_exponent=precision.layers[op].lowest_input_exponent,
                is_rectified=op in precision.rectified,
                is_fitted=precision.is_fitted(op),
            )
        is_block = op.input(operand) in precision.slacks
        is_fitted = (op, operand) in precision.refitted if is_block else not is_gate(op)
        return Fit(gains=gains) if is_fitted else None

    def _margins(self, pad: Operator) -> tuple[int, int]:
        """The columns that a PAD puts before and after."""
        before, after = pad.constant("paddings")[self.time_axis(pad.source)].tolist()
        return before, after

    def _of_result(self, op: Operator) -> TensorTimeline | None:
        """The timeline of an operator's output, or None if it cannot be computed by column."""
        sources = op.computed_inputs
        if not sources or not all(tensor in self for tensor in sources):
            return None
        if op.has(Trait.RESHAPE):
            return self[op.source]
        if any(self.time_axis(tensor) is None for tensor in sources) or not self._rounds_alike(op):
            return None
        if op.has(Trait.ELEMENTWISE) or op.kind == "CONCATENATION":
            return self._of_columnwise(op)
        if not op.matches("PAD", Trait.CONVOLUTION, Trait.POOL) or sources != [op.source]:
            return None
        source = self[op.source]
        if op.kind == "PAD":
            before, after = self._margins(op)
            length = before + source.length + after
            padded = TensorTimeline(
                length, source.stride, before + source.first, before + source.end
            )
            return padded if op.constant("paddings").sum() == before + after else None
        axis, time = self.window_axis(op), self.time_axis(op.source)
        if time not in (1, 2) or math.prod(op.output.shape[:time]) > 1:
            return None
        # A pool leaves its padding out, so no value can stand in for it.
        return None if op.has(Trait.POOL) and axis.padding else source.through(axis)

    def _of_columnwise(self, op: Operator) -> TensorTimeline | None:
        """The output's timeline, where each column depends on the same column of each input."""
        lines, shape = [self[tensor] for tensor in op.computed_inputs], op.output.shape
        axis = next(axis for axis, extent in enumerate(shape) if extent > 1) - len(shape)
        for tensor in filter(None, op.inputs):
            if tensor.data is None:
                fits = self.time_axis(tensor) == len(tensor.shape) + axis
            else:
                fits = (
                    op.kind != "CONCATENATION" and math.prod(tensor.shape[: axis + 1 or None]) == 1
                )
            if not fits:
                return None
        if {(line.length, line.stride) for line in lines} != {(shape[axis], lines[0].stride)}:
            return None
        first, end = max(line.first for line in lines), min(line.end for line in lines)
        return replace(lines[0], first=first, end=end)

    def _rounds_alike(self, op: Operator) -> bool:
        """Whether computing some columns rounds exactly as computing all of them does."""
        precision = self.precision
        if not precision.is_fixed(op):
            return True
        column = math.gcd(*map(self.column_size, op.computed_inputs))
        operands = [0] if op.has(Trait.CONVOLUTION) else [*range(len(op.inputs)), OUTPUT]
        # A pool that is folded into a convolution is not refitted, whatever its form.
        is_unsure = op.has(Trait.POOL) and (op, 0) in precision.refitted
        return not is_unsure and all(column % len(precision.gains(op, n)) == 0 for n in operands)


def _longest_steady_run(is_cleared: Array) -> tuple[int, int]:
    """The start and end of the longest run of samples with no extra channel set to zero.

    `is_cleared` marks the inputs that are zeroed as unread, as [sample, channel]. A channel that is
    zeroed in every sample does not break a run.
    """
    is_steady = (is_cleared == is_cleared.min(axis=0)).all(axis=1)
    runs = np.flatnonzero(np.diff(is_steady, prepend=False, append=False)).reshape(-1, 2).tolist()
    first, end = max(runs, key=lambda run: run[1] - run[0], default=(0, 0))
    return first, end

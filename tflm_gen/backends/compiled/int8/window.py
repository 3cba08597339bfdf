"""The geometry of a sliding window, as tg_window.h takes it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace

from tflm_gen.backends.compiled.program import Place, ShapeStruct
from tflm_gen.backends.compiled.program_builder import ProgramBuilder
from tflm_gen.ir.graph import Operator
from tflm_gen.ir.operators.windows import sweeps


@dataclass(frozen=True)
class Axis:
    input_size: int = 1
    input_pitch: int = 0
    size: int = 1
    stride: int = 1
    dilation: int = 1
    padding: int = 0
    output_size: int = 1
    output_pitch: int = 0

    def span(self, count: int) -> int:
        """How many pixels `count` neighbouring windows cover."""
        return (count - 1) * self.stride + (self.size - 1) * self.dilation + 1

    @property
    def is_padded(self) -> bool:
        return self.padding > 0 or self.span(self.output_size) > self.input_size


@dataclass(frozen=True)
class Window:
    rows: Axis
    columns: Axis
    is_swapped: bool = False
    """Whether the rows are the tensor's columns."""

    def __iter__(self) -> Iterator[Axis]:
        return iter((self.rows, self.columns))

    def swapped(self) -> "Window":
        return Window(self.columns, self.rows, not self.is_swapped)

    def shape(self) -> ShapeStruct:
        pairs = {f.name: tuple(getattr(axis, f.name) for axis in self) for f in fields(Axis)}
        return ShapeStruct("tg_window_t", pairs, "window")


def window_of(op: Operator, pad: Operator | None = None) -> Window:
    """The window of `op` on its input, or on the input of the PAD before it."""
    source, (*_, width, channels) = op.input().shape, op.output.shape
    margins = pad.constant(1)[-3:-1].tolist() if pad else []
    margins = [[0, 0]] * (2 - len(margins)) + margins
    axes = []
    for sweep, (before, after) in zip(sweeps(op), margins, strict=True):
        size, padding = sweep.extent - before - after, sweep.margins[0] + before
        axes.append(
            Axis(size, 0, sweep.taps, sweep.stride, sweep.dilation, padding, sweep.positions)
        )
    rows, columns = axes
    return Window(
        replace(rows, input_pitch=columns.input_size * source[3], output_pitch=width * channels),
        replace(columns, input_pitch=source[3], output_pitch=channels),
    )


@contextmanager
def each_batch(
    builder: ProgramBuilder, count: int, *whole: tuple[Place, int]
) -> Iterator[list[Place]]:
    """The places of one batch in each of these tensors, which come with their sizes."""
    if count == 1:
        yield [place for place, _ in whole]
    else:
        with builder.loop("batch", count) as batch:
            yield [place.moving(batch, size // count) for place, size in whole]

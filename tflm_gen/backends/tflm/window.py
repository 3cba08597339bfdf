"""The geometry of a convolution, as ESP-NN sees it."""

from dataclasses import dataclass

from tflm_gen.ir.graph import Operator
from tflm_gen.ir.operators.windows import Sweep, sweeps


class Axis(Sweep):
    @property
    def padding(self) -> int:
        """On both sides together."""
        return sum(self.margins)

    @property
    def before(self) -> int:
        """The padding in front, which is all that ESP-NN is told."""
        return self.margins[0]

    @property
    def overhang(self) -> int:
        """What the S3 kernels append to an input that has no padding in front."""
        return max(0, self.positions * self.stride + self.taps - 1 - self.extent)


@dataclass(frozen=True)
class Window:
    y: Axis
    x: Axis
    channels: int
    output_channels: int

    @classmethod
    def of(cls, op: Operator) -> "Window":
        y, x = (Axis(**vars(sweep)) for sweep in sweeps(op))
        return cls(y, x, op.input().shape[3], op.output.shape[3])

    @property
    def taps(self) -> int:
        return self.y.taps * self.x.taps

    @property
    def pixels(self) -> int:
        return self.y.extent * self.x.extent

    @property
    def output_pixels(self) -> int:
        return self.y.positions * self.x.positions

    @property
    def padded_pixels(self) -> int:
        return (self.y.extent + 2 * self.y.before) * (self.x.extent + 2 * self.x.before)

    @property
    def overhung_pixels(self) -> int:
        return (self.y.extent + self.y.overhang) * (self.x.extent + self.x.overhang)

    @property
    def is_padded_before(self) -> bool:
        return bool(self.y.before or self.x.before)

    @property
    def has_overhang(self) -> bool:
        return bool(self.y.overhang or self.x.overhang)

    @property
    def is_pointwise(self) -> bool:
        return self.taps == self.y.stride == self.x.stride == 1

    @property
    def is_3_by_3(self) -> bool:
        return self.y.taps == self.x.taps == 3

    @property
    def row_bytes(self) -> int:
        """Of one row of a filter."""
        return self.x.taps * self.channels

    @property
    def filter_bytes(self) -> int:
        return self.taps * self.channels

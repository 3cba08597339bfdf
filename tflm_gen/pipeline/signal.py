"""What flows from one stage to the next."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tflm_gen.ir.graph import Array

Encode = Callable[[Array], Array]
"""From preprocessed frames [N, rows, columns, 3] to real embeddings [N, size]."""

FULL_SCALE_COUNTS = 32768
_BATCH_VALUES = 1 << 19


@dataclass(frozen=True)
class Column:
    name: str
    unit: float = 1
    """The size of 1 as the chip holds it, in the spec's units."""
    full_scale: float = 1
    """As the chip holds it."""


@dataclass(frozen=True)
class Signal:
    """The values that a stage takes or gives, for one sample or one window."""

    columns: tuple[Column, ...]
    dtype: str = "float32"
    """As the chip holds them. A sensor's counts are int16."""
    kind: str = "channel"
    """What a column is, in the user's words: "channel", "landmark value", "colour" or "feature"."""
    pixels: tuple[int, ...] = ()
    """The rows and columns of a frame, in which each pixel has all of `columns`."""
    is_normalized: bool = False
    zero_point: int | None = None
    """Set if they are a model's output, whose unit and zero point follow from training."""
    is_bounded: bool = False
    """Whether no float passes twice its full scale."""

    about: str = ""
    """What a sample is, for applications, where its columns' names do not say."""

    @property
    def shape(self) -> tuple[int, ...]:
        return *self.pixels, len(self.columns)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * np.dtype(self.dtype).itemsize

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def units(self) -> Array:
        return np.array([column.unit for column in self.columns])

    @property
    def full_scales(self) -> Array:
        return np.array([column.full_scale for column in self.columns])

    @property
    def is_counts(self) -> bool:
        return self.kind == "channel" and self.dtype != "float32"

    def limits(self) -> tuple[Array, Array] | None:
        """The lowest and the highest that each column can be as the chip holds it, if known."""
        if self.zero_point is not None and self.dtype != "float32":
            steps, ones = np.iinfo(self.dtype), np.ones(len(self.columns))
            return (steps.min - self.zero_point) * ones, (steps.max - self.zero_point) * ones
        if self.is_counts:
            # Whatever full scale a stage gives, its type and the scaling's C allow for this much.
            largest = np.full(len(self.columns), FULL_SCALE_COUNTS * (1 + (self.dtype != "int16")))
            return -largest, largest
        return (-2 * self.full_scales, 2 * self.full_scales) if self.is_bounded else None

    def stored(self, values: Array) -> Array:
        """A sensor's values as the chip holds them. Counts round halves away from zero."""
        if not self.is_counts:
            return np.asarray(values, self.dtype)
        steps = values / self.units
        steps[np.isnan(steps)] = 0
        steps.clip(-FULL_SCALE_COUNTS, FULL_SCALE_COUNTS - 1, out=steps)
        steps += np.copysign(0.5, steps)
        return steps.astype(self.dtype)  # which truncates


@dataclass(frozen=True)
class Windows:
    inputs: Array
    """float32, one for each window: normalized, but not yet quantized."""
    ends: Array
    """How many samples had been consumed when each was complete."""
    rejected: Array
    """Whether each holds a sample that a stage rejected."""


def batches(count: int, item_size: int) -> list[slice]:
    """Cuts `count` items into runs of bounded size. There is always one run."""
    step = max(1, _BATCH_VALUES // max(1, item_size))
    return [slice(start, start + step) for start in range(0, max(1, count), step)]

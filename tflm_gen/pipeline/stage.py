"""The interface of a stage."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

from tflm_gen.errors import Problem
from tflm_gen.ir.graph import Array, Graph
from tflm_gen.pipeline.part import Part
from tflm_gen.pipeline.sensors.source import AXES
from tflm_gen.pipeline.signal import Encode, Signal
from tflm_gen.pipeline.spec import Spec


@dataclass(frozen=True)
class Models:
    """The graphs that a pipeline is built for. Checking a spec and training need none."""

    model: Graph | None = None
    encoder: Graph | None = None
    encode: Encode | None = None
    input_exponents: tuple[int, ...] = ()
    """If the model is to be given mantissas in place of floats: those of its deployment."""


class Stage(Part):
    """Turns one signal into another, in C on the chip and in NumPy for the reference.

    Its C defines `tg_<name>_apply(input, output)`. The manual has the other functions that
    it may define, and an example.
    """

    order: ClassVar[int]
    """Stages run in this order: for each sample below 100, and for each window above."""
    is_stateless: ClassVar[bool] = False
    """Whether a sample's result depends on no earlier sample, so that it may run in batches."""

    keeps_rows: ClassVar[bool] = False
    """After the window: whether it gives an `output` for each row, and not one for the whole."""

    input_buffer = ""
    """A C expression for the place where its input must be. Its function then takes no `input`."""
    output_buffer = ""
    """A C expression for the place where its output is. Its function then takes no `output`."""

    def __init__(self, spec: Spec, source: Signal, models: Models) -> None:
        super().__init__(spec, spec)
        self.source, self.models = source, models

    @property
    def is_chosen(self) -> bool:
        """Whether its first key is set. The others only adjust it."""
        return bool(getattr(self.spec, next(iter(self.section().model_fields))))

    @classmethod
    def runs_per_window(cls) -> bool:
        return cls.order > 100

    @classmethod
    def sample(cls, spec: Spec) -> Signal | None:
        """What a sample is, if this stage settles that in place of `sensor.channels`."""
        return None

    @cached_property
    def output(self) -> Signal:
        return self.source

    @property
    def output_count(self) -> int:
        """How many values one run writes."""
        return self.output.size * (self.spec.window.size if self.keeps_rows else 1)

    def apply(self, values: Array) -> Array:
        """The reference, on values as the chip holds them: [streams, samples, ...] or, after the
        window, [windows, ...]."""
        raise NotImplementedError

    def apply_and_reject(self, values: Array) -> tuple[Array, Array | bool]:
        """`apply`, and which samples spoil their windows. Such a stage's C also defines
        `bool tg_<name>_rejects(void)`."""
        return self.apply(values), False

    def error(self, values: Array, inherited: Array | float) -> Array | float:
        """A bound on the error of the chip's output for these inputs, beyond float rounding."""
        return inherited

    def instructions(self) -> float:
        """About what one run takes on RISC-V."""
        return 10 * self.output.size

    def model_problems(self, model: Graph) -> Iterator[Problem]:
        """Every problem between this stage and the models."""
        yield from ()

    def size_cure(self, input_size: int) -> str | None:
        """A change to its keys that would give the model an input of this size."""
        return None

    @property
    def label(self) -> str:
        """Its name in a profile."""
        return self.name

    @property
    def function(self) -> str:
        """Its C function, without the prefix."""
        return f"{self.name}_apply"

    def counts_problems(self, key: str) -> Iterator[Problem]:
        """The problems of a stage that needs a sensor's counts, if it does not get them."""
        sensor = self.spec.sensor
        assert sensor
        # A motion axis without its range is the sensor's to report.
        lacks_range = not all(sensor.full_scale(x) for x in sensor.channels if x not in AXES)
        if self.source.kind != "channel":
            yield Problem(f"`{key}` is for a sensor's channels", f"remove `{key}`", (key,))
        elif lacks_range:
            cause = f"`{key}` works on 16-bit counts, so every channel needs a range"
            cure = "add `sensor.range`, the largest value to expect"
            if sensor.accel or sensor.gyro:
                cure += "; `accel` and `gyro` serve only the channels accel_x to gyro_z"
            yield Problem(cause, cure, (key,))


def sides(shape: Iterable[int]) -> list[int]:
    return [side for side in shape if side != 1]


def shown(shape: Iterable[int]) -> str:
    return " x ".join(map(str, sides(shape))) or "1"

"""Brings values to the model's input: units, normalization and quantization in one step."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Annotated, Literal, cast

import numpy as np
from pydantic import BeforeValidator

from tflm_gen.backends.input_range import InputRange
from tflm_gen.errors import Problem
from tflm_gen.frontend.section import ONE_OR_MORE, Positive, Section
from tflm_gen.ir.graph import Array
from tflm_gen.pipeline.constants import Constant, CType, Row
from tflm_gen.pipeline.signal import Signal
from tflm_gen.pipeline.spec import Bounded, Spec
from tflm_gen.pipeline.stage import Models, Stage

_LARGEST_MEAN = 1e5
"""In deviations. Beyond it, float32's rounding of the mean passes 1% of a deviation."""


class Normalize(Section):
    mean: Annotated[tuple[Bounded, ...], ONE_OR_MORE]
    """Subtracted from each channel or, with `features`, from each feature; or one for all."""
    std: Annotated[tuple[Positive, ...], ONE_OR_MORE]
    """What each is then divided by."""


def _either(value: object) -> object:
    """Settles which form it is, so that a fault is reported for that form alone."""
    if isinstance(value, str) and value != "window":
        raise ValueError("write `window`, or {mean: [...], std: [...]}")
    return value if value in ("window", None) else Normalize.model_validate(value)


class ScalingKeys(Section):
    normalize: Annotated[Normalize | Literal["window"] | None, BeforeValidator(_either)] = None
    """(x - mean) / std, as in training. With `window` in place of the two lists, each channel's
    own mean and population std in each window."""


class Scaling(Stage):
    """The last stage. On the chip it runs before the ring buffer, unless that holds takes to
    fit or a stage follows it."""

    name = "scaling"
    keys: ScalingKeys
    order = 1000
    label = "input"

    def __init__(self, spec: Spec, source: Signal, models: Models, rows: int = 0) -> None:
        """`rows` is given if it runs after the ring buffer, on that many rows."""
        super().__init__(spec, source, models)
        self.rows = rows

    @property
    def function(self) -> str:
        return "scaling_apply_to_rows" if self.rows else "scaling_apply"

    @property
    def is_normalizing(self) -> bool:
        return bool(fixed_normalization(self.spec)) and not self.source.is_normalized

    @property
    def is_used(self) -> bool:
        """Whether the chip has anything to do."""
        is_plain = self.source.dtype == self.output.dtype == "float32" and set(
            self.source.units
        ) == {1}
        return not self.source.pixels and (self.is_normalizing or not is_plain)

    @cached_property
    def output(self) -> Signal:
        model = self.models.model
        dtype = model.input.dtype if model else "float32"
        return replace(self.source, dtype="int32" if self.models.input_exponents else dtype)

    def input_range(self) -> InputRange | None:
        """That of its results for one sample or window, if it is known."""
        if not (limits := self.source.limits()):
            return None
        low, high = (
            side * self.source.units if self.source.is_normalized else self.apply(side)
            for side in limits
        )
        is_whole = self.source.dtype != "float32"
        return InputRange(low, high, (high - low) / (limits[1] - limits[0]) * is_whole)

    def apply(self, values: Array) -> Array:
        """The normalized values, in real numbers and not yet quantized."""
        if self.source.is_normalized:
            return values
        mean, std = normalization(self.spec, self.source)
        return np.asarray((values * self.source.units - mean) / std)

    def instructions(self) -> float:
        return (15 if self.models.input_exponents else 35) * self.source.size * (self.rows or 1)

    def ram_bytes(self) -> int:
        return 24 * len(self._scales())

    def _scales(self) -> list[Row]:
        """The rows of the C's table of scales: one for each column, or one for all."""
        source = self.source
        if not (
            self.is_normalizing
            or len(set(source.units)) > 1
            or len(self.models.input_exponents) > 1
        ):
            return [Row({"unit": source.units[0], "mean": 0.0, "std": 1.0}, "every value")]
        rows = zip(source.columns, *normalization(self.spec, source), strict=True)
        return [
            Row({"unit": float(c.unit), "mean": mean, "std": std}, c.name) for c, mean, std in rows
        ]

    def switches(self) -> Mapping[str, object]:
        return {
            "integer_values": self.source.dtype != "float32",
            "zero_point": self.source.dtype != "float32" and self.source.zero_point is not None,
            "mean_subtraction": self.is_normalizing,
        }

    def constants(self) -> Iterator[Constant]:
        source, scales = self.source, self._scales()
        yield Constant("unscaled_t", CType(source.dtype), f"each {source.kind}, before scaling")
        yield Constant("scaled_t", CType(self.output.dtype), "as the model is given it")
        yield Constant("UNSCALED_SIZE", source.size, "values")
        yield Constant("SCALE_COUNT", len(scales))
        about = "the model was trained on (value * unit - mean) / std"
        is_trained = self.is_normalizing or source.zero_point is not None
        yield Constant("SCALES", scales, about, "trained" if is_trained else "config")
        if self.switches()["zero_point"]:
            yield Constant("UNSCALED_ZERO_POINT", source.zero_point, header="trained")
        if self.output.dtype != "float32" and not self.models.input_exponents:
            limits = np.iinfo(self.output.dtype)
            yield Constant("INPUT_MIN", limits.min)
            yield Constant("INPUT_MAX", limits.max)


def fixed_normalization(spec: Spec) -> Normalize | None:
    given = cast(ScalingKeys, spec).normalize
    return given if isinstance(given, Normalize) else None


def normalization(spec: Spec, signal: Signal) -> tuple[Array, Array]:
    """The mean and std of each column."""
    given, count = fixed_normalization(spec), len(signal.columns)
    mean, std = (given.mean, given.std) if given else ((0.0,), (1.0,))
    return np.broadcast_to(mean, count), np.broadcast_to(std, count)


def normalize_problems(spec: Spec, signal: Signal) -> Iterator[Problem]:
    """Checks `normalize` against the signal that it applies to."""
    if not (given := fixed_normalization(spec)) or not (names := signal.names):
        return
    for name, values in (("mean", given.mean), ("std", given.std)):
        if len(values) not in (1, len(names)):
            cause = f"found {len(values)} values for {len(names)} {signal.kind}s"
            cure = f"give one for each, from {names[0]} to {names[-1]}"
            yield Problem(cause, cure, ("normalize", name))
    cure = "write 1 for a value that never varied in training"
    if min(given.std, default=1) < 1e-20:
        yield Problem("dividing by so small a number overflows", cure, ("normalize", "std"))
    elif {len(given.mean), len(given.std)} <= {1, len(names)} and not signal.pixels:
        for name, mean, std in zip(names, *normalization(spec, signal), strict=True):
            if abs(mean) > _LARGEST_MEAN * std:
                cause = f"{name} has a std of {std:g} beside a mean of {mean:g}, "
                cause += "so the model would be given rounding errors"
                yield Problem(cause, cure, ("normalize", "std"))

"""Tensors in fixed point: 32-bit mantissas with one exponent that is found at run time."""

from dataclasses import dataclass, field

import numpy as np

from tflm_gen.backends.compiled.program import (
    Call,
    InPlace,
    Kernel,
    ParameterStruct,
    Place,
    ShapeStruct,
    table,
)
from tflm_gen.backends.compiled.program_builder import ProgramBuilder, Value
from tflm_gen.backends.compiled.real import balance, forms
from tflm_gen.ir.graph import Array, Operator, Tensor

LOWEST_EXPONENT = -126
WORD_BYTES = 4
TO_FLOAT = "Turns fixed point into floats"
_HEADER = "floating/tg_fixed_tensor.h"
_FROM_FLOAT = Kernel("tg_fixed_from_float", _HEADER, 400, ("fixed_point",))
_SATURATE = Kernel("tg_fixed_from_float_saturated", _HEADER, 100, ("fixed_point",))
_TIGHTEN = Kernel("tg_fixed_tighten", _HEADER, 150, ("fixed_point",))
_LOGITS_TO_FLOAT = Kernel("tg_fixed_logits_to_float", _HEADER, 200, ("fixed_point",))
_TO_FLOAT = Kernel("tg_fixed_to_float", _HEADER, 200, ("fixed_point",))


@dataclass(frozen=True)
class Fixed:
    """The encoding of a fixed-point tensor."""

    exponent: Place
    slack: int = 0
    """About how many bits it has given up since its exponent last followed its values."""

    def decode(self, builder: ProgramBuilder, tensor: Tensor, place: Place) -> Place:
        floats = builder.allocate("float32", tensor.size)
        call = self.to_float(place, floats, tensor.size)
        builder.step("to_float", [], call, overlaps=[InPlace(floats, place)], about=TO_FLOAT)
        return floats

    def moved(self, builder: ProgramBuilder, op: Operator) -> "Fixed | None":
        return self if forms.keeps_exponent(op) else None

    def to_float(self, mantissas: Place, floats: Place, count: int) -> Call:
        return _TO_FLOAT(count, mantissas, self.exponent, floats)


@dataclass(frozen=True)
class Block:
    """Where a fixed-point tensor is."""

    mantissas: Place
    encoding: Fixed

    @property
    def exponent(self) -> Place:
        return self.encoding.exponent

    @property
    def value(self) -> Value:
        return Value(self.mantissas, self.encoding)


@dataclass(frozen=True)
class Padding:
    """A border for [images, rows, columns, channels]."""

    shape: tuple[int, ...]
    down: tuple[int, int] = (0, 0)
    across: tuple[int, int] = (0, 0)

    @property
    def padded(self) -> tuple[int, ...]:
        images, rows, columns, channels = self.shape
        return images, rows + sum(self.down), columns + sum(self.across), channels

    @property
    def size(self) -> int:
        return int(np.prod(self.padded))

    @property
    def added(self) -> int:
        return self.size - int(np.prod(self.shape))

    def fields(self) -> dict[str, int]:
        images, rows, columns, channels = self.shape
        above, below = (count * self.padded[2] * channels for count in self.down)
        left, right = (count * channels for count in self.across)
        if not left + right:
            rows, columns = 1, rows * columns
        sizes = {"images": images, "rows": rows, "row_size": columns * channels}
        borders = {"above": above, "below": below, "left": left, "right": right}
        return sizes | {name: size for name, size in borders.items() if size}


@dataclass(frozen=True)
class Fit:
    """What a reader asks of a tensor that is brought into fixed point for it."""

    padding: Padding | None = None
    gains: Array = field(default_factory=lambda: np.zeros(1, int))
    lowest_exponent: int | None = None
    keep_zeros: bool = False
    purpose: str = ""
    """The end of the step's comment."""


def new_block(builder: ProgramBuilder, count: int, slack: int = 0, role: str = "output") -> Block:
    mantissas = builder.allocate("int32", count, role)
    return Block(mantissas, Fixed(builder.allocate("int32", 1, f"{role}_exponent"), slack))


def stored_block(builder: ProgramBuilder, tensor: Tensor) -> Block | None:
    """The tensor's block, if it is in fixed point already."""
    value = builder.value(tensor)
    return Block(value.place, value.encoding) if isinstance(value.encoding, Fixed) else None


def constant_block(*values: Array) -> list[Block]:
    """Constants with one exponent."""
    finite = [
        np.nan_to_num(np.asarray(part, np.float64), posinf=2.0**128, neginf=-(2.0**128))
        for part in values
    ]
    largest = max(np.abs(part).max() for part in finite)
    exponent = int(np.frexp(largest)[1]) - 31 if largest else LOWEST_EXPONENT
    encoding = Fixed(table("exponent", np.array([exponent], np.int32)))
    mantissas = [np.trunc(np.ldexp(part, -exponent)).astype(np.int32) for part in finite]
    return [
        Block(table("constant", part, "In units of 2^exponent."), encoding) for part in mantissas
    ]


def input_block(builder: ProgramBuilder, op: Operator, index: int, most_slack: int) -> Block:
    """An input in fixed point, as it is stored if it has no more slack than the reader allows."""
    block = stored_block(builder, op.input(index))
    if block and block.encoding.slack <= most_slack:
        return block
    if not block and op.options.get("saturates"):
        return _saturated(builder, op.input(index))
    return fitted(builder, op.input(index), Fit(gains=balance.gains(op, index)))


def _saturated(builder: ProgramBuilder, tensor: Tensor) -> Block:
    source, target = builder.read(tensor), new_block(builder, tensor.size)
    call = _SATURATE(tensor.size, source, target.mantissas, target.exponent)
    about = "Turns floats into fixed point, as far as the next activation tells them apart"
    builder.step("to_fixed", [], call, overlaps=[InPlace(target.mantissas, source)], about=about)
    return target


def fitted(builder: ProgramBuilder, tensor: Tensor, fit: Fit, target: Block | None = None) -> Block:
    """Add the step that gives a tensor the lowest exponent that it can have, and any padding."""
    padding = fit.padding or Padding((1, 1, 1, tensor.size))
    target = target or new_block(builder, padding.size)
    block = stored_block(builder, tensor) if tensor.data is None else constant_block(tensor.data)[0]
    fields = {f"padding.{name}": size for name, size in padding.fields().items()}
    fields |= {"lowest_bit": int(not fit.keep_zeros)}
    fields |= {} if block else {"channels": len(fit.gains)}
    shape = ShapeStruct("tg_fixed_fit_t", fields)
    floor = None
    if fit.lowest_exponent is not None:
        floor = ParameterStruct(
            "tg_fixed_floor_t", {"lowest_exponent": fit.lowest_exponent}, "floor"
        )
    if block:
        source = block.mantissas
        call = _TIGHTEN(shape, floor, source, block.exponent, target.mantissas, target.exponent)
    else:
        source = builder.read(tensor)
        unit = "Each channel is stored times 2 to this power."
        gains = table("gains", fit.gains.astype(np.int8), unit) if len(fit.gains) > 1 else None
        call = _FROM_FLOAT(shape, floor, gains, source, target.mantissas, target.exponent)
    overlap = InPlace(target.mantissas, source, padding.added * WORD_BYTES)
    about = "Fits the exponent to the values" if block else "Turns floats into fixed point"
    about += ", and pads them" * bool(padding.added) + fit.purpose
    builder.step("rescale" if block else "to_fixed", [], call, overlaps=[overlap], about=about)
    return target


def logits_as_floats(builder: ProgramBuilder, block: Block, gains: Array) -> Value:
    floats = builder.allocate("float32", gains.size)
    stored = table("gains", gains.astype(np.int8), "Each logit is stored times 2 to this power.")
    call = _LOGITS_TO_FLOAT(gains.size, stored, block.mantissas, block.exponent, floats)
    builder.step("to_float", [], call, overlaps=[InPlace(floats, block.mantissas)], about=TO_FLOAT)
    return Value(floats)


def note_if_emulated(builder: ProgramBuilder, op: Operator) -> None:
    """Tell the user of an operator that stays float on a chip without an FPU."""
    if not builder.chip.has_fpu:
        builder.notes.append(
            f"{op.kind} stays in floating point for accuracy, which is slow without an FPU."
        )

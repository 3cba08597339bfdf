"""Block floating point: 32-bit mantissas that share one exponent, found at run time."""

from dataclasses import dataclass, field

import numpy as np

from tflm_gen.backends.compiled.program import (
    Argument,
    Call,
    Fields,
    InPlace,
    Kernel,
    ParameterStruct,
    Place,
    ShapeStruct,
    Switch,
    table,
)
from tflm_gen.backends.compiled.program_builder import ProgramBuilder, Value
from tflm_gen.ir.definition import Trait
from tflm_gen.ir.graph import Array, Operator, Tensor
from tflm_gen.ir.window import Axis, Window

LOWEST_EXPONENT = -126
WORD_BYTES = 4
TO_FLOAT = "Turns fixed point into floats"
_FROM_FLOAT = Kernel("tg_fixed_from_float", 400, (Switch.FIXED_POINT,))
_SATURATE = Kernel("tg_fixed_from_float_saturated", 100, (Switch.FIXED_POINT,))
_TIGHTEN = Kernel("tg_fixed_tighten", 150, (Switch.FIXED_POINT,))
_LOGITS_TO_FLOAT = Kernel("tg_fixed_logits_to_float", 200, (Switch.FIXED_POINT,))
_TO_FLOAT = Kernel("tg_fixed_to_float", 200, (Switch.FIXED_POINT,))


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
        return self if op.has(Trait.REARRANGES) else None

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
class Fit:
    """What a reader asks of a tensor that is brought into fixed point for it."""

    window: Window | None = None
    """That of the layer, whose padding it gets."""
    gains: Array = field(default_factory=lambda: np.zeros(1, int))
    lowest_exponent: int | None = None
    keep_zeros: bool = False
    purpose: str = ""
    """The end of the step's comment."""


def padding_fields(window: Window) -> dict[str, int]:
    """A tg_padding_t."""
    rows, columns, channels = window.rows.extent, window.columns.extent, window.channels
    above, below = (n * window.columns.padded_extent * channels for n in window.rows.margins)
    left, right = (n * channels for n in window.columns.margins)
    if not left + right:
        rows, columns = 1, rows * columns
    sizes = {"images": window.images, "rows": rows, "row_size": columns * channels}
    borders = {"above": above, "below": below, "left": left, "right": right}
    return sizes | {name: size for name, size in borders.items() if size}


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
    if not block and op in builder.precision.saturating:
        return _saturated(builder, op.input(index))
    return fitted(builder, op.input(index), Fit(gains=builder.precision.gains(op, index)))


def _saturated(builder: ProgramBuilder, tensor: Tensor) -> Block:
    source, target = builder.read(tensor), new_block(builder, tensor.size)
    call = _SATURATE(tensor.size, source, target.mantissas, target.exponent)
    about = "Turns floats into fixed point, as far as the next activation tells them apart"
    builder.step("to_fixed", [], call, overlaps=[InPlace(target.mantissas, source)], about=about)
    return target


def fitted(builder: ProgramBuilder, tensor: Tensor, fit: Fit, target: Block | None = None) -> Block:
    """Add the step that gives a tensor the lowest exponent that it can have, and any padding."""
    window = fit.window or Window(Axis(), Axis(), tensor.size, tensor.size)
    added = window.padded_size - tensor.size
    target = target or new_block(builder, window.padded_size)
    block = stored_block(builder, tensor) if tensor.data is None else constant_block(tensor.data)[0]
    fields: dict[str, Argument] = {"padding": Fields(padding_fields(window))}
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
    overlap = InPlace(target.mantissas, source, added * WORD_BYTES)
    about = "Fits the exponent to the values" if block else "Turns floats into fixed point"
    about += ", and pads them" * bool(added) + fit.purpose
    builder.step("rescale" if block else "to_fixed", [], call, overlaps=[overlap], about=about)
    return target


def logits_as_floats(builder: ProgramBuilder, block: Block, gains: Array) -> Value:
    floats = builder.allocate("float32", gains.size)
    stored = table("gains", gains.astype(np.int8), "Each logit is stored times 2 to this power.")
    call = _LOGITS_TO_FLOAT(gains.size, stored, block.mantissas, block.exponent, floats)
    builder.step("to_float", [], call, overlaps=[InPlace(floats, block.mantissas)], about=TO_FLOAT)
    return Value(floats)


def note_if_emulated(builder: ProgramBuilder, op: Operator) -> None:
    """Notes for the user that an operator runs in software floating point."""
    if builder.precision.is_soft(op):
        builder.notes.append(
            f"{op.kind} stays in floating point for accuracy, which is slow without an FPU."
        )

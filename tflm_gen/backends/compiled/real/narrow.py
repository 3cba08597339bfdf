"""Keeps int8 and float16 weights narrow in flash: whole numbers, and a scale for each filter."""

from dataclasses import dataclass

import numpy as np

from tflm_gen.backends.compiled.program import Argument, ParameterStruct
from tflm_gen.backends.compiled.real.weights import bias_rows, grouped_weights
from tflm_gen.ir.graph import Array, Operator

_INT8_STEPS = 127
_HALF_DIGITS, _HALF_SHIFTS = 11, 15


@dataclass(frozen=True)
class Narrow:
    """weight = the whole number that a code stands for * its filter's step."""

    codes: Array
    """Grouped. An int8 is its number. An int16 is a signed 12-bit number, then 4 bits that say how
    far to shift it up."""
    steps: Array
    """As [group, filter, 1, 1, 1]. None is negative."""

    @property
    def numbers(self) -> Array:
        codes = self.codes.astype(np.int64)
        return np.asarray(codes if self.codes.dtype == np.int8 else codes >> 4 << (codes & 15))

    def fields(self, shift: int | None) -> dict[str, Argument]:
        """Its fields in a kernel's shape. In integers, each number is taken times 2^shift."""
        stored = f"TG_STORED_{'INT8' if self.codes.dtype == np.int8 else 'HALF'}"
        scaling = ParameterStruct("tg_narrow_t", {"shift": shift}, "narrow")
        return {"stored": stored} if shift is None else {"stored": stored, "narrow": scaling}


def narrow_weights(op: Operator) -> Narrow | None:
    """None unless the file stores them narrow."""
    if not op.weights.stored_as:
        return None
    weights = np.nan_to_num(grouped_weights(op)).astype(np.float64)
    rows = weights.reshape(np.prod(weights.shape[:2]), -1)
    found = _int8(rows) if op.weights.stored_as == "int8" else _half(rows)
    if found is None:
        return None
    return Narrow(found[0].reshape(weights.shape), found[1].reshape(*weights.shape[:2], 1, 1, 1))


def float_operands(op: Operator) -> tuple[Array, Array, Narrow | None]:
    """For a kernel in floating point: the grouped weights or their codes, and the rows of the
    bias, which end with the steps of narrow weights."""
    if narrow := narrow_weights(op):
        rows = np.vstack([bias_rows(op), narrow.steps.ravel()], dtype=np.float32)
        return narrow.codes, rows, narrow
    return grouped_weights(op), bias_rows(op), None


def _int8(rows: Array) -> tuple[Array, Array] | None:
    """Finds each filter's step again, as the repairs may have moved and scaled the weights."""
    largest = np.abs(rows).max(axis=1, keepdims=True)
    shares, counts = rows / np.where(largest > 0, largest, 1), np.zeros(largest.shape)
    for count in range(_INT8_STEPS, 0, -1):
        left = np.flatnonzero(counts == 0)
        steps = shares[left] * count
        counts[left[np.abs(steps - np.rint(steps)).max(axis=1) < 1e-4]] = count
    if not counts.all():  # The scales run along another axis, or a weight is -128.
        return None
    codes = np.rint(shares * counts)
    squares = np.square(codes).sum(axis=1).clip(1)
    return codes.astype(np.int8), (codes * rows).sum(axis=1) / squares


def _half(rows: Array) -> tuple[Array, Array]:
    """Exact in a filter whose weights are below 4, and otherwise to 2^-27 of its largest."""
    exponents = np.frexp(np.abs(rows).max(axis=1, keepdims=True))[1] - _HALF_DIGITS - _HALF_SHIFTS
    numbers = np.ldexp(rows, -exponents)
    shifts = (np.frexp(numbers)[1] - _HALF_DIGITS).clip(0)
    codes = np.rint(np.ldexp(numbers, -shifts)) * 16 + shifts
    return codes.astype(np.int16), np.ldexp(1.0, exponents) * rows.any(axis=1, keepdims=True)

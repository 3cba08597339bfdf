"""Chooses how a convolution is cut into register tiles, by estimating the instructions of each way.

The choice depends on shapes alone, so retraining never changes it.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

from tflm_gen.pipeline.chips import Chip

MOST_POOLED = 9
MOST_TERMS = 192
"""A longer fixed-point sum is made in parts."""
_ALL_LAYERS_BYTES = {True: 10_000, False: 7000}
"""With and without an FPU. The other kernels need the rest of 12 KB."""
_MOST_SUMS = 32  # as in tg_real_convolve.h, like the next
_MOST_TAPS = 32
_MOST_POSITIONS = 12
_REACH = 512
"""Elements that a load can reach from one pointer."""

Triple = tuple[int, int, int]
"""Something for each of the channels, the kernel's rows and the kernel's columns."""


@dataclass(frozen=True)
class Geometry:
    """A convolution on its padded input. Steps are in input elements; pairs are down and across."""

    outputs: tuple[int, int]
    """After pooling."""
    pool: tuple[int, int]
    position_steps: tuple[int, int]
    filters: int
    """In each group."""
    terms: Triple
    term_steps: Triple


@dataclass(frozen=True)
class Tile:
    outputs: tuple[int, int]
    filters: int
    unrolled: Triple
    taps: tuple[Triple, ...]
    """The unrolled terms, in the order in which they are added."""
    code_bytes: int


@dataclass(frozen=True)
class TileBudget:
    is_fixed: bool
    registers: int
    """For sums and operands, and in fixed point for pointers too."""
    code_bytes: int

    @staticmethod
    def of(chip: Chip, layers: int) -> "TileBudget":
        """For a model with this many convolutions and dense layers."""
        code_bytes = min(max(_ALL_LAYERS_BYTES[chip.has_fpu] // layers, 300), 1500)
        if chip.has_fpu:
            return TileBudget(False, 16 if chip.isa == "xtensa" else 30, code_bytes)
        return TileBudget(True, 14 if chip.isa == "xtensa" else 27, code_bytes)


def choose_tile(geometry: Geometry, budget: TileBudget) -> Tile:
    options = (
        option
        for outputs, unrolled in product(_tile_sizes(geometry), _unrollings(geometry))
        for option in _costs(geometry, budget, outputs, unrolled)
    )
    return min(options, key=lambda option: option[0])[1]


def offset(geometry: Geometry, tap: Triple) -> int:
    return sum(index * step for index, step in zip(tap, geometry.term_steps, strict=True))


def _tile_sizes(geometry: Geometry) -> list[tuple[int, int]]:
    most = max(_MOST_POSITIONS // math.prod(geometry.pool), 1)
    rows, columns = (range(1, min(count, most) + 1) for count in geometry.outputs)
    return [*((1, count) for count in columns), *((count, 1) for count in rows[1:])]


def _unrollings(geometry: Geometry) -> list[Triple]:
    channels, rows, columns = (
        [n for n in range(1, min(count, _MOST_TAPS) + 1) if count % n == 0]
        for count in geometry.terms
    )
    ways = [(n, 1, 1) for n in channels if n <= 4] + [(1, n, 1) for n in rows[1:]]
    ways += [(1, 1, n) for n in columns[1:]]
    whole = (1, *geometry.terms[1:])
    return ways + [whole] * (min(whole[1:]) > 1 and math.prod(whole) <= _MOST_TAPS)


def _taps(geometry: Geometry, unrolled: Triple, along: int) -> tuple[Triple, ...]:
    """With a stride, taps a whole stride apart read the same inputs, so they go together."""
    taps = [(a, b, c) for a, b, c in product(*map(range, unrolled))]
    step, across = geometry.position_steps[along], 2 - along
    return tuple(
        sorted(
            taps,
            key=lambda t: (t[0], t[across], t[1 + along] * geometry.term_steps[1 + along] % step),
        )
    )


def _costs(
    geometry: Geometry, budget: TileBudget, outputs: tuple[int, int], unrolled: Triple
) -> Iterator[tuple[float, Tile]]:
    rows, columns = (count * pool for count, pool in zip(outputs, geometry.pool, strict=True))
    down, across = geometry.position_steps
    starts = [row * down + column * across for row, column in product(range(rows), range(columns))]
    taps = _taps(geometry, unrolled, along=int(columns >= rows))
    reads = [{start + offset(geometry, tap) for start in starts} for tap in taps]
    held = max(
        len(set().union(*reads[: n + 1]) & set().union(*reads[n:])) for n in range(len(taps))
    )
    loads = sum(1 if at < _REACH else 2 for at in set().union(*reads))
    turns = [count // part for count, part in zip(geometry.terms, unrolled, strict=True)]
    loops = [count for count in turns if count > 1]
    looping = 3 * sum(math.prod(loops[: n + 1]) for n in range(len(loops)))
    spare = 1 + (2 + 2 * max(len(loops), 1)) * budget.is_fixed
    tiles = math.prod(
        -(-count // size) for count, size in zip(geometry.outputs, outputs, strict=True)
    )
    for filters in range(1, min(geometry.filters, _MOST_SUMS // len(starts)) + 1):
        whole, rest = divmod(geometry.filters, filters)
        blocks = whole + (rest > 0)
        code_bytes = 100 + _tile_bytes(geometry, budget, len(starts), filters + rest, len(taps))
        spilled = max(len(starts) * filters + held + spare - budget.registers, 0)
        if (spilled or code_bytes > budget.code_bytes) and (filters, len(taps), *outputs) != (
            1,
            1,
            1,
            1,
        ):
            continue
        weights = geometry.filters * len(taps) * (1 + len(starts) * (1 + budget.is_fixed))
        body = weights + blocks * (loads + 2 * spilled)
        edges = blocks * (looping + 12) + 3 * len(starts) * geometry.filters + 10
        # The last term prefers less code where speed is much the same.
        cost = tiles * (math.prod(turns) * body + edges) + code_bytes / 8
        yield cost, Tile(outputs, filters, unrolled, taps, code_bytes)


def _tile_bytes(
    geometry: Geometry, budget: TileBudget, positions: int, filters: int, taps: int
) -> int:
    """About how much code starts, adds to and stores the sums."""
    in_parts = budget.is_fixed and math.prod(geometry.terms) > MOST_TERMS
    per_sum = (
        6 + 12 // math.prod(geometry.pool) + 24 * in_parts + taps * (7 if budget.is_fixed else 4)
    )
    return positions * filters * per_sum + 4 * taps * (filters + positions)

"""The cost model of tg_real_convolve.h: its register tiles, and the instructions of each."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import product

from tflm_gen.backends.compiled.lowering import Unsupported
from tflm_gen.backends.compiled.tiling import cheapest, tile_count
from tflm_gen.backends.target import Registers
from tflm_gen.ir.costs import macs
from tflm_gen.ir.definition import Trait
from tflm_gen.ir.graph import Graph, Operator
from tflm_gen.ir.operators.control import trip_count

MOST_POOLED = 9
_ALL_LAYERS_BYTES = {False: 10_000, True: 7000}
"""In floating and in fixed point. The other kernels need the rest of 12 KB."""
_LEAST_BYTES, _MOST_BYTES = 400, 3200
"""For one layer."""
_BYTE_PRICE = 1 / 8
"""So low that it only breaks near ties."""
_MOST_SUMS = 32  # as in tg_real_convolve.h, like the next
_MOST_TAPS = 32
_MOST_POSITIONS = 12
_REACH = 512
"""Elements that a load can reach from one pointer."""

Triple = tuple[int, int, int]
"""Something for each of the channels, the kernel's rows and the kernel's columns."""


@dataclass(frozen=True)
class LoopNest:
    """The kernel's loops. Steps are in elements of the padded input; pairs are down and across."""

    outputs: tuple[int, int]
    """After pooling."""
    pool: tuple[int, int]
    position_steps: tuple[int, int]
    filters: int
    """In each group."""
    terms: Triple
    term_steps: Triple
    part_channels: int
    """Fewer than the channels if the sums are made in parts."""
    is_exact: bool
    """Whether each sum has a second word."""
    skips_zeros: bool
    in_order: bool
    """Whether the terms must be added as TFLite adds them: by row, column and channel."""

    @property
    def is_in_parts(self) -> bool:
        return self.part_channels < self.terms[0]

    def takes_pairs(self, taps: int) -> bool:
        """Whether exact sums with so many unrolled terms use Winograd's inner product."""
        return self.is_exact and taps % 2 == 0 and self.filters > 2 and not self.skips_zeros


@dataclass(frozen=True)
class Tile:
    outputs: tuple[int, int]
    filters: int
    unrolled: Triple
    taps: tuple[Triple, ...]
    """The unrolled terms, in the order in which they are added."""
    instructions: float
    code_bytes: int


@dataclass(frozen=True)
class TileBudget:
    is_fixed: bool
    registers: int
    """For sums and operands, and in fixed point for pointers too."""
    code_bytes: int
    byte_price: float
    """Instructions that one more byte must save in one run of the layer."""

    @staticmethod
    def of(graph: Graph, op: Operator, registers: Registers, is_fixed: bool) -> "TileBudget":
        share, runs = _shares(graph)[op]
        code_bytes = min(max(int(_ALL_LAYERS_BYTES[is_fixed] * share), _LEAST_BYTES), _MOST_BYTES)
        count = registers.integers if is_fixed else registers.floats
        return TileBudget(is_fixed, count, code_bytes, _BYTE_PRICE / runs)


@lru_cache(maxsize=1)
def _shares(graph: Graph) -> dict[Operator, tuple[float, int]]:
    """Each linear layer's share of the code, and how often it runs. The share goes by the root of
    its work, as each further byte saves less."""
    runs = dict(_runs(graph))
    claims = {op: math.sqrt(count * macs(op)) for op, count in runs.items()}
    total = math.fsum(claims.values())
    return {op: (claim / total, runs[op]) for op, claim in claims.items()}


def _runs(graph: Graph, count: int = 1) -> Iterator[tuple[Operator, int]]:
    for op in graph.operators:
        if op.has(Trait.LINEAR):
            yield op, count
        for inner in op.subgraphs.values():
            yield from _runs(inner, count * max(trip_count(op), 1))


def choose_tile(nest: LoopNest, budget: TileBudget) -> Tile:
    options = (
        option
        for outputs, unrolled in product(_tile_sizes(nest), _unrollings(nest, budget))
        for option in _tiles(nest, budget, outputs, unrolled)
    )
    return _best(options, budget)


def tile_like(other: Tile, nest: LoopNest, budget: TileBudget) -> Tile:
    """The best tile that reads its weights in the same order as another."""
    budget = replace(budget, code_bytes=max(budget.code_bytes, other.code_bytes))
    ways = [other.unrolled]
    if other.unrolled[1:] == nest.terms[1:] and not (nest.in_order or nest.is_exact):
        ways.append((1, *nest.terms[1:]))  # Its channels follow one another, unrolled or not.
    options = [
        option
        for outputs, unrolled in product(_tile_sizes(nest), ways)
        for option in _tiles(nest, budget, outputs, unrolled)
        if (option.filters, option.taps) == (other.filters, other.taps[: len(option.taps)])
    ]
    if not options:
        raise Unsupported("no tile of its shape reads the weights in that order")
    return _best(options, budget)


def _best(options: Iterable[Tile], budget: TileBudget) -> Tile:
    return cheapest(options, lambda tile: (tile.instructions, tile.code_bytes), budget.byte_price)


def offset(nest: LoopNest, tap: Triple) -> int:
    return sum(index * step for index, step in zip(tap, nest.term_steps, strict=True))


def _tile_sizes(nest: LoopNest) -> list[tuple[int, int]]:
    most = max(_MOST_POSITIONS // math.prod(nest.pool), 1)
    rows, columns = (range(1, min(count, most) + 1) for count in nest.outputs)
    return [*((1, count) for count in columns), *((count, 1) for count in rows[1:])]


def _unrollings(nest: LoopNest, budget: TileBudget) -> list[Triple]:
    channels, rows, columns = (
        [n for n in range(1, min(count, _MOST_TAPS) + 1) if count % n == 0] for count in nest.terms
    )
    if nest.in_order:  # A loop is unrolled only if all those inside it are.
        depth, _, width = nest.terms
        ways = [(n, 1, 1) for n in channels] + [(depth, 1, n) for n in columns]
        ways += [(depth, n, width) for n in rows]
        return list(dict.fromkeys(way for way in ways if math.prod(way) <= _MOST_TAPS))
    ways = [(n, 1, 1) for n in channels if n <= 4 and nest.part_channels % n == 0]
    ways += [(1, n, 1) for n in rows[1:]] + [(1, 1, n) for n in columns[1:]]
    wholes = [(1, *nest.terms[1:])] * (min(nest.terms[1:]) > 1)
    if budget.is_fixed:  # A short sum, or a short part of one, then needs no loop.
        wholes += [(n, *nest.terms[1:]) for n in channels if nest.part_channels % n == 0]
    return list(dict.fromkeys(ways + [way for way in wholes if math.prod(way) <= _MOST_TAPS]))


def _taps(nest: LoopNest, unrolled: Triple, along: int) -> tuple[Triple, ...]:
    """Groups the kernel's taps that read the same inputs: those a whole stride apart."""
    taps = [(a, b, c) for a, b, c in product(*map(range, unrolled))]
    if nest.in_order or nest.takes_pairs(len(taps)):
        return tuple(sorted(taps, key=lambda t: (t[1], t[2], t[0])))
    step, across = nest.position_steps[along], 2 - along
    return tuple(
        sorted(
            taps,
            key=lambda t: (t[0], t[across], t[1 + along] * nest.term_steps[1 + along] % step),
        )
    )


def _tiles(
    nest: LoopNest, budget: TileBudget, outputs: tuple[int, int], unrolled: Triple
) -> Iterator[Tile]:
    rows, columns = (count * pool for count, pool in zip(outputs, nest.pool, strict=True))
    down, across = nest.position_steps
    starts = [row * down + column * across for row, column in product(range(rows), range(columns))]
    taps = _taps(nest, unrolled, along=int(columns >= rows))
    reads = [{start + offset(nest, tap) for start in starts} for tap in taps]
    held = max(
        len(set().union(*reads[: n + 1]) & set().union(*reads[n:])) for n in range(len(taps))
    )
    loads = sum(1 if at < _REACH else 2 for at in set().union(*reads))
    turns = [count // part for count, part in zip(nest.terms, unrolled, strict=True)]
    loops = [count for count in turns if count > 1]
    looping = 3 * sum(math.prod(loops[: n + 1]) for n in range(len(loops)))
    spare = 1 + (2 + 2 * max(len(loops), 1)) * budget.is_fixed
    tiles = math.prod(map(tile_count, outputs, nest.outputs))
    words, product_cost = len(starts) * (1 + nest.is_exact), 1.0 + budget.is_fixed
    shared = 0.0
    if nest.takes_pairs(len(taps)):
        product_cost, loads, spare = 3.5, 2 * loads, spare + 2
        held = max(held, 2 * len(starts))
        shared = loads + 2.5 * len(starts) * len(taps)
    elif nest.is_exact:
        product_cost = 5
    for filters in range(1, min(nest.filters, _MOST_SUMS // words) + 1):
        whole, rest = divmod(nest.filters, filters)
        blocks = whole + (rest > 0)
        code_bytes = 100 + _tile_bytes(nest, budget, len(starts), filters + rest, len(taps))
        spilled = max(words * filters + held + spare - budget.registers, 0)
        is_least = filters == len(taps) == math.prod(outputs) == 1
        if (spilled or code_bytes > budget.code_bytes) and not is_least:
            continue
        weights = nest.filters * len(taps) * (1 + len(starts) * product_cost)
        body = shared + weights + blocks * (loads + 2 * spilled)
        if nest.skips_zeros:  # Every input is tested, and about half are used.
            body += blocks * len(taps) * (1 if budget.is_fixed else 2) - weights // 2
        edges = blocks * (looping + 12) + 3 * len(starts) * nest.filters + 10
        instructions = tiles * (math.prod(turns) * body + edges)
        yield Tile(outputs, filters, unrolled, taps, instructions, code_bytes)


def _tile_bytes(nest: LoopNest, budget: TileBudget, positions: int, filters: int, taps: int) -> int:
    """About how much code starts, adds to and stores the sums."""
    per_product = 17 if nest.is_exact else 7 if budget.is_fixed else 4
    per_sum = 6 + 12 // math.prod(nest.pool) + 24 * nest.is_in_parts + taps * per_product
    return positions * filters * per_sum + 4 * taps * (filters + positions)

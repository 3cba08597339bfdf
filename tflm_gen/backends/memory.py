"""Packs buffers with known lifetimes into one arena. Both engines plan with it."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, cycle, product

import numpy as np

from tflm_gen.backends.memory_check import check_plan
from tflm_gen.ir.graph import Array


@dataclass(frozen=True, eq=False)
class Buffer:
    """Bytes that are needed from step `first` to step `last`, both included."""

    size: int
    first: int
    last: int
    alignment: int = 4
    """A power of two."""
    overlaps: tuple["Overlap", ...] = ()
    """The inputs that step `first` may overwrite while it fills this buffer."""


@dataclass(frozen=True)
class Overlap:
    """Lets an output share bytes with an input. It has no effect if a later step needs the input.

    The output then starts `lead` bytes or more before the input, so that a step which works from
    front to back never overwrites what it has yet to read.
    """

    input: Buffer
    lead: int = 0
    exact: bool = False
    """Exactly `lead` bytes before it: with no lead, in place or else apart."""


@dataclass(frozen=True)
class MemoryPlan:
    offsets: Mapping[Buffer, int]
    size: int


_ORDERINGS: tuple[Callable[[Buffer], tuple[int, int]], ...] = (
    lambda buffer: (-buffer.size, buffer.first),
    lambda buffer: (-buffer.first, -buffer.size),
    lambda buffer: (buffer.first, -buffer.size),
    lambda buffer: (buffer.first - buffer.last, -buffer.size),
)
_DIRECTIONS = (1, -1)
"""A plan grows upwards from its start, or downwards from its end."""
_MOST_ATTEMPTS = 128
_PLACINGS = 5_000
"""In all attempts together, which keeps large plans quick."""


def plan_memory(buffers: Sequence[Buffer]) -> MemoryPlan:
    """The smallest plan that a few greedy orderings find, verified by a separate checker."""
    attempts = min(_MOST_ATTEMPTS, _PLACINGS // (1 + len(buffers)))
    plans, least = _attempts(buffers), _least_size(buffers)
    best = next(plans)
    for _ in range(attempts):
        if best.size <= least:
            break
        best = min(best, next(plans), key=lambda plan: plan.size)
    check_plan(buffers, best)
    return best


def first_fit(order: Sequence[Buffer], fixed: Mapping[Buffer, int]) -> MemoryPlan:
    """Gives each buffer in turn the lowest free offset, around those that have one already."""
    buffers = [*fixed, *order]
    plan = _shifted(_Placer(buffers).place(order, 1, fixed), 0)
    check_plan(buffers, plan)
    return plan


def align(size: int, alignment: int) -> int:
    return -(-size // alignment) * alignment


def _usable_overlaps(buffer: Buffer) -> list[Overlap]:
    dying = (overlap for overlap in buffer.overlaps if overlap.input.last == buffer.first)
    return list(
        {overlap.input: overlap for overlap in dying if overlap.lead < buffer.size}.values()
    )


def _least_size(buffers: Sequence[Buffer]) -> int:
    """A lower bound on the arena: what the busiest step needs if it uses all its overlaps."""
    changes: Counter[int] = Counter()
    for buffer in buffers:
        shared = sum(min(buffer.size - o.lead, o.input.size) for o in _usable_overlaps(buffer))
        changes[buffer.first] += buffer.size - shared
        changes[buffer.first + 1] += shared
        changes[buffer.last + 1] -= buffer.size
    return max(accumulate(changes[step] for step in sorted(changes)), default=0)


def _attempts(buffers: Sequence[Buffer]) -> Iterator[MemoryPlan]:
    """Plans from each ordering and direction in turn. After each, the buffer that ended up furthest
    out moves to the front of that ordering."""
    placer = _Placer(buffers)
    alignment = max((buffer.alignment for buffer in buffers), default=1)
    orders = [(sorted(buffers, key=key), way) for key, way in product(_ORDERINGS, _DIRECTIONS)]
    for order, direction in cycle(orders):
        offsets = placer.place(order, direction, {})
        yield _shifted(offsets, align(-min(offsets.values(), default=0), alignment))
        reach = [offsets[b] + b.size if direction > 0 else -offsets[b] for b in order]
        order.insert(0, order.pop(reach.index(max(reach))))


def _shifted(offsets: Mapping[Buffer, int], shift: int) -> MemoryPlan:
    shifted = {buffer: offset + shift for buffer, offset in offsets.items()}
    return MemoryPlan(shifted, max((at + buffer.size for buffer, at in shifted.items()), default=0))


class _Placer:
    """Places buffers first-fit. It works on arrays, since thousands may be live at once."""

    def __init__(self, buffers: Sequence[Buffer]) -> None:
        self.numbers = {buffer: number for number, buffer in enumerate(buffers)}
        table = np.array([(b.size, b.first, b.last) for b in buffers], np.int64).reshape(-1, 3)
        self.sizes, self.firsts, self.lasts = table.T.copy()
        # For those that may overlap, open ranges of forbidden offsets, counted from the partner's.
        self.partners: dict[Buffer, list[tuple[Buffer, int, int]]] = {b: [] for b in buffers}
        for buffer in buffers:
            for overlap in _usable_overlaps(buffer):
                ranges = [(-overlap.lead, overlap.input.size)]
                ranges += [(-buffer.size, -overlap.lead)] if overlap.exact else []
                if overlap.input in self.numbers:
                    self.partners[buffer] += [(overlap.input, low, high) for low, high in ranges]
                    self.partners[overlap.input] += [(buffer, -high, -low) for low, high in ranges]

    def place(
        self, order: Sequence[Buffer], direction: int, fixed: Mapping[Buffer, int]
    ) -> dict[Buffer, int]:
        offsets: dict[Buffer, int] = {}
        starts, is_placed = np.zeros_like(self.sizes), np.zeros(len(self.sizes), bool)
        for buffer in (*fixed, *order):
            if (offset := fixed.get(buffer)) is None:
                is_in_way = is_placed & (self.firsts <= buffer.last) & (self.lasts >= buffer.first)
                lows, highs = [], []
                for partner, low, high in self.partners[buffer]:
                    if partner in offsets:
                        is_in_way[self.numbers[partner]] = False
                        lows.append(offsets[partner] + low)
                        highs.append(offsets[partner] + high)
                # Ranges of forbidden offsets: those of the buffers in the way, then the partners'.
                others = starts[is_in_way]
                below = np.concatenate((others - buffer.size, lows), dtype=int, casting="unsafe")
                ends = others + self.sizes[is_in_way]
                above = np.concatenate((ends, highs), dtype=int, casting="unsafe")
                offset = _nearest_gap(buffer, below, above, direction)
            offsets[buffer] = starts[self.numbers[buffer]] = offset
            is_placed[self.numbers[buffer]] = True
        return offsets


def _nearest_gap(buffer: Buffer, lows: Array, highs: Array, direction: int) -> int:
    """The aligned offset that is nearest to zero, on one side of it, and in no open range."""
    lows, highs = (lows, highs) if direction > 0 else (-highs, -lows)
    order = lows.argsort()
    nearest = 0 if direction > 0 else buffer.size
    ends = np.maximum.accumulate(np.concatenate(([nearest], highs[order])))
    candidates = -(-ends // buffer.alignment) * buffer.alignment
    (free,) = (candidates[:-1] <= lows[order]).nonzero()
    return direction * int(candidates[free[0] if len(free) else -1])

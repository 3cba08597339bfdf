"""Packs buffers with known lifetimes into one arena. Both engines plan with it."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, cycle, product

from tflm_gen.backends.memory_check import check_plan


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
    """Whether the lead must be exact. With no lead, the two then coincide or do not overlap."""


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
"""The most buffers that are placed in all attempts together, which keeps large plans quick."""
_NEGLIGIBLE_BYTES, _NEGLIGIBLE_SHARE = 64, 0.005
"""The search ends this near to its lower bound."""


def plan_memory(buffers: Sequence[Buffer]) -> MemoryPlan:
    """The smallest plan that a few greedy orderings find, verified by a separate checker."""
    attempts = min(_MOST_ATTEMPTS, _PLACINGS // (1 + len(buffers)))
    plans, least = _attempts(buffers), _least_size(buffers)
    best = next(plans)
    for _ in range(attempts):
        if best.size - least <= min(_NEGLIGIBLE_BYTES, _NEGLIGIBLE_SHARE * least):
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
    """Yields first-fit plans without end, from each ordering and direction in turn.

    After each, the buffer that ended up furthest out moves to the front of that ordering.
    """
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
    """Places buffers first-fit."""

    def __init__(self, buffers: Sequence[Buffer]) -> None:
        # For those that may overlap, open ranges of forbidden offsets, counted from the partner's.
        self.partners: dict[Buffer, list[tuple[Buffer, int, int]]] = {b: [] for b in buffers}
        for buffer in buffers:
            for overlap in _usable_overlaps(buffer):
                ranges = [(-overlap.lead, overlap.input.size)]
                ranges += [(-buffer.size, -overlap.lead)] if overlap.exact else []
                if overlap.input in self.partners:
                    self.partners[buffer] += [(overlap.input, low, high) for low, high in ranges]
                    self.partners[overlap.input] += [(buffer, -high, -low) for low, high in ranges]
        # The others that are live at the same time.
        self.rivals: dict[Buffer, list[Buffer]] = {b: [] for b in buffers}
        live: list[Buffer] = []
        for buffer in sorted(buffers, key=lambda b: b.first):
            live = [other for other in live if other.last >= buffer.first]
            for other in set(live) - {partner for partner, *_ in self.partners[buffer]}:
                self.rivals[buffer].append(other)
                self.rivals[other].append(buffer)
            live.append(buffer)

    def place(
        self, order: Sequence[Buffer], direction: int, fixed: Mapping[Buffer, int]
    ) -> dict[Buffer, int]:
        offsets = dict(fixed)
        for buffer in order:
            size, partners, rivals = buffer.size, self.partners[buffer], self.rivals[buffer]
            ranges = [(offsets[b] - size, offsets[b] + b.size) for b in rivals if b in offsets]
            ranges += [
                (offsets[b] + low, offsets[b] + high) for b, low, high in partners if b in offsets
            ]
            offsets[buffer] = _nearest_gap(buffer, ranges, direction)
        return offsets


def _nearest_gap(buffer: Buffer, ranges: list[tuple[int, int]], direction: int) -> int:
    """The aligned offset that is nearest to zero, on one side of it, and in no open range."""
    nearest = 0 if direction > 0 else align(buffer.size, buffer.alignment)
    for low, high in sorted(ranges if direction > 0 else [(-high, -low) for low, high in ranges]):
        if nearest <= low:
            break
        if high > nearest:
            nearest = align(high, buffer.alignment)
    return direction * nearest

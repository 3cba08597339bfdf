"""Confidence intervals, all at 95%."""

import math
from collections.abc import Sequence

Interval = tuple[float, float]

_Z = 1.96


def share_interval(part: int, whole: int) -> Interval:
    """Wilson's score interval."""
    centre, total = part + _Z**2 / 2, whole + _Z**2
    half = _Z * math.sqrt(part * (whole - part) / whole + _Z**2 / 4)
    return max(0.0, (centre - half) / total), min(1.0, (centre + half) / total)


def rate_interval(count: int, time: float) -> Interval:
    """A rate's confidence interval, by Byar's approximation to the Poisson distribution."""

    def bound(count: int, z: float) -> float:
        return count and count * (1 - 1 / (9 * count) + z / (3 * math.sqrt(count))) ** 3 / time

    return bound(count, -_Z), bound(count + 1, _Z)


def median_interval(values: Sequence[float]) -> Interval | None:
    """A median's confidence interval, from the order statistics. None for too few values."""
    rank = math.floor((len(values) + 1 - _Z * math.sqrt(len(values))) / 2)
    ordered = sorted(values)
    return (ordered[rank - 1], ordered[-rank]) if rank >= 1 else None

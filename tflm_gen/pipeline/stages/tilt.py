"""Roll and pitch by a complementary filter, in the chip's fixed point.

Near the vertical the recursion amplifies any difference in rounding, so only the same whole numbers
give what the chip gives. The tests hold them to the formulas in float64.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import chain, repeat

import numpy as np

from tflm_gen.ir.graph import Array
from tflm_gen.pipeline.stages.circle import circle_points

TURN = 1 << 28
_HALF, _QUARTER = TURN // 2, TURN // 4


@cache
def direction_table() -> list[list[int]]:
    return list(circle_points(256, 30).tolist())


@cache
def arctangent_table() -> Array:
    """The angles of the slopes 0, 1/128, 2/128 and so on, to one past 1."""
    return np.asarray(np.rint(np.arctan(np.arange(130) / 128) / math.tau * TURN), np.int64)


def _angles(y: Array, x: Array) -> Array:
    rise, run, table = np.abs(y), np.abs(x), arctangent_table()
    entry, rest = np.divmod((np.minimum(rise, run) << 16) // np.maximum(rise, run).clip(1), 512)
    angle = table[entry] + (np.diff(table)[entry] * rest >> 9)
    angle = np.where(rise > run, _QUARTER - angle, angle)
    angle = np.where(x < 0, _HALF - angle, angle)
    return np.asarray(np.where(y < 0, -angle, angle))


def _lengths(a: Array, b: Array) -> Array:
    return np.asarray(np.rint(np.sqrt(a * a + b * b)), np.int64)


def follow_tilt(accel: Array, turns: Array, gains: Sequence[int], wraps: bool) -> Array:
    """[4, samples]: the cosine and sine of roll, then of pitch, times 2^30.

    `accel` is [3, samples] of counts, and `turns` the gyroscope's angles from sample to sample.
    """
    x, y, z = accel
    seen = _angles(y, z), -_angles(x, _lengths(y, z))
    steps = _steps(np.array([*seen, *turns]).tolist(), gains, wraps)
    return np.fromiter(chain.from_iterable(steps), np.int64).reshape(-1, 4).T


def _steps(rows: list[list[int]], gains: Sequence[int], wraps: bool) -> Iterator[tuple[int, ...]]:
    table = direction_table()

    def direction(angle: int) -> tuple[int, int]:
        cosine, sine = table[angle >> 20 & 255]
        radians = (angle & 0xFFFFF) * 3217 >> 7
        half = radians >> 1
        return (
            cosine - (radians * (sine + (half * cosine >> 30)) >> 30),
            sine + (radians * (cosine - (half * sine >> 30)) >> 30),
        )

    roll, pitch = rows[0][0], rows[1][0]
    (cos_roll, sin_roll), (cos_pitch, sin_pitch) = direction(roll), direction(pitch)
    samples = zip(*rows, chain(gains, repeat(gains[-1])), strict=False)
    for seen_roll, seen_pitch, x, y, z, gain in samples:
        y, z = (
            (y * cos_roll >> 30) - (z * sin_roll >> 30),
            (y * sin_roll >> 30) + (z * cos_roll >> 30),
        )
        from_vertical = _QUARTER - abs(pitch)
        if wraps and from_vertical < TURN // 16 and from_vertical // 4 < abs(y) + abs(z):
            side = -1 if pitch < 0 else 1
            step = np.array([side * z, from_vertical - side * y])
            across, along = (step >> 10).clip(-32767, 32767)
            roll += x + int(_angles(across, along))
            pitch = side * (_QUARTER - (int(_lengths(across, along)) << 10))
        else:
            roll += x + _within(z * int(sin_pitch / (cos_pitch >> 14 | 1)) >> 14, TURN)
            pitch += y
        if wraps:
            pitch = _wrapped(pitch)
            if abs(pitch) > _QUARTER:
                roll, pitch = roll + _HALF, _wrapped(_HALF - pitch)
            roll = seen_roll + _wrapped(roll - seen_roll)
        roll = _within(roll + ((seen_roll - roll) * gain >> 30), 2 * TURN)
        pitch = _within(pitch + ((seen_pitch - pitch) * gain >> 30), 2 * TURN)
        (cos_roll, sin_roll), (cos_pitch, sin_pitch) = direction(roll), direction(pitch)
        yield cos_roll, sin_roll, cos_pitch, sin_pitch


def _within(value: int, limit: int) -> int:
    return limit if value > limit else -limit if value < -limit else value


def _wrapped(angle: int) -> int:
    return (angle + _HALF) % TURN - _HALF

"""A flat hand of 21 points, numbered as MediaPipe numbers them."""

import numpy as np
from numpy.random import Generator

from tflm_gen.ir.graph import Array

FINGERS = "timrp"
"""Thumb, index, middle, ring and pinky. A pose names the ones that are stretched out."""

BONES = [(0 if joint % 4 == 1 else joint - 1, joint) for joint in range(1, 21)]

# Points are complex numbers, in palm lengths. The wrist is at 0 and the fingers point along 1j.
_KNUCKLES = np.array([-0.25 + 0.2j, -0.33 + 0.95j, -0.08 + 1j, 0.15 + 0.95j, 0.36 + 0.85j])
_SPREAD_DEGREES = np.array([75, 10, 0, -10, -22])
_BONE_LENGTHS = np.outer([1.1, 1, 1.1, 1, 0.8], [0.42, 0.27, 0.22])
_CURLED_FINGER = np.array([0.5, -0.9, -0.9])
"""How a curled finger's bones look from the front, as multiples of the stretched ones."""
_CURLED_THUMB = 0.8 * np.exp(-1j * np.radians([50, 110, 150]))


def pose(random: Generator, stretched: str, degrees: float) -> Array:
    """A left or right hand, as 21 complex points about the origin, with y downward.

    The fingers, or the thumb if it is stretched out alone, point about `degrees` anticlockwise
    from straight up.
    """
    spread = np.radians(_SPREAD_DEGREES + random.normal(0, 5, 5))
    bones = _BONE_LENGTHS * random.uniform(0.9, 1.1, (5, 3)) * 1j * np.exp(1j * spread)[:, None]
    for finger, name in enumerate(FINGERS):
        if name not in stretched:
            bones[finger] *= _CURLED_FINGER if finger else _CURLED_THUMB
    joints = np.column_stack([_KNUCKLES, bones]).cumsum(axis=1)
    points = np.append(0, joints)
    if stretched == "t":
        points *= np.exp(-1j * spread[0])
    points = random.choice([-1, 1]) * random.uniform(0.8, 1.1) * points.real + 1j * points.imag
    points *= np.exp(1j * np.radians(degrees + random.uniform(-15, 15)))
    centred: Array = np.conj(points - points.mean())
    return centred

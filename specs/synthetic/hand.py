"""Landmarks of a hand that holds a pose, as fractions of a camera's picture."""

import numpy as np
from numpy.random import Generator

from specs.synthetic.skeleton import pose
from tflm_gen.ir.graph import Array

POSES = {
    "start": ("timrp", 0),
    "all_off": ("timrp", 180),
    "fan_off": ("", 0),
    "fan_speed_1": ("i", 0),
    "fan_speed_2": ("im", 0),
    "fan_speed_3": ("imr", 0),
    "fan_up": ("t", 0),
    "fan_left": ("t", 90),
    "fan_down": ("t", 180),
    "fan_right": ("t", 270),
    "fan_swing": ("tp", 0),
    "light_1_on": ("ti", 0),
    "light_1_off": ("ti", 180),
    "light_2_on": ("ip", 0),
    "light_2_off": ("ip", 180),
}
"""The fingers that are stretched out, and how far the hand is turned in degrees."""

_OTHER_FINGERS = ("m", "p", "mr", "rp", "mrp", "imrp", "tim", "tip", "timr")


def clip(random: Generator, label: str, frames: int = 3) -> Array:
    """Rows of x0, y0, x1, y1 and so on. Any label that is no pose gives some other pose."""
    stretched, degrees = POSES.get(label) or _other_pose(random)
    centre = complex(*random.uniform(0.35, 0.65, 2))
    points = random.uniform(0.1, 0.22) * pose(random, stretched, degrees)
    aspect = random.uniform(9 / 16, 1)
    row = np.column_stack([centre.real + aspect * points.real, centre.imag + points.imag]).ravel()
    return row + random.normal(0, 0.003, (frames, row.size))


def _other_pose(random: Generator) -> tuple[str, float]:
    if random.random() < 0.6:
        return str(random.choice(_OTHER_FINGERS)), random.uniform(0, 360)
    sideways = random.choice([90, 270]) + random.uniform(-20, 20)
    return str(random.choice(["", "i", "im", "imr", "ip", "timrp"])), sideways

"""Clips of a drawn hand in front of a cluttered wall."""

import numpy as np
from numpy.random import Generator

from specs.synthetic.skeleton import BONES, pose
from tflm_gen.ir.graph import Array

SIDE = 96
FRAMES = 20
POSES = {"open": ("timrp", 0), "thumbs_down": ("t", 180), "thumbs_up": ("t", 0)}

_SPRITE = 64
_CENTRE = SIDE / 2


def clip(random: Generator, label: str) -> Array:
    """Twenty RGB frames. Any label that is no gesture gives a scene with no hand."""
    time = np.arange(FRAMES)
    x, y = _CENTRE + random.uniform(-18, 18, (2, 1)) + random.normal(0, 0.7, (2, FRAMES)).cumsum(1)
    if label.endswith("_swipe"):
        length = random.uniform(6, 16)
        progress = np.clip((time - random.uniform(0, FRAMES - length)) / length, 0, 1)
        # A short swipe starts and ends in view, and a long one outside it.
        reach = random.uniform(22, 75) * (1 if label == "right_swipe" else -1)
        x = _CENTRE + random.uniform(-6, 6) - reach * np.cos(np.pi * progress)
    elif label not in ("pause", *POSES):
        x += 2 * SIDE
    return film(random, label if label in POSES else "open", x, y)


def film(random: Generator, pose_name: str, x: Array, y: Array) -> Array:
    """One hand against one wall, with its centre at (x, y) pixels in each frame."""
    wall = _wall(random)
    cover = np.pad(_hand(random, pose_name), SIDE)
    skin = random.uniform(150, 245) * random.uniform([1, 0.65, 0.45], [1, 0.82, 0.68])
    corners = np.clip(SIDE + _SPRITE // 2 - np.rint([y, x]).T, 0, SIDE + _SPRITE).astype(int)
    covers = np.stack([cover[top : top + SIDE, left : left + SIDE] for top, left in corners])
    frames = wall + covers[..., None] * (skin.astype(np.float32) - wall)
    frames += random.integers(-8, 9, frames.shape, np.int8)
    pixels: Array = np.clip(frames, 0, 255).astype(np.uint8)
    return pixels


def _wall(random: Generator) -> Array:
    wall = np.empty((SIDE, SIDE, 3), np.float32)
    wall[:] = _paint(random)
    for top, left, height, width in random.integers([0, 0, 6, 6], [80, 80, 50, 50], (6, 4)):
        wall[top : top + height, left : left + width] = _paint(random)
    return wall


def _paint(random: Generator) -> Array:
    """Any colour that is not too much like skin."""
    colour = random.uniform(20, 230, 3)
    colour[0] = min(colour[0], colour[1:].max() + 10)
    return colour


def _hand(random: Generator, pose_name: str) -> Array:
    """How much of each pixel the hand covers."""
    palm = random.uniform(17, 24)
    points = (palm * pose(random, *POSES[pose_name])).astype(np.complex64)
    axis = np.arange(_SPRITE, dtype=np.float32) - _SPRITE / 2
    starts, ends = points[np.transpose(BONES)]
    offsets = (axis + 1j * axis[:, None])[..., None] - starts
    along = np.clip((offsets / (ends - starts)).real, 0, 1)
    distance = np.abs(offsets - along * (ends - starts)).min(axis=-1)
    cover: Array = np.clip(0.14 * palm - distance + 0.5, 0, 1)
    return cover

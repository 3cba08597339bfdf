"""Random numbers and waves from integer arithmetic alone, so that they are the same everywhere."""

import zlib

import numpy as np
from numpy.typing import ArrayLike

from tflm_gen.ir.graph import Array

TURN = 1 << 16
"""A whole cycle of `wave`."""


def noise(name: str, *shape: int) -> Array:
    """Uniform noise in [-1, 1), in steps of 2^-15, from a SplitMix64 seeded by `name`."""
    places = np.arange(1, np.prod(shape, dtype=int) + 1, dtype=np.uint64)
    bits = (places + (zlib.crc32(name.encode()) << 32)) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> 27) * np.uint64(0x94D049BB133111EB)
    return np.asarray(((bits >> 48).astype(np.int64) - 32768).reshape(shape) / 32768)


def choices(name: str, count: int, below: int) -> list[int]:
    return [int((value + 1) / 2 * below) for value in noise(name, count)]


def wave(phase: ArrayLike) -> Array:
    """Nearly a sine, from two parabolas."""
    centered = (np.asarray(phase).astype(np.int64) + TURN // 2) % TURN - TURN // 2
    return np.asarray((centered * (TURN // 2 - np.abs(centered)) >> 13) / 32768)

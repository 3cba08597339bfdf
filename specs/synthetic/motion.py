"""An accelerometer's readings, in g at 100 Hz, as a board is held, shaken, circled or tapped."""

import numpy as np
from numpy.random import Generator

from tflm_gen.ir.graph import Array

RATE_HZ = 100
WINDOW = 200


def clip(random: Generator, label: str) -> Array:
    """One window. In a third of them, the gesture starts late or stops early."""
    motion = gesture(random, label, WINDOW)
    if label != "tap" and random.random() < 1 / 3:
        idle = random.integers(1, WINDOW // 2)
        motion[slice(idle) if random.random() < 0.5 else slice(-idle, None)] = 0
    return rest(random, WINDOW) + motion


def movement(random: Generator, label: str) -> Array:
    """A whole gesture, of three to six seconds."""
    return gesture(random, label, int(random.integers(3 * RATE_HZ, 6 * RATE_HZ)))


def gesture(random: Generator, label: str, samples: int) -> Array:
    """The acceleration of a gesture that goes on for this long, without gravity."""
    time = np.arange(samples) / RATE_HZ
    motion = np.zeros((samples, 3))
    if label == "shake":
        wave = np.sin(2 * np.pi * (random.uniform(6, 10) * time + random.random()))
        motion += np.outer(wave, random.uniform(0.5, 2.5) * _direction(random.normal(size=3)))
    elif label == "circle":
        turn = random.choice([-1, 1]) * random.uniform(0.8, 1.5) * time + random.random()
        motion[:, :2] = np.column_stack([np.cos(2 * np.pi * turn), np.sin(2 * np.pi * turn)])
        motion *= random.uniform(0.25, 1) * random.uniform(0.8, 1.2, 3)
    elif label == "tap":
        since_tap = (time + random.uniform(0, 2)) % random.uniform(0.5, 1.5)
        ringing = np.exp(-since_tap / 0.03) * np.cos(2 * np.pi * 20 * since_tap)
        motion += np.outer(ringing, random.uniform(1, 2.5) * _upward(random))
    return motion


def rest(random: Generator, samples: int) -> Array:
    """Gravity on a board that is roughly level, and noise."""
    return _upward(random) + random.normal(0, random.uniform(0.003, 0.04), (samples, 3))


def _upward(random: Generator) -> Array:
    return _direction(random.normal([0, 0, 1], 0.25))


def _direction(vector: Array) -> Array:
    unit: Array = vector / np.linalg.norm(vector)
    return unit

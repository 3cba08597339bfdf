"""A gyroscope's rates, in degrees a second at 200 Hz, as a wand draws circles and Vs."""

import numpy as np
from numpy.random import Generator

from tflm_gen.ir.graph import Array

RATE_HZ = 200
WINDOW = 200


def clip(random: Generator, label: str) -> Array:
    """One window. A gesture is at least 80% inside it; `unknown` may hold up to 40% of one."""
    if label == "unknown" and random.random() < 0.6:
        return np.asarray(rest(random, WINDOW) + _fidget(random) * (random.random() < 0.7))
    rates = gesture(random, str(random.choice(["circle", "v"])) if label == "unknown" else label)
    length = len(rates)
    if label == "unknown":
        inside = random.uniform(0, 0.4) * length
        start = int(random.choice([inside - length, WINDOW - inside]))
    else:
        start = int(random.uniform(-0.2 * length, WINDOW - 0.8 * length))
    padded = np.pad(rates, ((WINDOW, WINDOW), (0, 0)))
    return np.asarray(rest(random, WINDOW) + padded[WINDOW - start : 2 * WINDOW - start])


def movement(random: Generator, label: str) -> Array:
    """A whole gesture or, for `unknown`, a second of something else."""
    return _fidget(random) if label == "unknown" else gesture(random, label)


def gesture(random: Generator, label: str) -> Array:
    """One whole circle or V. The wand points along x, so y tilts it and z pans it."""
    time = np.linspace(0, 1, int(random.uniform(0.6, 0.9) * RATE_HZ))
    if label == "circle":
        turn = random.choice([-1, 1]) * time + random.random()
        speed = np.exp(2j * np.pi * turn) * np.minimum(1, 3 * np.sin(np.pi * time))
    else:
        speed = 0.45 * np.abs(np.sin(2 * np.pi * time)) - 1j * np.sin(2 * np.pi * time)
    speed *= random.uniform(150, 450) * np.exp(1j * random.normal(0, 0.15))
    pan, tilt = speed.real * random.uniform(0.8, 1.2), speed.imag
    roll = random.normal(0, 0.15) * pan + random.normal(0, 0.15) * tilt
    return np.column_stack([roll, tilt, pan])


def rest(random: Generator, samples: int) -> Array:
    """The sensor's bias and a hand's tremor."""
    return random.normal(0, 2, 3) + random.normal(0, random.uniform(0.2, 6), (samples, 3))


def _fidget(random: Generator) -> Array:
    """Movement that is no gesture: a slow drift, with a twist of the wrist or a quick wave."""
    time = np.arange(WINDOW)[:, None] / RATE_HZ
    drift = np.sin(2 * np.pi * (random.uniform(0.1, 0.6, 3) * time + random.random(3)))
    axis, hertz = (
        (0, random.uniform(0.5, 5)) if random.random() < 0.5 else (2, random.uniform(3, 6))
    )
    wave = np.sin(2 * np.pi * (hertz * time + random.random())) * np.eye(3)[axis]
    rates: Array = random.uniform(0, 50, 3) * drift + random.uniform(0, 400) * wave
    return rates

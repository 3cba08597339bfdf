"""Turns samples, as if their sensor had been mounted otherwise."""

from collections.abc import Iterable, Sequence
from itertools import permutations, product
from pathlib import Path

import numpy as np

from tflm_gen.errors import bad_file
from tflm_gen.ir.graph import Array
from tflm_gen.pipeline.sensors.source import AXES
from tflm_gen.pipeline.spec import Spec
from tflm_gen.recordings.files import matches


def matrix_of(axes: Sequence[str]) -> Array:
    """The matrix that does what `axes: [y, -x, z]` does."""
    rows = [np.eye(3)["xyz".index(axis[-1])] * (-1 if "-" in axis else 1) for axis in axes]
    return np.array(rows)


def pattern_for(spec: Spec, path: Path) -> str | None:
    """The key of `recordings.axes` that applies to a file."""
    places = (path, *path.resolve().parents) if spec.recordings.axes else ()
    return next((x for x in spec.recordings.axes if any(matches(p, x) for p in places)), None)


def axes_cure(spec: Spec, path: Path, ways: Sequence[Array]) -> str:
    """Advises on the further turns that would mend a file, given those that the spec makes."""
    assert spec.sensor
    own = matrix_of(spec.recordings.axes.get(pattern_for(spec, path) or "", "xyz"))
    files, board = (
        axes_text(way @ turn for way in ways) for turn in (own, own @ matrix_of(spec.sensor.axes))
    )
    return (
        f"if the sensor was mounted otherwise, {files} mends it: set that under `recordings.axes` "
        f"for these files, and {'' if board == files else board + ' '}under `sensor` for its board"
    )


def axes_text(ways: Iterable[Array]) -> str:
    return " or ".join(f"`axes: {_text(way)}`" for way in ways)


def _text(matrix: Array) -> str:
    """A mounting as a spec writes it."""
    names = ("-" * bool(row.sum() < 0) + "xyz"[int(np.abs(row).argmax())] for row in matrix)
    return f"[{', '.join(names)}]"


def mountings(channels: Sequence[str]) -> list[Array]:
    """Each way in which a sensor can be mounted square, as far as the channels can show it. The
    first is the way that it is."""
    orders, signs = permutations(range(3)), product((1, -1), repeat=3)
    every = (np.eye(3)[[*order]] * np.c_[[*sign]] for order, sign in product(orders, signs))
    found: dict[bytes, Array] = {}
    for matrix in (matrix for matrix in every if np.linalg.det(matrix) > 0):
        if (mixing := channel_matrix(channels, matrix)) is not None:
            found.setdefault(mixing.astype(np.int8).tobytes(), matrix)
    return list(found.values())


def channel_matrix(channels: Sequence[str], rotation: Array) -> Array | None:
    """The matrix that turns a sample. None if that needs an axis that is not among the channels."""
    both = np.zeros((6, 6))
    both[:3, :3] = both[3:, 3:] = rotation
    columns = [column for column, name in enumerate(channels) if name in AXES]
    axes = [AXES.index(channels[column]) for column in columns]
    if np.delete(both[axes], axes, axis=1).any():
        return None
    mixing = np.eye(len(channels))
    mixing[np.ix_(columns, columns)] = both[np.ix_(axes, axes)]
    return mixing


def can_turn(channels: Sequence[str]) -> bool:
    """Whether they have all three axes of a sensor, and of no sensor only some."""
    return bool({*channels} & {*AXES}) and channel_matrix(channels, np.ones((3, 3))) is not None


def turned(values: Array, channels: Sequence[str], rotation: Array) -> Array:
    mixing = channel_matrix(channels, rotation)
    assert mixing is not None
    return np.asarray(values @ mixing.T.astype(np.float32))


def turned_by_axes(
    path: Path, values: Array, channels: Sequence[str], axes: Sequence[str]
) -> Array:
    """A file's samples after `recordings.axes`."""
    if not set(channels) & set(AXES) or channel_matrix(channels, matrix_of(axes)) is None:
        cause = "its `recordings.axes` draws on an axis that is not among the spec's channels"
        raise bad_file(path, cause, f"use the channels {AXES[0]} to {AXES[-1]}, or other axes")
    return turned(values, channels, matrix_of(axes))


def small_rotation(random: "np.random.Generator", degrees: float) -> Array:
    """A turn about a random axis, by a random angle up to this."""
    axis = random.normal(size=3)
    cross = np.cross(np.eye(3), axis / np.linalg.norm(axis))
    angle = np.radians(random.uniform(0, degrees))
    return np.asarray(np.eye(3) + np.sin(angle) * cross + (1 - np.cos(angle)) * cross @ cross)

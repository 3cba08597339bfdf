"""A hand's 21 landmarks, made independent of its place and size."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np
from pydantic import Field

from tflm_gen.errors import Problem
from tflm_gen.frontend.section import Section
from tflm_gen.ir.graph import Array
from tflm_gen.pipeline.constants import Constant
from tflm_gen.pipeline.signal import Column, Signal
from tflm_gen.pipeline.spec import Spec
from tflm_gen.pipeline.stage import Stage

HAND = Signal(
    tuple(Column(f"{axis}{n}") for n in range(21) for axis in "xy"),
    kind="landmark value",
    about="a hand's 21 landmarks, x0, y0 ... x20, y20, as fractions of the image. All zeros say "
    "that there is no hand",
)
_DIRECTIONS = tuple(map(Column, ("up_x", "up_y", "across_x", "across_y")))
_KNUCKLES = [5, 9, 13, 17]
_NO_LENGTH = 1e-6
_BATCH_FRAMES = 8192


class LandmarkSettings(Section):
    directions: bool = False
    """Add the hand's two direction vectors to its 42 coordinates."""
    clip: bool = True
    """Clip coordinates to [0, 1] first."""
    smoothing: float = Field(default=0.5, ge=0, lt=1)
    """The previous frame's weight in a running average; 0 turns it off."""
    min_direction: float = Field(default=0.15, ge=0, le=1)
    """Reject a hand with a direction vector shorter than this; 0 rejects none."""


class LandmarkKeys(Section):
    landmarks: LandmarkSettings | None = None
    """Each sample is a hand's 21 (x, y) landmarks."""


class Landmarks(Stage):
    name = "landmarks"
    keys: LandmarkKeys
    order = 10

    @classmethod
    def sample(cls, spec: Spec) -> Signal | None:
        return HAND if spec.landmarks else None

    @property
    def settings(self) -> LandmarkSettings:
        assert self.keys.landmarks
        return self.keys.landmarks

    @cached_property
    def output(self) -> Signal:
        columns = HAND.columns + _DIRECTIONS * self.settings.directions
        return replace(HAND, columns=columns, is_bounded=True)

    def apply_and_reject(self, values: Array) -> tuple[Array, Array | bool]:
        return hand_values(self.settings, values)

    def error(self, values: Array, inherited: Array | float) -> Array | float:
        return 2e-5

    def instructions(self) -> float:
        return 2_400 if self.spec.chip.target.has_fpu else 26_000

    def switches(self) -> Mapping[str, object]:
        names = ("clip", "smoothing", "directions", "min_direction")
        return {name: getattr(self.settings, name) for name in names}

    def constants(self) -> Iterator[Constant]:
        yield Constant("SMOOTHING", self.settings.smoothing, "the previous frame's weight")
        yield Constant("MIN_DIRECTION", self.settings.min_direction, "hand sizes")

    def problems(self) -> Iterator[Problem]:
        sensor = self.spec.sensor
        assert sensor
        if sensor.type not in ("serial", "custom"):
            cure = "set `sensor.type` to serial or custom, or remove `landmarks`"
            yield Problem(f"the {sensor.type} gives no landmarks", cure, ("landmarks",))
        elif sensor.channels:
            cause = "with `landmarks`, a sample is always x0, y0 ... x20, y20"
            yield Problem(cause, "remove `sensor.channels`", ("sensor", "channels"))

    def size_cure(self, input_size: int) -> str | None:
        if input_size / self.spec.window.size not in (HAND.size, HAND.size + len(_DIRECTIONS)):
            return None
        return f"set `landmarks.directions: {str(not self.settings.directions).lower()}`"


def hand_values(settings: LandmarkSettings, frames: Array) -> tuple[Array, Array]:
    """For [streams, frames, 42], the 42 or 46 values of each frame and whether it is rejected."""
    points = np.asarray(frames, np.float32).reshape(*frames.shape[:2], 21, 2)
    is_finite = np.isfinite(points).all((2, 3))
    if settings.clip:
        points = points.clip(0, 1)
    is_hand = is_finite & (points != points[:, :, :1]).any((2, 3))
    points = np.where(is_hand[..., None, None], points, np.float32(0))
    if settings.smoothing:
        _smooth(points, is_hand, np.float32(settings.smoothing))
    pieces = np.array_split(points, 1 + points.shape[1] // _BATCH_FRAMES, 1)
    values, rejected = zip(*(_normalized(settings, piece) for piece in pieces), strict=True)
    return np.concatenate(values, 1), np.concatenate(rejected, 1)


def _normalized(settings: LandmarkSettings, points: Array) -> tuple[Array, Array]:
    relative = points.astype(np.float64) - points[:, :, :1]
    largest = np.abs(relative).max((2, 3), keepdims=True)
    relative /= np.where(largest > 0, largest, 1)

    up, up_length = _direction(relative[:, :, _KNUCKLES].mean(2), np.array([0.0, -1.0]))
    sideways = np.stack([-up[..., 1], up[..., 0]], -1)
    across, across_length = _direction(relative[:, :, 17] - relative[:, :, 5], sideways)
    values = relative.reshape(*points.shape[:2], 42)
    if settings.directions:
        values = np.concatenate([values, up, across], -1)
    return values.astype(np.float32), np.minimum(up_length, across_length) < settings.min_direction


def _smooth(points: Array, is_hand: Array, weight: np.float32) -> None:
    """Averages each frame with the last, in place. A frame without a hand is not averaged in."""
    weights = (is_hand[:, 1:] & is_hand[:, :-1])[..., None, None] * weight
    for frame in range(1, points.shape[1]):
        points[:, frame] += weights[:, frame - 1] * (points[:, frame - 1] - points[:, frame])


def _direction(vector: Array, otherwise: Array) -> tuple[Array, Array]:
    length = np.sqrt((vector * vector).sum(-1, keepdims=True))
    unit = np.where(length > _NO_LENGTH, vector / np.maximum(length, _NO_LENGTH), otherwise)
    return unit, length[..., 0]

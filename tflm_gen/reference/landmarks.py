"""A hand's 21 landmarks, made independent of its place and size."""

import numpy as np

from tflm_gen.ir.graph import Array
from tflm_gen.pipeline.oldspec.signal import Landmarks

_KNUCKLES = [5, 9, 13, 17]
_NO_LENGTH = 1e-6
_BATCH_FRAMES = 8192


def hand_values(settings: Landmarks, frames: Array) -> tuple[Array, Array]:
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


def _normalized(settings: Landmarks, points: Array) -> tuple[Array, Array]:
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
    """In place. A frame without a hand is not averaged in, or the last pose would never fade."""
    weights = (is_hand[:, 1:] & is_hand[:, :-1])[..., None, None] * weight
    for frame in range(1, points.shape[1]):
        points[:, frame] += weights[:, frame - 1] * (points[:, frame - 1] - points[:, frame])


def _direction(vector: Array, otherwise: Array) -> tuple[Array, Array]:
    length = np.sqrt((vector * vector).sum(-1, keepdims=True))
    unit = np.where(length > _NO_LENGTH, vector / np.maximum(length, _NO_LENGTH), otherwise)
    return unit, length[..., 0]

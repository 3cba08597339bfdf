"""Finds the files whose sensor was mounted otherwise than in the rest, by where gravity points."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress
from pathlib import Path

import numpy as np

from tflm_gen.ir.graph import Array
from tflm_gen.pipeline.sensors.source import AXES
from tflm_gen.pipeline.spec import Spec
from tflm_gen.recordings.notes import Notes
from tflm_gen.recordings.recording import Recording
from tflm_gen.recordings.rotations import axes_cure, axes_text, channel_matrix, mountings

_ALIKE = np.cos(np.radians(40))
_UNLIKE = np.cos(np.radians(65))
"""Hands hold a thing at various angles, but another mounting is 90 degrees off."""
_LEAST_G = 0.6
"""A mean acceleration that is shorter shows no steady pose."""
_ANY_POSE = 3
"""So many poses beside the usual one show a gesture that is made in any."""
_POINTS = 16
_SURVEYED_GESTURES = 20
"""Of each label in each file."""
_TIE = 0.15
"""Of the way from the best mounting's error to the worst one's."""


@dataclass
class _Gestures:
    """The gestures of one label in one file."""

    shapes: list[Array] = field(default_factory=list)
    """Each at a few points in time."""
    spreads: list[Array] = field(default_factory=list)
    """The covariance of each one's channels."""


@dataclass
class GravityCheck:
    """Compares each gesture only with its like, since a label may stand for a pose."""

    spec: Spec
    _seen: defaultdict[str, dict[str, _Gestures]] = field(default_factory=lambda: defaultdict(dict))

    @cached_property
    def _channels(self) -> list[str]:
        """The axes among the channels, the accelerometer's first. Empty if they cannot tell."""
        sensor = self.spec.sensor
        names = [name for name in AXES if sensor and name in sensor.channels]
        shows = sensor and sensor.accel and sensor.accel.gravity and names[:3] == [*AXES[:3]]
        return names if shows else []

    def add(self, recording: Recording) -> None:
        if not (self._channels and (sensor := self.spec.sensor)):
            return
        columns = [sensor.channels.index(name) for name in self._channels]
        for span in (span for span in recording.labelled if self.spec.is_gesture(span.label)):
            own = self._seen[span.label].setdefault(recording.file, _Gestures())
            if len(own.shapes) < _SURVEYED_GESTURES:
                step = 1 + (span.end - span.start) // 10_000
                values = recording.values[span.start : span.end : step, columns].astype(float)
                edges = np.arange(_POINTS) * len(values) // _POINTS
                counts = np.diff(edges, append=len(values)).clip(1)
                own.shapes.append(np.add.reduceat(values, edges) / counts[:, None])
                values -= values.mean(axis=0)
                own.spreads.append(values.T @ values / len(values))

    def conclude(self, notes: Notes) -> None:
        odd: dict[str, list[tuple[_Gestures, _Gestures]]] = defaultdict(list)
        usual_ways = self._usual_ways()
        for label, files in self._seen.items():
            ups = np.array([self._up(gestures) for gestures in files.values()])
            likeness = ups @ usual_ways[label]
            rest = _joined(
                [g for g, like in zip(files.values(), likeness, strict=True) if like > _ALIKE]
            )
            unlike = dict(compress(files.items(), ups.any(axis=1) & (likeness < _UNLIKE)))
            if rest.shapes and len({self._pose([own]) for own in unlike.values()}) < _ANY_POSE:
                for file, own in unlike.items():
                    odd[file].append((own, rest))
        # Files that lie alike are judged together, as a single one may hold too little.
        by_pose: dict[str, list[str]] = defaultdict(list)
        for file, pairs in odd.items():
            if 2 * len(pairs) > sum(file in files for files in self._seen.values()):
                by_pose[self._pose([own for own, _ in pairs])].append(file)
        for pose, names in by_pose.items():
            pairs = [pair for name in names for pair in odd[name]]
            usual = self._pose([rest for _, rest in pairs])
            cause = f"gravity points another way than in the other recordings ({pose} is up here, "
            cause += f"and {usual} there)"
            ways = self._ways(pairs)
            for name in names:
                notes.add(name, cause, self._cure(name, ways))

    def _usual_ways(self) -> dict[str, Array]:
        """For each label, the way up that most of its files share. A tie goes to the way that the
        other labels' files have, and then to the first file."""
        ups = {x: np.array([*map(self._up, files.values())]) for x, files in self._seen.items()}
        every = np.concatenate([np.empty((0, 3)), *ups.values()])
        every = every[:: 1 + len(every) // 1000]
        ways = {}
        for label, own in ups.items():
            some = own[:: 1 + len(own) // 1000]
            alike = some @ some.T > _ALIKE
            support = alike.sum(axis=1) + 0.5 * (some @ every.T > _ALIKE).mean(axis=1)
            best = alike[support.argmax()]
            # Where there is no usual way, the gesture is made in any pose.
            ways[label] = _direction(some[best].sum(axis=0)) * (best.mean() >= 0.5)
        return ways

    def _up(self, gestures: _Gestures) -> Array:
        """A unit vector, or zeros if the pose is not steady."""
        assert self.spec.sensor and self.spec.sensor.accel
        mean = np.mean(gestures.shapes, axis=(0, 1))[:3] / self.spec.sensor.accel.one_g
        return _direction(mean) * (np.linalg.norm(mean) >= _LEAST_G)

    def _pose(self, gestures: list[_Gestures]) -> str:
        up = np.mean(_joined(gestures).shapes, axis=(0, 1))[:3]
        axis = int(np.abs(up).argmax())
        return f"{'-' if up[axis] < 0 else '+'}{'xyz'[axis]}"

    def _cure(self, file: str, ways: list[Array]) -> str:
        if not ways:
            return "check how the sensor was mounted and held, since no `axes` makes them alike"
        own, others = axes_cure(self.spec, Path(file), ways), axes_text(way.T for way in ways)
        return f"{own}; if these are right, turn the others by {others}"

    def _ways(self, pairs: list[tuple[_Gestures, _Gestures]]) -> list[Array]:
        """Gravity leaves four mountings open, and the gestures' shapes choose between them."""
        by_label: dict[int, list[_Gestures]] = defaultdict(list)
        for own, rest in pairs:
            by_label[id(rest)].append(own)
        rests = {id(rest): rest for _, rest in pairs}
        pairs = [(_joined(owns), rests[key]) for key, owns in by_label.items()]
        ways = [way for way in mountings(self._channels)[1:] if self._mends(way, pairs)]
        if not ways:
            return []
        errors = np.array([sum(self._error(way, *pair) for pair in pairs) for way in ways])
        # If the worst is hardly worse, the gestures do not tell the mountings apart.
        bound = errors.min() + _TIE * max(np.ptp(errors), errors.min()) + 1e-9
        best = [i for i in np.argsort(errors) if errors[i] <= bound]
        return [ways[index] for index in best]

    def _mends(self, way: Array, pairs: list[tuple[_Gestures, _Gestures]]) -> bool:
        return bool(np.mean([way @ self._up(own) @ self._up(rest) for own, rest in pairs]) > _ALIKE)

    def _error(self, way: Array, own: _Gestures, rest: _Gestures) -> float:
        """How far the mean shape and spread of turned gestures are from those of the rest."""
        mixing = channel_matrix(self._channels, way)
        assert mixing is not None
        shape, spread = np.mean(rest.shapes, axis=0), np.mean(rest.spreads, axis=0)
        moved = np.mean(own.shapes, axis=0) @ mixing.T - shape
        changed = mixing @ np.mean(own.spreads, axis=0) @ mixing.T - spread
        # Each sensor counts alike, whatever its unit.
        sensors = [part for part in (slice(3), slice(3, None)) if spread[part, part].any()]
        return sum(
            float(
                (moved[:, part].var(axis=0).sum() + np.linalg.norm(changed[part, part]) / 2)
                / spread[part, part].trace()
            )
            for part in sensors
        )


def _direction(vector: Array) -> Array:
    return np.asarray(vector / (np.linalg.norm(vector) or 1))


def _joined(parts: list[_Gestures]) -> _Gestures:
    return _Gestures([x for p in parts for x in p.shapes], [x for p in parts for x in p.spreads])

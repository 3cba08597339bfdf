"""Windows to train on: each gesture at many places in the window, and slightly turned."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tflm_gen.errors import Problem, refuse
from tflm_gen.ir.graph import Array
from tflm_gen.pipeline.signal import Encode
from tflm_gen.pipeline.spec import Spec
from tflm_gen.recordings.expected import check_recording, expected_by
from tflm_gen.recordings.notes import Notes
from tflm_gen.recordings.pauses import least_movement
from tflm_gen.recordings.recording import BACKGROUND, Recording, Span
from tflm_gen.recordings.rotations import can_turn, small_rotation, turned
from tflm_gen.recordings.splicing import held_still
from tflm_gen.recordings.window_labels import NO_LABEL, class_of
from tflm_gen.recordings.windows import Windower

_DRAWS = 8
"""Places that are drawn for each window, since other gestures spoil some."""
_FEWEST_MOVING = 4


class TrainingWindows(NamedTuple):
    inputs: NDArray[np.float32]
    labels: NDArray[np.int64]
    shares: NDArray[np.float32]
    """How much of its gesture each holds, from 0 to 1. One that a longer gesture fills has 1."""


def training_windows(
    spec: Spec,
    recordings: Iterable[Recording],
    *,
    shifted: int = 8,
    least: float = 0.8,
    partial: int | None = None,
    most: float = 0.4,
    degrees: float = 0,
    rest: Sequence[Recording] = (),
    encode: Encode | None = None,
    seed: int = 0,
) -> TrainingWindows:
    """Like `model_inputs`, but with the gestures anywhere in their windows, as on the chip.

    Each gesture gives `shifted` windows that hold at least `least` of it, and `partial` that hold
    at most `most` and have the background's label. By default those are half as many, if the model
    has such a class. Each window is turned by up to `degrees`. Beyond a recording's ends stand
    samples from `rest` or, without that, the sensor is held still.
    """
    background = class_of(spec, BACKGROUND)
    partial = (shifted // 2) * (background != NO_LABEL) if partial is None else partial
    windower = Windower(spec, Notes(), encode)
    sampler = _Sampler(
        windower, shifted, least, partial, most, degrees, rest, np.random.default_rng(seed)
    )
    refuse(sampler.problems())
    cut = sampler.around_spans if spec.window.slides else sampler.takes
    parts = list(cut(recordings))
    windower.conclude([part.labels for part in parts])
    windower.notes.warn()
    return TrainingWindows(*map(np.concatenate, zip(*parts, strict=True)))


@dataclass
class _Sampler:
    windower: Windower
    shifted: int
    least: float
    partial: int
    most: float
    degrees: float
    rest: Sequence[Recording]
    random: np.random.Generator

    def __post_init__(self) -> None:
        self.spec, self.size = self.windower.spec, self.windower.spec.window.size
        self.expected = expected_by(self.spec)

    def problems(self) -> Iterator[Problem]:
        if self.shifted < 1 or self.partial < 0:
            cause = f"there cannot be {self.shifted} shifted and {self.partial} partial windows"
            yield Problem(cause, "make `shifted` 1 or more, and `partial` 0 or more")
        if not (0 <= self.least <= 1 and 0 <= self.most <= 1):
            yield Problem("`least` and `most` are shares of a gesture", "give them from 0 to 1")
        elif self.partial and self.most >= self.least:
            cause = "a window would be both a gesture and the background"
            yield Problem(cause, "make `most` less than `least`, or pass `partial=0`")
        if self.partial and class_of(self.spec, BACKGROUND) == NO_LABEL:
            cause = "partial windows need one class that stands for no gesture"
            yield Problem(cause, "name one label in `decision.background`, or pass `partial=0`")
        if not 0 <= self.degrees <= 180:
            yield Problem(f"`degrees` is {self.degrees}", "give an angle from 0 to 180")
        elif self.degrees and not can_turn(self.expected.channels):
            cause = "only all three axes of an accelerometer or a gyroscope can be turned"
            yield Problem(cause, "leave `degrees` out")
        for recording in self.rest:
            check_recording(self.expected, recording)
        if self.rest and not all(len(recording.values) for recording in self.rest):
            yield Problem("a recording in `rest` is empty", "leave it out")

    def takes(self, recordings: Iterable[Recording]) -> Iterator[TrainingWindows]:
        """A trigger or a mark places each take in its window, so those are only turned."""
        copies = range(self.shifted if self.degrees else 1)
        each = (replace(r, values=self._turned(r.values)) for r in recordings for _ in copies)
        for inputs, labels in self.windower.labelled(each):
            yield TrainingWindows(inputs, labels, np.ones(len(labels), np.float32))

    def around_spans(self, recordings: Iterable[Recording]) -> Iterator[TrainingWindows]:
        for recording in recordings:
            check_recording(self.expected, recording)
            recording = self.windower.calibrated(recording)
            spans = [span for span in recording.labelled if self.spec.is_gesture(span.label)]
            gestures = np.array([(span.start, span.end) for span in spans], int).reshape(-1, 2)
            for span in recording.labelled:
                if self.windower.has_class(recording.source, span.label) and span.start < span.end:
                    yield from self._around(recording, span, gestures)

    def _around(self, take: Recording, span: Span, gestures: Array) -> Iterator[TrainingWindows]:
        size, length = self.size, span.end - span.start
        whole, is_gesture = min(length, size), self.spec.is_gesture(span.label)
        first = np.searchsorted(gestures[:, 1], span.start - size)
        near = gestures[first : np.searchsorted(gestures[:, 0], span.end + size)]
        others = near[near[:, 0] != span.start]
        # A long stretch gives at least the windows that slide over it.
        count = max(self.shifted, (length - size) // self.spec.window.step + 1)
        reach = math.ceil(self.least * whole) if is_gesture else whole
        drawn = self.random.integers(
            span.start + reach - size, span.end - reach + 1, count * _DRAWS
        )
        starts = self._clear_of(others, drawn)[:count]
        labels = np.full(len(starts), class_of(self.spec, span.label))
        if is_gesture and not len(starts):
            cause = "some of its gestures are too close to others for a window, and are left out"
            self.windower.notes.add(take.source, cause, "raise `most`, or shorten `window.size`")
        if is_gesture and self.partial:
            inside = self.random.integers(int(self.most * whole) + 1, size=self.partial * _DRAWS)
            is_entering = self.random.random(len(inside)) < 0.5
            drawn = np.where(is_entering, span.start + inside - size, span.end - inside)
            if not (self.rest or self._moves(take.values[span.start : span.end])):
                drawn = drawn[(drawn >= 0) & (drawn + size <= len(take.values))]
            edges = self._clear_of(others, drawn)[: self.partial]
            starts = np.append(starts, edges)
            labels = np.append(labels, np.full(len(edges), class_of(self.spec, BACKGROUND)))
        shares = self._shares(np.array([[span.start, span.end]]), starts)[0].astype(np.float32)
        copies = min(len(starts), self.shifted if self.degrees else 1)
        for own in (slice(copy, None, copies) for copy in range(copies)):
            inputs, rejected = self._cut(take.values, starts[own])
            if rejected.any():
                self.windower.reject(take, int(rejected.sum()))
            yield TrainingWindows(inputs[~rejected], labels[own][~rejected], shares[own][~rejected])

    def _moves(self, values: Array) -> bool:
        """Whether a gesture is a movement, so that holding still is none. A pose goes on."""
        expected = self.expected
        if (
            expected.is_camera
            or expected.is_landmarks
            or min(self.size, len(values)) < _FEWEST_MOVING
        ):
            return False
        least = least_movement(expected.sensor, expected.channels)
        # Other channels move if they are smoother than noise.
        noise = np.where(least, 0, 2 * np.abs(np.diff(values, axis=0)).mean(axis=0))
        return bool((values.std(axis=0) > noise + least).any())

    def _shares(self, spans: Array, starts: Array) -> Array:
        """How much of each span a window holds, of the most that it could: [spans, windows]."""
        inside = np.minimum(spans[:, 1:], starts + self.size) - np.maximum(spans[:, :1], starts)
        return np.asarray(inside.clip(0) / np.minimum(spans[:, 1:] - spans[:, :1], self.size))

    def _clear_of(self, gestures: Array, starts: Array) -> Array:
        return np.asarray(starts[self._shares(gestures, starts).sum(axis=0) <= self.most])

    def _cut(self, values: Array, starts: Array) -> tuple[Array, Array]:
        """The model's inputs for the windows that start here, and which are rejected."""
        pipeline = self.windower.pipeline
        # A filter has been running for a while when a window starts.
        settles = not all(stage.is_stateless for stage in pipeline.sample_stages)
        first, last = starts.min() - self.size * settles, starts.max() + self.size
        parts = (
            self._filler(values[0], min(last, 0) - first),
            values[max(first, 0) : max(last, 0)],
            self._filler(values[-1], last - max(first, len(values))),
        )
        _, (rows,), (rejected,) = pipeline.rows(self._turned(np.concatenate(parts))[None])
        pieces = list(pipeline.windows_at(starts[:, None] - first + [0, self.size], rows, rejected))
        return (
            np.concatenate([piece.inputs for piece in pieces]),
            np.concatenate([piece.rejected for piece in pieces]),
        )

    def _filler(self, edge: Array, count: int) -> Array:
        parts = [held_still(self.expected, edge, edge, 0 if self.rest else max(0, count))]
        while (missing := count - sum(map(len, parts))) > 0:
            values = self.rest[int(self.random.integers(len(self.rest)))].values
            parts.append(
                values[self.random.integers(max(0, len(values) - missing) + 1) :][:missing]
            )
        return np.concatenate(parts)

    def _turned(self, values: Array) -> Array:
        if not self.degrees:
            return values
        return turned(values, self.expected.channels, small_rotation(self.random, self.degrees))

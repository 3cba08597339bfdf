"""The windows that the firmware would take from recordings, each with its true label."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, groupby, islice

import numpy as np

from tflm_gen.errors import InputError, Problem
from tflm_gen.ir.graph import Array
from tflm_gen.pipeline.pipeline import Pipeline
from tflm_gen.pipeline.signal import Encode, Windows
from tflm_gen.pipeline.spec import Spec
from tflm_gen.pipeline.stage import Models
from tflm_gen.recordings.expected import check_recording, expected_by
from tflm_gen.recordings.notes import Notes
from tflm_gen.recordings.recording import Recording, Span

NO_LABEL = -1

_BATCH_VALUES = 1 << 20


@dataclass(frozen=True)
class Piece:
    """Some of the windows of one recording, or of several that are one window long."""

    windows: Windows
    labels: Array
    """Indices into the spec's labels, or NO_LABEL for a window that cannot be scored."""
    recording: Recording | None


@dataclass
class Windower:
    """Cuts windows, and counts whatever gives none."""

    spec: Spec
    notes: Notes
    encode: Encode | None = None
    left_out: Counter[str] = field(default_factory=Counter)
    takes: int = 0
    lost_takes: float = 0
    """Gestures that give the model no window. A take whose hands are half rejected counts half."""

    @cached_property
    def pipeline(self) -> Pipeline:
        return Pipeline(self.spec, Models(encode=self.encode))

    @property
    def coverage(self) -> float:
        """The share of the takes that the scored windows stand for."""
        return 1 - self.lost_takes / self.takes

    def pieces(self, recordings: Iterable[Recording]) -> Iterator[Piece]:
        """The windows, in the order of the recordings. Raises InputError if none has a label."""
        scored = 0
        for shape, alike in groupby(self._long_enough(recordings), self._cut_shape):
            for piece in self._cut(alike, shape) if shape else self._slide(alike):
                scored += int(np.count_nonzero(piece.labels != NO_LABEL))
                yield piece
        if not scored:
            cause = f"the recordings give no labelled window of {self.spec.window.size} samples"
            raise InputError(*self.notes.problems(), Problem(cause, "record longer takes"))

    def _long_enough(self, recordings: Iterable[Recording]) -> Iterator[Recording]:
        expected = expected_by(self.spec)
        cure = "pad them as in training, or correct `window.size`"
        for recording in recordings:
            check_recording(expected, recording)
            self.takes += 1
            if len(recording.values) >= expected.size:
                yield recording
                continue
            self.left_out["short_takes"] += 1
            self._lose(recording, 1)
            cause = f"takes shorter than the window of {expected.size} samples are left out"
            self.notes.add(recording.source, cause, cure)
        # What remains would not stand for the set.
        if (short := self.left_out["short_takes"]) > self.takes / 2:
            cause = f"{short} of {self.takes} takes are shorter than the window"
            problem = Problem(f"{cause} of {expected.size} samples", cure)
            raise InputError(*self.notes.problems(), problem)

    def _lose(self, recording: Recording, share: float) -> None:
        if any(span.label not in self.spec.decision.background for span in recording.labelled):
            self.lost_takes += share

    def _cut_shape(self, recording: Recording) -> tuple[int, ...]:
        """The recording's shape if it is exactly one window, which needs no trigger. Else empty."""
        is_cut = len(recording.values) == self.spec.window.size and not recording.spans
        return recording.values.shape if is_cut else ()

    def _cut(self, recordings: Iterator[Recording], shape: tuple[int, ...]) -> Iterator[Piece]:
        while takes := list(islice(recordings, 1 + _BATCH_VALUES // math.prod(shape))):
            windows = self.pipeline.cut_windows(np.stack([take.values for take in takes]))
            labels = np.array([self.spec.labels.index(take.label) for take in takes])
            for index in np.flatnonzero(windows.rejected):
                self._reject(takes[index], 1)
                self._lose(takes[index], 1)
            yield Piece(windows, np.where(windows.rejected, NO_LABEL, labels), None)

    def _slide(self, recordings: Iterator[Recording]) -> Iterator[Piece]:
        return chain.from_iterable(map(self._slide_over, recordings))

    def _slide_over(self, recording: Recording) -> Iterator[Piece]:
        spans = _Spans(self.spec, recording.labelled)
        count = usable = 0
        is_take = not recording.follows_loss
        for windows in self.pipeline.windows(recording.values, is_take):
            count += len(windows.ends)
            usable += int(np.count_nonzero(~windows.rejected))
            if not len(windows.ends):
                self.left_out["untriggered_takes"] += 1
                cause = "the trigger starts no whole window here, so the take is left out"
                self.notes.add(recording.source, cause, "check `window.trigger`")
            labels = spans.window_labels(windows.ends)
            if mixed := int(np.count_nonzero((labels == NO_LABEL) & ~windows.rejected)):
                self.left_out["unlabelled_windows"] += mixed
            if rejected := int(np.count_nonzero(windows.rejected)):
                self._reject(recording, rejected)
            yield Piece(windows, np.where(windows.rejected, NO_LABEL, labels), recording)
        self._lose(recording, 1 - usable / max(1, count))

    def _reject(self, recording: Recording, count: int) -> None:
        self.left_out["rejected_windows"] += count
        cause = "a hand is rejected, as on the chip, so its window is left out"
        self.notes.add(recording.source, cause, "`landmarks.min_direction: 0` rejects none")


class _Spans:
    def __init__(self, spec: Spec, spans: tuple[Span, ...]) -> None:
        self._window = spec.window
        rows = [(span.start, span.end, spec.labels.index(span.label)) for span in spans]
        self._all = np.array(rows)
        self._gestures = self._all[[s.label not in spec.decision.background for s in spans]]

    def window_labels(self, ends: Array) -> Array:
        """The label of each window: that of a span which it lies in, or of the one gesture it
        holds.

        A triggered window needs only half of either, since it starts where the trigger says.
        """
        size = self._window.size
        share = 0.5 if self._window.trigger else 1.0
        label, overlap, length, touched = _overlap(self._gestures, ends - size, ends)
        is_gesture = (touched == 1) & (overlap >= share * np.minimum(length, size))
        rest, overlap, _, _ = _overlap(self._all, ends - size, ends)
        is_rest = (touched == 0) & (overlap >= share * size)
        return np.select([is_gesture, is_rest], [label, rest], NO_LABEL)


def _overlap(spans: Array, starts: Array, ends: Array) -> tuple[Array, Array, Array, Array]:
    """For each window: its first span's label, overlap and length, and how many spans it
    touches."""
    first = np.searchsorted(spans[:, 1], starts, "right")
    start, end, label = np.append(spans, [[0, 0, NO_LABEL]], axis=0)[first].T
    overlap = np.minimum(end, ends) - np.maximum(start, starts)
    return label, overlap, end - start, np.searchsorted(spans[:, 0], ends) - first

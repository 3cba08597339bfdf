"""The windows that the firmware would take from recordings, each with its true label."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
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
            cure = (
                "check the keys that start and end a take"
                if self.spec.window.fit
                else "record longer takes"
            )
            raise InputError(*self.notes.problems(), Problem(cause, cure))

    def _long_enough(self, recordings: Iterable[Recording]) -> Iterator[Recording]:
        expected, window = expected_by(self.spec), self.spec.window
        first = f"the {'first ' * (window.first < window.size)}window of {window.first} samples"
        cure = "correct `window.size`, or set `window.fit` to pad or resample them as in training"
        for recording in recordings:
            check_recording(expected, recording)
            self.takes += 1
            recording = self._calibrated(recording)
            if len(recording.values) >= (1 if window.fit else window.first):
                yield recording
                continue
            self.left_out["short_takes"] += 1
            self._lose(recording, 1)
            self.notes.add(recording.source, f"takes shorter than {first} are left out", cure)
        # What remains would not stand for the set.
        if (short := self.left_out["short_takes"]) > self.takes / 2:
            problem = Problem(f"{short} of {self.takes} takes are shorter than {first}", cure)
            raise InputError(*self.notes.problems(), problem)

    def _calibrated(self, recording: Recording) -> Recording:
        """The recording as the chip's calibration would leave it, unless it is so already."""
        calibration, sample = self.pipeline.calibration, self.pipeline.sample
        if not calibration or self.spec.recordings.calibrated or recording.is_calibrated:
            return recording
        values = calibration.apply(sample.stored(recording.values)) * sample.units
        if not len(values):
            cause = f"it has no rest of {calibration.settings.samples} samples to calibrate on"
            cure = "record the calibration too, or remove `recordings.calibrated`"
            raise InputError(Problem(cause, cure, file=recording.source))
        used = len(recording.values) - len(values)
        spans = (Span(s.label, max(0, s.start - used), s.end - used) for s in recording.spans)
        kept = tuple(span for span in spans if span.end > 0)
        label = recording.label or ("" if kept else recording.spans[0].label)
        return replace(recording, label=label, values=values, spans=kept)

    def _lose(self, recording: Recording, share: float) -> None:
        if any(span.label not in self.spec.decision.background for span in recording.labelled):
            self.lost_takes += share

    def _cut_shape(self, recording: Recording) -> tuple[int, ...]:
        """The recording's shape if it is exactly one window, which needs no trigger. Else empty."""
        is_cut = len(recording.values) == self.spec.window.size and not recording.spans
        is_cut &= not self.spec.window.fit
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
        labelled = _Spans(self.spec, recording.labelled)
        count = usable = 0
        for spans, windows in self._windows(recording):
            count += len(windows.ends)
            usable += int(np.count_nonzero(~windows.rejected))
            labels = labelled.window_labels(spans)
            if mixed := int(np.count_nonzero((labels == NO_LABEL) & ~windows.rejected)):
                self.left_out["unlabelled_windows"] += mixed
            if rejected := int(np.count_nonzero(windows.rejected)):
                self._reject(recording, rejected)
            yield Piece(windows, np.where(windows.rejected, NO_LABEL, labels), recording)
        self._lose(recording, 1 - usable / max(1, count))

    def _windows(self, recording: Recording) -> Iterator[tuple[Array, Windows]]:
        """Pieces of windows, each after its spans. Where takes are marked, each label is one."""
        window, pipeline = self.spec.window, self.pipeline
        parts = [(s.start, s.end) for s in recording.spans if window.is_marked]
        for start, end in parts or [(0, len(recording.values))]:
            (samples,), (rows,), (rejected,) = pipeline.rows(recording.values[None, start:end])
            if window.slides:
                spans = pipeline.window.spans(samples)
            else:
                follows_loss = recording.follows_loss and start == 0
                precedes_loss = recording.precedes_loss and end == len(recording.values)
                spans = self._takes(recording.source, samples, follows_loss, precedes_loss)
            done = 0
            for windows in pipeline.windows_at(spans, rows, rejected):
                own, done = spans[done : done + len(windows.ends)] + start, done + len(windows.ends)
                yield own, replace(windows, ends=own[:, 1])

    def _takes(self, source: str, samples: Array, follows_loss: bool, precedes_loss: bool) -> Array:
        """The spans of the takes that the chip would classify. It notes the others."""
        window, takes = self.spec.window, self.pipeline.window.takes
        # What `collect` saved may open with a rise that the chip ignored, as in a hold-off.
        found = takes.find(
            samples, not follows_loss, window.trigger.before if window.trigger else 0
        )
        if found.tolist() != [[0, len(samples)]]:
            found = takes.find(samples, not follows_loss)
        is_unfinished = found[:, 1] > len(samples)
        is_broken = precedes_loss & is_unfinished
        if window.is_marked:
            is_broken |= follows_loss or (precedes_loss and found[0, 1] >= len(samples))
        if is_broken.any():
            self.left_out["broken_takes"] += 1
            cause = "a take that lacks samples is left out, as on the chip"
            self.notes.add(source, cause, "record it again if it matters")
            return found[:0] if is_broken.all() else self._fitting(source, found[:-1], len(samples))
        return self._fitting(source, found, len(samples))

    def _fitting(self, source: str, found: Array, count: int) -> Array:
        """Those of the takes in `count` samples that are long enough, and not too long."""
        window, takes = self.spec.window, self.pipeline.window.takes
        is_unfinished = found[:, 1] > count
        spans = found.clip(0, count) if window.fit else found[~is_unfinished]
        lengths = spans[:, 1] - spans[:, 0]
        is_short, is_long = lengths < window.shortest, lengths > takes.longest
        for kind, is_faulty, key, bound in (
            ("short", is_short, "shortest", window.shortest),
            ("long", is_long, "longest", takes.longest),
        ):
            if is_faulty.any():
                self.left_out[f"too_{kind}_takes"] += int(is_faulty.sum())
                cause = f"takes {kind}er than {bound} samples are left out, as on the chip"
                self.notes.add(source, cause, f"set `window.{key}`")
        is_ended = self.spec.sensor and self.spec.sensor.type == "serial"  # by an empty line
        if window.fit and not is_ended and (is_unfinished & ~is_short & ~is_long).any():
            cause = "the recording ends before its take does, so the chip would see more samples"
            self.notes.add(source, cause, "check `window.length` and `window.quiet`")
        if window.is_marked and count >= 2 * found[0, 1]:
            cause = "its take ends within its first half, and the rest is left out"
            self.notes.add(source, cause, "if it holds several takes, put blank lines between them")
        if not len(spans):
            self.left_out["untriggered_takes" if window.trigger else "short_takes"] += 1
        if not len(spans) and window.trigger:
            cause = "the trigger starts no whole window here, so the take is left out"
            self.notes.add(source, cause, "check `window.trigger`")
        return np.asarray(spans[~is_short & ~is_long])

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

    def window_labels(self, spans: Array) -> Array:
        """The label of each window: that of a span which it lies in, or of the one gesture it
        holds.

        A triggered window needs only half of either, since it starts where the trigger says.
        """
        starts, ends = spans.clip(min=0).T  # A start from zeros lies before the recording.
        size = ends - starts
        share = 1.0 if self._window.slides else 0.5
        label, overlap, length, touched = _overlap(self._gestures, starts, ends)
        is_gesture = (touched == 1) & (overlap >= share * np.minimum(length, size))
        rest, overlap, _, _ = _overlap(self._all, starts, ends)
        is_rest = (touched == 0) & (overlap >= share * size)
        return np.select([is_gesture, is_rest], [label, rest], NO_LABEL)


def _overlap(spans: Array, starts: Array, ends: Array) -> tuple[Array, Array, Array, Array]:
    """For each window: its first span's label, overlap and length, and how many spans it
    touches."""
    first = np.searchsorted(spans[:, 1], starts, "right")
    start, end, label = np.append(spans, [[0, 0, NO_LABEL]], axis=0)[first].T
    overlap = np.minimum(end, ends) - np.maximum(start, starts)
    return label, overlap, end - start, np.searchsorted(spans[:, 0], ends) - first

"""The windows that the firmware would take from recordings, each with its true label."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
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
from tflm_gen.recordings.recording import BACKGROUND, Recording, Span
from tflm_gen.recordings.window_labels import NO_LABEL, class_of, label_windows

LEFT_OUT = {
    "short_takes": "takes shorter than a window",
    "too_short_takes": "takes shorter than `window.shortest`",
    "broken_takes": "takes that lack samples",
    "too_long_takes": "takes longer than `window.longest`",
    "untriggered_takes": "takes in which the trigger starts no whole window",
    "gestures_without_window": "gestures that fill no window of their own",
    "unlabelled_windows": "windows between labels, or with none of the model's",
    "rejected_windows": "windows with a rejected hand",
}
"""What `Windower` counts."""

_BATCH_VALUES = 1 << 20
_LIFE_WINDOWS = 5
"""A longer recording of the background is of ordinary life, and not a take."""


@dataclass(frozen=True)
class Piece:
    """Some of the windows of one recording, or of several that are one window long."""

    windows: Windows
    labels: Array
    """Indices into the spec's labels, or NO_LABEL for a window that cannot be scored."""
    recording: Recording | None
    takes: Sequence[Recording] = ()
    """Without `recording`: the one that each window is."""
    starts: Array | None = None
    """With `recording`: each window's first sample."""


@dataclass
class Windower:
    """Cuts windows, and counts whatever gives none."""

    spec: Spec
    notes: Notes
    encode: Encode | None = None
    on_short: Callable[[Recording], None] = lambda _: None
    """Is told of each recording that is too short to be in any piece."""
    left_out: Counter[str] = field(default_factory=Counter)
    takes: int = 0
    """A continuous recording counts once for each of its gestures."""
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
        """The windows, in the order of the recordings."""
        for shape, alike in groupby(self._long_enough(recordings), self._cut_shape):
            cut = partial(self._cut, shape=shape) if shape else self._slide
            yield from cut(alike)

    def labelled(self, recordings: Iterable[Recording]) -> Iterator[tuple[Array, Array]]:
        """The inputs and the classes of the windows that have one, in pieces."""
        for piece in self.pieces(recordings):
            for recording in [piece.recording] if piece.recording else piece.takes:
                for label in {span.label for span in recording.labelled}:
                    self.has_class(recording.source, label)
            has_label = piece.labels != NO_LABEL
            yield piece.windows.inputs[has_label], piece.labels[has_label].astype(np.int64)

    def has_class(self, source: str, label: str) -> bool:
        """Whether the model can be trained on a label. It notes one that is left out."""
        if class_of(self.spec, label) == NO_LABEL:
            cause = f"the model has no one class for {label!r}, so those samples are left out"
            self.notes.add(source, cause, "name one of its labels in `decision.background`")
        return class_of(self.spec, label) != NO_LABEL

    def conclude(self, labels: Sequence[Array]) -> None:
        """Raises InputError if a script gets no windows, and notes if it gets no background."""
        if not any(map(len, labels)):
            raise self.no_windows()
        background = class_of(self.spec, BACKGROUND)
        lacks_rest = background != NO_LABEL and not any(background in part for part in labels)
        if lacks_rest and self.left_out["unlabelled_windows"] > sum(map(len, labels)):
            cause = "most windows have no label, and none has the background's"
            self.notes.add(
                "the recordings", cause, f"label the time between gestures `{BACKGROUND}`"
            )

    def no_windows(self) -> InputError:
        """The error for recordings in which no window has a label."""
        cause = f"the recordings give no labelled window of {self.spec.window.size} samples"
        fits = self.spec.window.fit
        cure = "check the keys that start and end a take" if fits else "record longer takes"
        return InputError(*self.notes.problems(), Problem(cause, cure))

    def _long_enough(self, recordings: Iterable[Recording]) -> Iterator[Recording]:
        expected, window = expected_by(self.spec), self.spec.window
        first = f"the {'first ' * (window.first < window.size)}window of {window.first} samples"
        cure = "correct `window.size`, or set `window.fit` to pad or resample them as in training"
        count = short = 0
        for recording in recordings:
            check_recording(expected, recording)
            count += 1
            recording = self.calibrated(recording)
            self.takes += max(1, self._gestures(recording))
            if len(recording.values) >= (1 if window.fit else window.first):
                yield recording
                continue
            short += 1
            self.left_out["short_takes"] += 1
            self._lose(recording, 1)
            self.on_short(recording)
            self.notes.add(recording.source, f"takes shorter than {first} are left out", cure)
        # What remains would not stand for the set.
        if short > count / 2:
            problem = Problem(f"{short} of {count} takes are shorter than {first}", cure)
            raise InputError(*self.notes.problems(), problem)

    def calibrated(self, recording: Recording) -> Recording:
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

    def _gestures(self, recording: Recording) -> int:
        return sum(self.spec.is_gesture(span.label) for span in recording.labelled)

    def _lose(self, recording: Recording, share: float) -> None:
        self.lost_takes += share * self._gestures(recording)

    def _cut_shape(self, recording: Recording) -> tuple[int, ...]:
        """The recording's shape if it is exactly one window, which needs no trigger. Else empty."""
        is_cut = len(recording.values) == self.spec.window.size and not recording.spans
        is_cut &= not self.spec.window.fit
        return recording.values.shape if is_cut else ()

    def _cut(self, recordings: Iterator[Recording], shape: tuple[int, ...]) -> Iterator[Piece]:
        while takes := list(islice(recordings, 1 + _BATCH_VALUES // math.prod(shape))):
            windows = self.pipeline.cut_windows(np.stack([take.values for take in takes]))
            labels = np.array([class_of(self.spec, take.label) for take in takes])
            for index in np.flatnonzero(windows.rejected):
                self.reject(takes[index], 1)
                self._lose(takes[index], 1)
            self._count_unlabelled(labels, windows)
            yield Piece(windows, np.where(windows.rejected, NO_LABEL, labels), None, takes)

    def _slide(self, recordings: Iterator[Recording]) -> Iterator[Piece]:
        return chain.from_iterable(map(self._slide_over, recordings))

    def _slide_over(self, recording: Recording) -> Iterator[Piece]:
        parts = list(self._parts(recording))
        spans = np.concatenate([spans + start for start, spans, _ in parts])
        labels, lost = label_windows(self.spec, recording.labelled, spans)
        done = usable = 0
        for windows in chain.from_iterable(pieces for *_, pieces in parts):
            own = slice(done, done := done + len(windows.ends))
            usable += int(np.count_nonzero(~windows.rejected))
            self._count_unlabelled(labels[own], windows)
            if rejected := int(np.count_nonzero(windows.rejected)):
                self.reject(recording, rejected)
            known = np.where(windows.rejected, NO_LABEL, labels[own])
            yield Piece(replace(windows, ends=spans[own, 1]), known, recording, (), spans[own, 0])
        if lost and len(spans):
            self.left_out["gestures_without_window"] += lost
            cause = "some of its gestures fill no window of their own, and are left out"
            self.notes.add(recording.source, cause, "check their labels, and the `window` keys")
        self.lost_takes += lost + (self._gestures(recording) - lost) * (1 - usable / max(1, done))

    def _count_unlabelled(self, labels: Array, windows: Windows) -> None:
        if count := int(np.count_nonzero((labels == NO_LABEL) & ~windows.rejected)):
            self.left_out["unlabelled_windows"] += count

    def _parts(self, recording: Recording) -> Iterator[tuple[int, Array, Iterator[Windows]]]:
        """The start of each unbroken part, its windows' spans from there, and those windows in
        pieces. Where takes are marked, each label is a part."""
        window, pipeline = self.spec.window, self.pipeline
        parts = [(s.start, s.end) for s in recording.spans if window.is_marked]
        for start, end in parts or [(0, len(recording.values))]:
            (samples,), (rows,), (rejected,) = pipeline.rows(recording.values[None, start:end])
            if window.slides:
                spans = pipeline.window.spans(samples)
            else:
                follows_loss = recording.follows_loss and start == 0
                precedes_loss = recording.precedes_loss and end == len(recording.values)
                spans = self._takes(recording, samples, follows_loss, precedes_loss)
            yield start, spans, pipeline.windows_at(spans, rows, rejected)

    def _takes(
        self, recording: Recording, samples: Array, follows_loss: bool, precedes_loss: bool
    ) -> Array:
        """The spans of the takes that the chip would classify. It notes the others."""
        window, takes = self.spec.window, self.pipeline.window.takes
        # What `collect` saved may open with a rise that the chip ignored, as in a hold-off.
        found = takes.find(
            samples, not follows_loss, window.trigger.before if window.trigger else 0
        )
        if found.tolist() != [[0, len(samples)]]:
            found = takes.find(samples, not follows_loss)
        is_life = recording.label and not self.spec.is_gesture(recording.label)
        if is_life and not len(found) and len(samples) > _LIFE_WINDOWS * window.size:
            return found  # as it should be
        source, is_unfinished = recording.source, found[:, 1] > len(samples)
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

    def reject(self, recording: Recording, count: int) -> None:
        self.left_out["rejected_windows"] += count
        cause = "a hand is rejected, as on the chip, so its window is left out"
        self.notes.add(recording.source, cause, "`landmarks.min_direction: 0` rejects none")

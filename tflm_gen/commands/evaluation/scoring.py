"""Runs recordings through the reference pipeline and the model, once."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import groupby

import numpy as np

from tflm_gen.commands.evaluation.mounting import MountingCheck
from tflm_gen.commands.evaluation.saturation import Saturation, saturation_of
from tflm_gen.commands.evaluation.scores import SPEC_DIFFERS, Confusion
from tflm_gen.commands.evaluation.timeline import Band, signal_band
from tflm_gen.ir.graph import Array
from tflm_gen.pipeline.pipeline import Pipeline
from tflm_gen.pipeline.signal import Encode
from tflm_gen.pipeline.spec import Spec
from tflm_gen.recordings.notes import Notes
from tflm_gen.recordings.recording import Recording
from tflm_gen.recordings.window_labels import NO_LABEL
from tflm_gen.recordings.windows import Piece, Windower
from tflm_gen.verify.recognizer import Recognizer

_BATCH_VALUES = 1 << 19


@dataclass(frozen=True)
class Scored:
    """What the model made of one recording."""

    recording: Recording
    """With as many samples as it had, but no values in them."""
    probabilities: Array
    ends: Array
    rejected: Array
    is_cut: bool = False
    """It is one window, which someone cut out of what the sensor gave."""
    signal: Band | None = None
    """To draw it by."""
    rows: tuple[Array, Array] | None = None
    """With `clear_window`, where events decide the windows: the ring buffer's rows, and which of
    them are rejected."""


@dataclass
class ScoredSet:
    recognizer: Recognizer
    pipeline: Pipeline
    confusion: Confusion
    saturation: dict[str, Saturation]
    """For "model" and "encoder", if quantized."""
    left_out: Counter[str]
    recordings: list[Scored] = field(default_factory=list)
    coverage: float = 1
    """The share of the takes that were scored, or were background and needed no window."""


def score(
    recognizer: Recognizer,
    recordings: Iterable[Recording],
    notes: Notes,
    advance: Callable[[int], None] = lambda _: None,
    keeps_signals: bool = False,
) -> ScoredSet:
    """`advance` is told how many more samples are done."""
    spec = recognizer.spec
    models = {"model": recognizer.model, "encoder": recognizer.encoder}
    meters = {name: m for name, one in models.items() if one and (m := saturation_of(one.graph))}
    encode = _watched(recognizer, meters.get("encoder"), advance) if recognizer.encoder else None
    windower = Windower(spec, notes, encode)
    result = ScoredSet(
        recognizer, windower.pipeline, Confusion(spec.labels), meters, windower.left_out
    )
    nothing = np.empty((0, len(spec.labels)), np.float32), np.empty(0, np.int64), np.empty(0, bool)
    windower.on_short = lambda short: result.recordings.append(Scored(_emptied(short), *nothing))
    mounting = MountingCheck(recognizer)
    classified = _classify(recognizer, windower.pieces(recordings), meters.get("model"))
    for recording, pieces in groupby(classified, lambda pair: pair[0].recording):
        parts, done = [], 0
        for piece, scores in pieces:
            has_label = piece.labels != NO_LABEL
            result.confusion.add(piece.labels[has_label], scores[has_label].argmax(axis=1))
            mounting.add(piece)
            reached = int(piece.windows.ends.max(initial=done))
            advance(0 if encode else reached - done)
            if recording:
                parts.append((scores, piece.windows.ends, piece.windows.rejected))
                done = reached
            result.recordings += _cut_takes(piece, scores)
        if recording:
            scores, ends, rejected = map(np.concatenate, zip(*parts, strict=True))
            signal = signal_band(spec, recording) if keeps_signals else None
            rows = _rows(windower.pipeline, recording) if spec.decision.clear_window else None
            scored = Scored(_emptied(recording), scores, ends, rejected, False, signal, rows)
            result.recordings.append(scored)
    if not (result.confusion.samples or _has_background(result)):
        raise windower.no_windows()
    _explain_errors(spec, result.confusion, mounting, notes)
    result.coverage = windower.coverage
    return result


def _explain_errors(spec: Spec, scored: Confusion, mounting: MountingCheck, notes: Notes) -> None:
    """Notes the likely causes of a poor score. Turned axes can look like swapped labels."""
    if swap := next(scored.order_problems(), None):
        notes.add(f"{spec.origin.path}: labels", swap.cause, f"{swap.cure}, if training did")
    is_explained = mounting.conclude(scored, notes) or swap
    if not is_explained and len(scored.recalls) > 1 and scored.is_guessing:
        cause = "the model does little better than guessing"
        notes.add(spec.origin.path, cause, f"if training reported more, {SPEC_DIFFERS}")


def _has_background(scored: ScoredSet) -> bool:
    """Whether some recording is of ordinary life, which needs no label to be of use."""
    is_gesture = scored.recognizer.spec.is_gesture
    labels = (one.recording.label for one in scored.recordings if len(one.recording.values) > 1)
    return any(label and not is_gesture(label) for label in labels)


def _emptied(recording: Recording) -> Recording:
    return replace(recording, values=np.empty((len(recording.values), 0)))


def _rows(pipeline: Pipeline, recording: Recording) -> tuple[Array, Array]:
    _, (rows,), (rejected,) = pipeline.rows(recording.values[None])
    return rows, rejected


def _cut_takes(piece: Piece, scores: Array) -> Iterator[Scored]:
    ends, rejected = piece.windows.ends[:1], piece.windows.rejected
    for index, take in enumerate(piece.takes):
        own = slice(index, index + 1)
        yield Scored(_emptied(take), scores[own], ends, rejected[own], is_cut=True)


def _watched(
    recognizer: Recognizer, meter: Saturation | None, advance: Callable[[int], None]
) -> Encode:
    """Wraps the encoder so that it reports progress, since encoding is nearly all of the work."""

    def encode(frames: Array) -> Array:
        if meter:
            meter.add(frames)
        advance(len(frames))
        return recognizer.encode(frames)

    return encode


def _classify(
    recognizer: Recognizer, pieces: Iterable[Piece], meter: Saturation | None
) -> Iterator[tuple[Piece, Array]]:
    for batch in _whole_recordings(pieces) if recognizer.model.has_state else _batches(pieces):
        inputs = np.concatenate([piece.windows.inputs for piece in batch])
        if meter:
            meter.add(inputs)
        bounds = np.cumsum([len(piece.labels) for piece in batch])
        yield from zip(batch, np.split(recognizer.probabilities(inputs), bounds[:-1]), strict=True)


def _batches(pieces: Iterable[Piece]) -> Iterator[list[Piece]]:
    """Joins short takes into batches, since starting an interpreter takes longer than one does."""
    batch: list[Piece] = []
    size = 0
    for piece in pieces:
        batch.append(piece)
        size += piece.windows.inputs.size + (piece.recording.values.size if piece.recording else 0)
        if size >= _BATCH_VALUES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _whole_recordings(pieces: Iterable[Piece]) -> Iterator[list[Piece]]:
    """Groups the pieces by recording, for a model that keeps state from window to window."""
    return (list(group) for _, group in groupby(pieces, lambda piece: piece.recording))

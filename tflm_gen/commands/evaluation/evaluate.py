"""Runs recordings through the reference pipeline and the repaired model, as the chip would."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby

import numpy as np

from tflm_gen.commands.evaluation.clearing import follow_with_clearing
from tflm_gen.commands.evaluation.events import EventScore, is_continuous, judge_events
from tflm_gen.commands.evaluation.saturation import Saturation, saturation_of
from tflm_gen.commands.evaluation.scores import Confusion
from tflm_gen.commands.evaluation.timeline import Timeline, make_timeline
from tflm_gen.errors import CheckFailed, Problem
from tflm_gen.ir.graph import Array, Graph
from tflm_gen.pipeline.sensors.source import Sensor
from tflm_gen.pipeline.signal import Encode, Windows
from tflm_gen.pipeline.spec import Spec
from tflm_gen.pipeline.stages.decider import Decider
from tflm_gen.pipeline.stages.decision import probabilities
from tflm_gen.pipeline.stages.embedding import encoder_function
from tflm_gen.pipeline.stages.window_keys import WindowSettings
from tflm_gen.project.checking import Checked
from tflm_gen.recordings.notes import Notes
from tflm_gen.recordings.recording import Recording
from tflm_gen.recordings.windows import NO_LABEL, Piece, Windower
from tflm_gen.reference.interpreter import run_model
from tflm_gen.reference.tensors import quantize

MOST_TIMELINES = 4

_BATCH_VALUES = 1 << 19


@dataclass
class Evaluation:
    spec: Spec
    confusion: Confusion
    saturation: dict[str, Saturation]
    """For "model" and "encoder", if quantized."""
    events: EventScore = field(default_factory=EventScore)
    timelines: list[Timeline] = field(default_factory=list)
    """The continuous recordings with the most errors."""
    left_out: Counter[str] = field(default_factory=Counter)
    coverage: float = 1
    """The share of the takes that were scored, or were background and needed no window."""
    warnings: list[Problem] = field(default_factory=list)

    def require_accuracy(self, least: float) -> None:
        """Raises CheckFailed if accuracy is too low. A gesture that gave no window counts as
        wrong."""
        accuracy = self.confusion.accuracy
        if accuracy < least:
            raise CheckFailed(f"accuracy {accuracy:.6g} is below the minimum of {least:g}")
        if accuracy * self.coverage < least:
            raise CheckFailed(
                f"accuracy {accuracy:.6g} leaves out {1 - self.coverage:.1%} of the takes, which "
                f"gave no window; with those as wrong, it is below the minimum of {least:g}"
            )


def with_sensor(checked: Checked) -> Checked:
    """Gives a spec that is only a model a stand-in sensor, whose recordings are the model's
    input."""
    spec, graph = checked.spec, checked.model.graph
    if spec.sensor:
        return checked
    width = next((size for size in reversed(graph.input.shape) if size > 1), 1)
    size = graph.input.size // width
    channels = tuple(f"input{index}" for index in range(width))
    sections = {
        "sensor": Sensor.model_construct(set(), type="custom", rate_hz=1, channels=channels),
        "window": WindowSettings.model_construct(size=size, hop=size),
        "labels": spec.labels or tuple(map(str, range(max(2, graph.output.size)))),
    }
    return Checked(spec.model_copy(update=sections), checked.model, None)


def evaluate(
    checked: Checked,
    recordings: Iterable[Recording],
    notes: Notes,
    advance: Callable[[int], None] = lambda _: None,
) -> Evaluation:
    """Scores the model on recordings. `advance` is told how many more samples are done."""
    spec, graph = checked.spec, checked.model.graph
    graphs = {"model": graph} | ({"encoder": checked.encoder.graph} if checked.encoder else {})
    meters = {name: meter for name, one in graphs.items() if (meter := saturation_of(one))}
    encode = None
    if checked.encoder:
        encode = _watched(graphs["encoder"], meters.get("encoder"), advance)
    windower = Windower(spec, notes, encode)
    result = Evaluation(spec, Confusion(spec.labels), meters, left_out=windower.left_out)
    classified = _classify(spec, graph, windower.pieces(recordings), meters.get("model"))
    for recording, pieces in groupby(classified, lambda pair: pair[0].recording):
        parts, done = [], 0
        for piece, scores in pieces:
            has_label = piece.labels != NO_LABEL
            result.confusion.add(piece.labels[has_label], scores[has_label].argmax(axis=1))
            reached = int(piece.windows.ends.max(initial=done))
            advance(0 if encode else reached - done)
            if recording:
                parts.append((scores, piece.windows.ends, piece.windows.rejected))
                done = reached
        if recording and is_continuous(spec, recording):
            scores, ends, rejected = map(np.concatenate, zip(*parts, strict=True))
            if spec.decision.clear_window:
                decider, ends = follow_with_clearing(windower.pipeline, graph, recording.values)
            else:
                decider = Decider(spec).take_all(scores, Windows(np.empty(0), ends, rejected))
            _add_events(result, recording, decider, ends)
    result.coverage, result.warnings = windower.coverage, notes.problems()
    return result


def _watched(encoder: Graph, meter: Saturation | None, advance: Callable[[int], None]) -> Encode:
    """Wraps the encoder so that it reports progress, since encoding is nearly all of the work."""

    def encode(frames: Array) -> Array:
        if meter:
            meter.add(frames)
        advance(len(frames))
        return encoder_function(encoder)(frames)

    return encode


def _classify(
    spec: Spec, graph: Graph, pieces: Iterable[Piece], meter: Saturation | None
) -> Iterator[tuple[Piece, Array]]:
    for batch in _whole_recordings(pieces) if graph.has_state else _batches(pieces):
        inputs = np.concatenate([piece.windows.inputs for piece in batch])
        if meter:
            meter.add(inputs)
        scores = probabilities(spec, graph, run_model(graph, quantize(graph.input, inputs)))
        bounds = np.cumsum([len(piece.labels) for piece in batch])
        yield from zip(batch, np.split(scores, bounds[:-1]), strict=True)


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


def _add_events(result: Evaluation, recording: Recording, decider: Decider, ends: Array) -> None:
    score = judge_events(result.spec, recording, decider.events)
    result.events.add(score)
    result.timelines.append(make_timeline(result.spec, recording, ends, decider.scores, score))
    result.timelines.sort(key=lambda timeline: (-timeline.score.errors, -timeline.score.seconds))
    del result.timelines[MOST_TIMELINES:]

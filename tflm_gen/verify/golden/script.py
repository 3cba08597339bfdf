"""Made-up outputs that take the decision through each of its rules, whatever the model does."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tflm_gen.ir.graph import Array, Graph
from tflm_gen.pipeline.signal import Windows
from tflm_gen.pipeline.spec import Spec
from tflm_gen.pipeline.stages.decider import Decider, entropy
from tflm_gen.pipeline.stages.decision import (
    in_samples,
    output_kind,
    probabilities,
    thresholds,
    votes_needed,
)
from tflm_gen.reference.tensors import quantize
from tflm_gen.verify.golden.noise import choices

REJECTED = -1

_SURE = 0.9995
_UNSURE = 0.0
_MARGIN = 0.006
_MOST_LABELS = 6


@dataclass(frozen=True)
class _Cue:
    label: int
    confidence: float = _SURE
    elapsed: int = 0
    """Samples since the last window, if not the usual number."""


@dataclass(frozen=True)
class ScriptStep:
    elapsed: int
    place: int
    """The output that holds `peak`, or REJECTED. The others hold `rest`."""
    peak: Array
    rest: Array
    label: int
    confidence: float
    is_event: bool


def make_script(spec: Spec, graph: Graph) -> list[ScriptStep]:
    cues = list(_cues(spec))
    places, peaks, rests = _outputs(spec, graph, cues)
    outputs = np.where(
        np.arange(graph.output.size) == places[:, None], peaks[:, None], rests[:, None]
    )
    scores = probabilities(spec, graph, outputs)
    usual = spec.window.step if spec.window.slides else spec.window.size
    chosen = np.arange(len(cues))
    while True:
        elapsed = np.array([cues[index].elapsed or usual for index in chosen])
        rejected = np.array([cues[index].label == REJECTED for index in chosen])
        windows = Windows(outputs[chosen], np.cumsum(elapsed), rejected)
        decider = Decider(spec).take_all(scores[chosen], windows)
        unclear = np.flatnonzero(~_is_clear(spec, graph, decider.scores) & ~rejected)
        if not unclear.size:
            break
        # Leaving a window out changes the means that follow it.
        chosen = np.delete(chosen, unclear[0] if spec.decision.average > 1 else unclear)
    raised, scores = {event.sample for event in decider.events}, decider.scores
    return [
        ScriptStep(
            elapsed=int(elapsed[order]),
            place=REJECTED if rejected[order] else int(places[index]),
            peak=peaks[index],
            rest=rests[index],
            label=REJECTED if rejected[order] else int(scores[order].argmax()),
            confidence=0 if rejected[order] else round(float(scores[order].max()), 6),
            is_event=windows.ends[order] in raised,
        )
        for order, index in enumerate(chosen)
    ]


def _cues(spec: Spec) -> Iterator[_Cue]:
    decision = spec.decision
    special = [*decision.background[:1], *decision.repeat_ms, *decision.label_confidence]
    special += decision.label_votes
    gestures = [label for label in spec.labels if label not in decision.background]
    named = dict.fromkeys([gestures[0], gestures[-1], *special])
    labels = [spec.labels.index(label) for label in named][:_MOST_LABELS]
    first, least, every_vote = labels[0], thresholds(spec), votes_needed(spec)
    vote = every_vote[first]
    # A mean needs this many more windows to reach their own confidence, or to fall from it.
    need = max(each.need for each in every_vote) + decision.average - 1
    release = max(each.release for each in every_vote)
    cooldown = in_samples(spec, decision.cooldown_ms)
    pause = [_Cue(first, _UNSURE)] * (release - 1) + [_Cue(first, _UNSURE, cooldown)]
    wake = [_Cue(spec.labels.index(decision.wake.label))] * need + pause if decision.wake else []

    yield from [_Cue(first)] * need + pause + wake  # With a wake gesture, that came too early.
    for label in labels:
        for confidence in (least[label] - _MARGIN, least[label] + _MARGIN):
            yield from [_Cue(label, confidence)] * need + pause
    # One gesture with a flicker in it, which is then held.
    yield from wake + [_Cue(first)] * need + pause[1:] + [_Cue(first)] * (need + 1) + pause
    # Votes that only just fit among the latest, and then only just do not.
    for gap in (vote.of - vote.need, vote.of - vote.need + 1):
        spread = [_Cue(first)] * (vote.need - 1) + [_Cue(first, _UNSURE)] * gap + [_Cue(first)]
        yield from wake + spread + pause
    if decision.max_entropy:
        for confidence in (0.6, 0.8, 0.9, 0.97):
            yield from [_Cue(first, confidence)] * need + pause
    if spec.landmarks and spec.landmarks.min_direction:
        yield from wake + [_Cue(first)] * (need - 1) + [_Cue(REJECTED)] + [_Cue(first)] * need
    yield from _timed_cues(spec, first, pause, wake)
    # Then labels in runs of any length.
    runs = zip(choices("labels", 12, len(labels)), choices("runs", 12, need + 1), strict=True)
    yield from wake + [cue for index, run in runs for cue in [_Cue(labels[index])] * (run + 1)]


def _timed_cues(spec: Spec, label: int, pause: list[_Cue], wake: list[_Cue]) -> Iterator[_Cue]:
    """A gesture, and another that is complete one sample either side of each time limit."""
    decision, vote = spec.decision, votes_needed(spec)[label]
    need = vote.need
    gesture = [*pause, *wake, *[_Cue(label)] * need]
    again = [_Cue(label, _UNSURE, 1)] * vote.release + [_Cue(label, _SURE, 1)] * (need - 1)
    for limit in (decision.cooldown_ms, decision.wake.timeout_ms if decision.wake else 0):
        wait = in_samples(spec, limit) - len(again)
        if wait > 1:
            for elapsed in (wait - 1, wait, wait + 1):
                yield from [*gesture, *again, _Cue(label, _SURE, elapsed)]
    for name, period in list(decision.repeat_ms.items())[:_MOST_LABELS]:
        held = spec.labels.index(name)
        waits = (max(1, in_samples(spec, period) - 1), 1, 1)
        yield from pause + wake + [_Cue(held)] * need + [_Cue(held, _SURE, wait) for wait in waits]


def _outputs(spec: Spec, graph: Graph, cues: list[_Cue]) -> tuple[Array, Array, Array]:
    """For each cue, the place and stored value of the peak, and the value of the rest."""
    count = max(2, graph.output.size)
    labels = np.array([max(0, cue.label) for cue in cues])
    peaks = np.clip([cue.confidence for cue in cues], 1 / count + _MARGIN / count, _SURE)
    rests = (1 - peaks) / (count - 1)
    if graph.output.size == 1:
        peaks, rests = np.where(labels == 1, [peaks, rests], [rests, peaks])
        labels = np.zeros_like(labels)
    if output_kind(spec, graph) == "logits":
        gaps = np.log(peaks / rests)
        rests = np.zeros_like(gaps) if graph.output.size == 1 else _middle(graph) - gaps / 2
        peaks = rests + gaps
    return labels, quantize(graph.output, peaks.round(5)), quantize(graph.output, rests.round(5))


def _middle(graph: Graph) -> float:
    """The middle of the range that the output can hold."""
    scale, zero_point = graph.output.affine()
    return float(scale * (128 * (graph.output.dtype == "uint8") - zero_point))


def _is_clear(spec: Spec, graph: Graph, scores: Array) -> Array:
    """Whether each window's vote is safe from the last bit of an exponential or a logarithm."""
    is_clear = np.abs(entropy(scores) - (spec.decision.max_entropy or -1)) > 1e-4
    if output_kind(spec, graph) == "logits":
        is_clear &= np.abs(scores.max(1) - thresholds(spec)[scores.argmax(1)]) > 1e-5
        is_clear &= np.diff(np.sort(scores)[:, -2:])[:, 0] > 1e-5
    return np.asarray(is_clear)

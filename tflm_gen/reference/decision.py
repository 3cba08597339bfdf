"""From a model's outputs to events."""

import math
from collections import deque
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from tflm_gen.ir.graph import Array, Graph
from tflm_gen.pipeline.oldspec.decision import Scores
from tflm_gen.pipeline.oldspec.schema import Spec
from tflm_gen.reference.scores import scores_of
from tflm_gen.reference.signal import Windows
from tflm_gen.reference.tensors import dequantize

NO_VOTE = -1


@dataclass(frozen=True)
class Event:
    label: int
    confidence: float
    sample: int
    """How many samples had been consumed."""


def output_kind(spec: Spec, graph: Graph) -> Scores:
    """The checks refuse a spec that decides on scores of no known kind. Without a sensor only
    their order counts, which a softmax keeps."""
    return spec.decision.scores or scores_of(graph) or "logits"


def probabilities(spec: Spec, graph: Graph, outputs: Array) -> Array:
    """float32 [N, labels]. A single output is the second label's score."""
    scores = dequantize(graph.output, outputs).astype(np.float64)
    are_logits = output_kind(spec, graph) == "logits"
    if graph.output.size == 1:
        scores = np.concatenate([np.zeros_like(scores) if are_logits else 1 - scores, scores], 1)
    if are_logits:
        scores = np.exp(scores - scores.max(1, keepdims=True))
        scores /= scores.sum(1, keepdims=True)
    return scores.astype(np.float32)


def entropy(probabilities: Array) -> Array:
    """In nats."""
    p = probabilities.astype(np.float64)
    return np.asarray(-(p * np.log(np.where(p > 0, p, 1))).sum(1))


def thresholds(spec: Spec) -> Array:
    """The least confidence of each label, as the chip holds it."""
    least = spec.decision.label_confidence
    return np.array([least.get(x, spec.decision.min_confidence) for x in spec.labels], np.float32)


def in_samples(spec: Spec, milliseconds: int) -> int:
    """The fewest samples that last this long. The chip tells time by counting them."""
    assert spec.sensor
    return math.ceil(Fraction(str(spec.sensor.rate_hz)) * milliseconds / 1000)


def votes(spec: Spec, probabilities: Array) -> Array:
    """The label that each window votes for, or NO_VOTE."""
    top = probabilities.argmax(1)
    is_gesture = np.array([label not in spec.decision.background for label in spec.labels])
    counts = is_gesture[top] & (probabilities.max(1) >= thresholds(spec)[top])
    if spec.decision.max_entropy:
        counts &= entropy(probabilities) <= spec.decision.max_entropy
    return np.where(counts, top, NO_VOTE)


def decide(spec: Spec, probabilities: Array, windows: Windows) -> list[Event]:
    """The events of one unbroken stretch. Of `windows`, only `ends` and `rejected` are read."""
    ballots = np.where(windows.rejected, NO_VOTE, votes(spec, probabilities)).tolist()
    vote, gate = spec.vote, _Gate(spec)
    recent: deque[int] = deque(maxlen=vote.of)
    held, last_held_vote = NO_VOTE, 0
    events = []
    for index, (label, now) in enumerate(zip(ballots, windows.ends.tolist(), strict=True)):
        if windows.rejected[index]:
            recent.clear()
        recent.append(label)
        if label == held:
            last_held_vote = index
        if spec.window.trigger or index - last_held_vote >= vote.release:
            held = NO_VOTE
        wins = label != NO_VOTE and recent.count(label) >= vote.need
        if wins and gate.lets_through(label, now, is_held=label == held):
            events.append(Event(label, float(probabilities[index, label]), now))
            held, last_held_vote = label, index
    return events


class _Gate:
    """The rules that depend on the time since the last event."""

    def __init__(self, spec: Spec) -> None:
        decision, wake = spec.decision, spec.decision.wake
        self._cooldown = in_samples(spec, decision.cooldown_ms)
        self._repeats = {
            spec.labels.index(label): in_samples(spec, period)
            for label, period in decision.repeat_ms.items()
        }
        self._wake = (
            (spec.labels.index(wake.label), in_samples(spec, wake.timeout_ms)) if wake else None
        )
        self._last_event = -math.inf

    def lets_through(self, label: int, now: int, is_held: bool) -> bool:
        waited = now - self._last_event
        if self._wake and label != self._wake[0] and waited > self._wake[1]:
            return False
        if waited < self._cooldown or (is_held and waited < self._repeats.get(label, math.inf)):
            return False
        self._last_event = now
        return True

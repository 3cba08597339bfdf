"""The reference for the decision: from the probabilities of window after window to events."""

import math
from collections import deque
from dataclasses import dataclass

import numpy as np

from tflm_gen.ir.graph import Array
from tflm_gen.pipeline.signal import Windows
from tflm_gen.pipeline.spec import Spec
from tflm_gen.pipeline.stages.decision import in_samples, longest_vote, thresholds, votes_needed

NO_VOTE = -1
_ONE = 1 << 24
"""A probability of 1, in the fixed point in which the chip averages."""


@dataclass(frozen=True)
class Event:
    label: int
    confidence: float
    sample: int
    """How many samples had been consumed."""


def entropy(probabilities: Array) -> Array:
    """The entropy of each row, in nats."""
    p = probabilities.astype(np.float64)
    return np.asarray(-(p * np.log(np.where(p > 0, p, 1))).sum(1))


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
    return Decider(spec).take_all(probabilities, windows).events


class Decider:
    """Follows one unbroken stretch of windows."""

    def __init__(self, spec: Spec) -> None:
        decision, wake = spec.decision, spec.decision.wake
        self.spec = spec
        self.events: list[Event] = []
        self._scores = [np.empty((0, len(spec.labels)), np.float32)]
        self._votes = votes_needed(spec)
        self._cooldown = in_samples(spec, decision.cooldown_ms)
        self._repeats = {
            spec.labels.index(label): in_samples(spec, period)
            for label, period in decision.repeat_ms.items()
        }
        self._wake = (
            (spec.labels.index(wake.label), in_samples(spec, wake.timeout_ms)) if wake else None
        )
        self._clear()

    def _clear(self) -> None:
        self._recent: deque[int] = deque(maxlen=longest_vote(self.spec))
        self._history = np.empty((0, len(self.spec.labels)), np.int64)
        self._held, self._misses = NO_VOTE, 0

    @property
    def scores(self) -> Array:
        """The probabilities that each window so far was decided on: with `average`, the means."""
        return np.concatenate(self._scores)

    def take_all(self, probabilities: Array, windows: Windows) -> "Decider":
        done = 0
        while done < len(probabilities):
            done += self.take(probabilities[done:], windows.ends[done:], windows.rejected[done:])
        return self

    def take(self, probabilities: Array, ends: Array, rejected: Array) -> int:
        """Decides on more windows, up to an event that clears the window. Returns how many."""
        scores = self._averaged(probabilities, rejected)
        ballots = np.where(rejected, NO_VOTE, votes(self.spec, scores)).tolist()
        slides, taken = self.spec.window.slides, 0
        for label, now, is_rejected in zip(ballots, ends.tolist(), rejected.tolist(), strict=True):
            taken += 1
            if is_rejected:
                self._recent.clear()
            self._recent.append(label)
            self._misses = 0 if label == self._held else self._misses + 1
            if not slides or self._misses >= self._votes[self._held].release:
                self._held = NO_VOTE
            if label != NO_VOTE and self._wins(label) and self._is_due(label, now):
                self.events.append(Event(label, float(scores[taken - 1, label]), now))
                self._held, self._misses = label, 0
                if self.spec.decision.clear_window:
                    self._clear()
                    break
        self._scores.append(scores[:taken])
        return taken

    def _averaged(self, probabilities: Array, rejected: Array) -> Array:
        """The means. Windows from before the start or a rejection count as zeros."""
        if (count := self.spec.decision.average) == 1:
            return probabilities
        shares = (np.nan_to_num(probabilities).clip(0, 1) * _ONE).astype(np.int64)
        rows = np.concatenate([self._history, shares])
        sums = np.concatenate([np.zeros((1, rows.shape[1]), np.int64), rows.cumsum(0)])
        ends = np.arange(len(self._history), len(rows)) + 1
        starts = np.maximum(ends - count, np.maximum.accumulate(ends * rejected))
        self._history = rows[starts.max(initial=0) :]
        return np.asarray((sums[ends] - sums[starts]).astype(np.float32) / np.float32(count * _ONE))

    def _wins(self, label: int) -> bool:
        vote = self._votes[label]
        return list(self._recent)[-vote.of :].count(label) >= vote.need

    def _is_due(self, label: int, now: int) -> bool:
        """Whether the rules that depend on the time since the last event allow another."""
        waited = now - self.events[-1].sample if self.events else math.inf
        if self._wake and label != self._wake[0] and waited > self._wake[1]:
            return False
        is_held = label == self._held and waited < self._repeats.get(label, math.inf)
        return waited >= self._cooldown and not is_held

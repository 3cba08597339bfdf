"""Scored recordings put end to end, so that a decision is tried on all of them at once."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tflm_gen.commands.evaluation.scoring import Scored
from tflm_gen.ir.graph import Array
from tflm_gen.pipeline.spec import Spec
from tflm_gen.pipeline.stages.decider import NEVER, Ballots, means, raising
from tflm_gen.pipeline.stages.decision import in_samples, windows_needed, windows_remembered

_HOUR_MS = 3_600_000
_NOTICEABLE = 0.1
"""Of a recording: the least that counts as time without a gesture, or as a wait for the vote."""


@dataclass(frozen=True)
class Raised:
    """Events in order of time, which is in samples of the stream."""

    times: Array
    labels: Array
    confidences: Array

    def only(self, chosen: Array) -> "Raised":
        return Raised(self.times[chosen], self.labels[chosen], self.confidences[chosen])

    def merged(self, *others: "Raised") -> "Raised":
        parts = ((one.times, one.labels, one.confidences) for one in (self, *others))
        both = Raised(*map(np.concatenate, zip(*parts, strict=True)))
        return both.only(np.argsort(both.times, kind="stable"))


@dataclass(frozen=True)
class Matches:
    """How events match gestures. Each array has an element for each event."""

    gestures: Array
    """The index of the gesture whose hit it is, or -1."""
    is_false: Array
    """Whether no gesture with its label is near. One that is neither a hit nor false repeats."""
    is_doubtful: Array
    """Whether it is a hit whose window still holds part of the last gesture with its label."""


class Joined:
    """Nothing carries over from one recording to the next."""

    def __init__(self, spec: Spec, scored: Sequence[Scored]) -> None:
        assert spec.sensor
        self.scored, self.rate_hz = scored, spec.sensor.rate_hz
        lengths = np.array([len(one.recording.values) for one in scored])
        pause = 2 * in_samples(spec, _HOUR_MS) + (1 << 24)  # past any cooldown, and any vote
        self.starts = np.append(0, np.cumsum(lengths + pause))[:-1]
        self.is_continuous = np.array([_is_continuous(spec, one) for one in scored])
        self._lay_out_windows(windows_needed(spec))
        self._lay_out_gestures(spec)
        gesturing = np.bincount(self.gesture_recordings, self.gesture_lengths, len(scored))
        wait = (
            spec.window.first + (windows_needed(spec) - 2) * spec.window.step
        ) * spec.window.slides
        watched = lengths - wait * (wait > _NOTICEABLE * lengths)
        is_watched = self.is_continuous & (gesturing <= (1 - _NOTICEABLE) * lengths)
        self.watched_s = np.where(is_watched, watched, 0) / self.rate_hz
        """How long each recording counts towards the rate of false triggers."""

    def _lay_out_windows(self, needed: int) -> None:
        """A rejected window stands before each recording. One with too few windows for a vote has
        them repeated, so that it raises an event if they all agree."""
        counts = np.array([len(one.ends) for one in self.scored])
        self.lacks_vote = (counts > 0) & (counts < needed)
        laid = 1 + np.where(self.lacks_vote, needed, counts)
        self._recordings = own = np.repeat(np.arange(len(laid)), laid)
        order = np.arange(len(own)) - (np.cumsum(laid) - laid)[own] - 1
        picked = (np.cumsum(counts) - counts)[own] + order * counts[own] // (laid[own] - 1).clip(1)
        picked[order < 0] = -1
        width = self.scored[0].probabilities.shape[1]
        probabilities = [*(one.probabilities for one in self.scored), np.zeros((1, width), "f4")]
        self._probabilities = np.concatenate(probabilities)[picked]
        self._rejected = np.concatenate([*(one.rejected for one in self.scored), [True]])[picked]
        ends = np.concatenate([*(one.ends for one in self.scored), [0]])
        self._ends = ends[picked] + self.starts[own]

    def _lay_out_gestures(self, spec: Spec) -> None:
        """Lists the gestures by label, and then in order of time."""
        found = sorted(
            (spec.labels.index(span.label), index, span.start, span.end)
            for index, one in enumerate(self.scored)
            for span in one.recording.labelled
            if spec.is_gesture(span.label)
        )
        labels, own, starts, ends = np.array(found, np.int64).reshape(-1, 4).T
        self.gesture_labels, self.gesture_recordings = labels, own
        self.gesture_starts, self.gesture_lengths = self.starts[own] + starts, ends - starts
        self.is_awake = np.zeros(len(self.scored), bool)
        """Whether each has gestures but not the one that wakes, and so must come after that."""
        if wake := spec.decision.wake:
            self.is_awake[own] = True
            self.is_awake[own[labels == spec.labels.index(wake.label)]] = False

    def recording_at(self, times: Array) -> Array:
        return np.searchsorted(self.starts, times, "right") - 1

    def ballots(self, spec: Spec) -> Ballots:
        """They serve every decision with the same `average`."""
        scores = means(self._probabilities, self._rejected, spec.decision.average)
        return Ballots.of(spec, scores, self._rejected, self._recordings)

    def events(self, spec: Spec, ballots: Ballots) -> Raised:
        """Those of a decision, if none clears the window."""
        chosen = raising(spec, ballots, self._ends)
        raised = Raised(
            self._ends[ballots.windows[chosen]], ballots.labels[chosen], ballots.confidences[chosen]
        )
        if not spec.decision.wake:
            return raised
        awake = self.events(spec.deciding(wake=None), ballots)
        return raised.only(~self.is_awake[self.recording_at(raised.times)]).merged(
            awake.only(self.is_awake[self.recording_at(awake.times)])
        )

    def match(self, spec: Spec, raised: Raised) -> Matches:
        """A gesture's hit is the first event with its label while any window of the vote, or of
        the mean, still holds part of it. While the last such gesture is there too, half of it must
        have come."""
        grace = spec.window.most_samples(self.rate_hz)
        grace += (windows_remembered(spec) - 1) * spec.window.step
        starts, times = self.gesture_labels * NEVER + self.gesture_starts, raised.labels * NEVER
        times += raised.times
        ends, size = starts + self.gesture_lengths, spec.window.size
        firsts, lasts = np.searchsorted(ends, times - grace + 1), np.searchsorted(starts, times)
        halves = np.append(starts + np.minimum(self.gesture_lengths, size) // 2, 0)
        lasts -= (lasts - firsts > 1) & (times < halves[lasts - 1]) & spec.window.slides
        gestures, near = np.full(len(times), -1), np.flatnonzero(firsts < lasts)
        near = near[np.argsort(times[near], kind="stable")]
        found, free = [], 0
        for first, last in zip(firsts[near].tolist(), lasts[near].tolist(), strict=True):
            free = first if first > free else free
            found.append(free if free < last else -1)
            free += free < last
        gestures[near] = found
        is_doubtful = (gestures > 0) & (np.append(0, ends)[gestures] > times - size)
        return Matches(gestures, firsts >= lasts, is_doubtful & spec.window.slides)


def _is_continuous(spec: Spec, scored: Scored) -> bool:
    """Whether the decision sees it as it would on the chip, and not as a single take."""
    if spec.window.is_marked:
        return bool(scored.recording.spans)
    if spec.window.slides:
        return not scored.is_cut and len(scored.ends) >= windows_needed(spec)
    return not scored.is_cut and len(scored.recording.values) >= spec.window.first

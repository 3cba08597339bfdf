"""The reference for the decision: from the probabilities of window after window to events.

It works on whole arrays, since `tune` tries a thousand decisions on hours of windows.
"""

from dataclasses import dataclass

import numpy as np

from tflm_gen.ir.graph import Array
from tflm_gen.pipeline.signal import Windows
from tflm_gen.pipeline.spec import Spec
from tflm_gen.pipeline.stages.decision import (
    in_samples,
    longest_vote,
    thresholds,
    votes_needed,
    windows_remembered,
)
from tflm_gen.pipeline.stages.decision_keys import MOST_VOTES

NO_VOTE = -1
NEVER = 1 << 50
"""More samples, or windows, than any recording has."""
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


def means(probabilities: Array, rejected: Array, count: int) -> Array:
    """The mean of each window and those before it. Windows from before the start or a rejection
    count as zeros."""
    if count == 1:
        return probabilities
    shares = (np.nan_to_num(probabilities).clip(0, 1) * _ONE).astype(np.int64)
    sums = np.concatenate([np.zeros((1, shares.shape[1]), np.int64), shares.cumsum(0)])
    ends = np.arange(len(shares)) + 1
    starts = np.maximum(ends - count, np.maximum.accumulate(ends * rejected))
    return np.asarray((sums[ends] - sums[starts]).astype(np.float32) / np.float32(count * _ONE))


@dataclass(frozen=True)
class Ballots:
    """The windows that vote if they are confident enough, by label and then in order of time."""

    windows: Array
    labels: Array
    confidences: Array
    places: Array
    """Like `windows`, but far apart from one label or recording to the next."""
    last_rejected: Array
    """The latest window before each that cleared the votes, or -1."""

    @classmethod
    def of(
        cls, spec: Spec, scores: Array, rejected: Array, recordings: Array | None = None
    ) -> "Ballots":
        """`recordings` numbers the recording of each window, if there are several."""
        top = scores.argmax(1)
        may_vote = np.array([spec.is_gesture(label) for label in spec.labels])[top] & ~rejected
        if spec.decision.max_entropy:
            may_vote &= entropy(scores) <= spec.decision.max_entropy
        windows = np.flatnonzero(may_vote)
        windows = windows[np.argsort(top[windows], kind="stable")]
        cleared = np.maximum.accumulate(np.where(rejected, np.arange(len(scores)), -1))
        labels = top[windows]
        places = labels * NEVER + windows
        if recordings is not None:
            places += recordings[windows] * 2 * MOST_VOTES
        return cls(windows, labels, scores[windows, labels], places, cleared[windows])

    def cast(self, spec: Spec) -> Array:
        """The indices of those that are confident enough."""
        return np.flatnonzero(self.confidences >= thresholds(spec)[self.labels])


def votes(spec: Spec, probabilities: Array) -> Array:
    """The label that each window votes for, or NO_VOTE."""
    ballots = Ballots.of(spec, probabilities, np.zeros(len(probabilities), bool))
    found, cast = np.full(len(probabilities), NO_VOTE), ballots.cast(spec)
    found[ballots.windows[cast]] = ballots.labels[cast]
    return found


def raising(spec: Spec, ballots: Ballots, ends: Array, last: Event | None = None) -> Array:
    """The indices of the ballots that raise events, in order of time, if no event clears the votes.

    `ends` has each window's time, in samples. `last` is an earlier event, which is not held.
    """
    winners, gestures = _winners(spec, ballots)
    # The last event stands first, so that each event follows from the one before.
    times = np.append(last.sample if last else -NEVER, ends[ballots.windows[winners]])
    labels = np.append(NO_VOTE, ballots.labels[winners])
    following = _following(spec, times, labels, np.append(-1, gestures)).tolist()
    chain, at = [], following[0]
    while at < len(following):
        chain.append(at - 1)
        at = following[at]
    return np.asarray(winners[chain])


def _winners(spec: Spec, ballots: Ballots) -> tuple[Array, Array]:
    """The ballots that win a vote, in order of time, and a number for the gesture of each, which
    stays the same until that gesture is let go."""
    cast = ballots.cast(spec)
    windows, labels, places = ballots.windows[cast], ballots.labels[cast], ballots.places[cast]
    rules = np.array([(vote.need, vote.of, vote.release) for vote in votes_needed(spec)]).T
    need, of, release = (rule[labels] for rule in rules)
    oldest = np.arange(len(cast)) + 1 - need
    wins = (oldest >= 0) & (places - places.take(oldest, mode="clip") < of)
    wins &= windows.take(oldest, mode="clip") > ballots.last_rejected[cast]
    is_new = np.diff(places, prepend=-NEVER) > release
    is_held = spec.window.slides and not spec.decision.clear_window
    gestures = np.cumsum(is_new) if is_held else np.arange(len(cast))
    winners = np.flatnonzero(wins)
    winners = winners[np.argsort(windows[winners], kind="stable")]
    return cast[winners], gestures[winners]


def _following(spec: Spec, times: Array, labels: Array, gestures: Array) -> Array:
    """For each winner, which raises the next event if it has raised one. Past the end if none."""
    decision, count = spec.decision, len(times)
    periods = np.full(len(spec.labels) + 1, 2 * NEVER)
    for label, period in decision.repeat_ms.items():
        periods[spec.labels.index(label)] = in_samples(spec, period)
    cooled = np.arange(count) + 1
    if decision.cooldown_ms:
        cooled = np.searchsorted(times, times + in_samples(spec, decision.cooldown_ms))
    repeated = np.searchsorted(times, times + periods[labels]) if decision.repeat_ms else count

    def first_among(allowed: Array) -> Array:
        own, allowed = np.append(gestures[allowed], -2), np.append(allowed, count)
        first = np.searchsorted(allowed, cooled)
        changes = np.append(np.flatnonzero(np.diff(own)) + 1, len(own) - 1)
        other = changes[np.searchsorted(changes[:-1], first, "right")]
        again = np.maximum(first, np.searchsorted(allowed, repeated))
        return np.asarray(
            allowed[np.where(own[first] == gestures, np.minimum(other, again), first)]
        )

    following = first_among(np.arange(count))
    if wake := decision.wake:
        waited = times.take(following, mode="clip") - times
        waking = first_among(np.flatnonzero(labels == spec.labels.index(wake.label)))
        following = np.where(waited > in_samples(spec, wake.timeout_ms), waking, following)
    return following


def decide(spec: Spec, probabilities: Array, windows: Windows) -> list[Event]:
    """The events of one unbroken stretch. Of `windows`, only `ends` and `rejected` are read."""
    return Decider(spec).take_all(probabilities, windows).events


class Decider:
    """Follows one unbroken stretch of windows, whose events may clear the window and the votes."""

    def __init__(self, spec: Spec) -> None:
        self.spec = spec
        self.events: list[Event] = []
        self._scores = [np.empty((0, len(spec.labels)), np.float32)]
        self._kept: list[Array] = [self._scores[0], np.empty(0, np.int64), np.empty(0, bool)]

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
        """Decides on windows, up to an event that clears the window, and returns how many. Only
        with `clear_window` may more windows follow."""
        spec, old = self.spec, len(self._kept[0])
        probabilities, ends, rejected = map(
            np.concatenate, zip(self._kept, (probabilities, ends, rejected), strict=True)
        )
        scores = means(probabilities, rejected, spec.decision.average)
        # Of the kept windows, only those that a new vote can count have whole means.
        is_stale = np.arange(len(scores)) <= old - longest_vote(spec)
        ballots = Ballots.of(spec, scores, rejected | is_stale)
        chosen = raising(spec, ballots, ends, self.events[-1] if self.events else None)
        taken, kept = len(scores), slice(-windows_remembered(spec), None)
        if spec.decision.clear_window and len(chosen):
            chosen = chosen[:1]
            taken, kept = int(ballots.windows[chosen[0]]) + 1, slice(0)
        found = ballots.labels[chosen], ballots.confidences[chosen], ends[ballots.windows[chosen]]
        self.events += map(Event, *(each.tolist() for each in found))
        self._kept = [probabilities[kept], ends[kept], rejected[kept]]
        self._scores.append(scores[old:taken])
        return taken - old

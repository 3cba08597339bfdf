"""Compares the events that a decision raises with the labelled gestures."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from tflm_gen.commands.evaluation.clearing import follow_with_clearing
from tflm_gen.commands.evaluation.intervals import Interval, rate_interval, share_interval
from tflm_gen.commands.evaluation.joined import Joined, Raised
from tflm_gen.commands.evaluation.scoring import Scored, ScoredSet
from tflm_gen.pipeline.spec import Spec

Verdict = Literal["hit", "repeat", "false"]

HOUR_S = 3600


@dataclass(frozen=True)
class JudgedEvent:
    source: str
    label: str
    time_s: float
    confidence: float
    verdict: Verdict
    delay_s: float | None
    """For a hit in a continuous recording, the time since its gesture began."""
    is_doubtful: bool
    """For a hit, whether its window still held part of an earlier gesture with that label."""


@dataclass(frozen=True)
class Miss:
    source: str
    label: str
    time_s: float


@dataclass(frozen=True)
class Judged:
    """How the events of one recording compare with its gestures."""

    scored: Scored
    seconds: float
    is_continuous: bool
    lacks_vote: bool
    watched_s: float
    """The time that it adds to the rate of false triggers."""
    events: list[JudgedEvent] = field(default_factory=list)
    misses: list[Miss] = field(default_factory=list)


@dataclass(frozen=True)
class Recall:
    hits: int
    gestures: int

    @property
    def share(self) -> float | None:
        return self.hits / self.gestures if self.gestures else None

    @property
    def interval(self) -> Interval | None:
        return share_interval(self.hits, self.gestures) if self.gestures else None


@dataclass(frozen=True)
class FalseRate:
    count: int
    seconds: float

    @property
    def per_hour(self) -> float:
        return self.count * HOUR_S / self.seconds

    @property
    def interval(self) -> Interval:
        return rate_interval(self.count, self.seconds / HOUR_S)

    def can_show(self, per_hour: float) -> bool:
        """Whether the time is long enough for a limit: one false trigger must not break it. A limit
        of 0 asks only that none occurs."""
        return not per_hour or per_hour * self.seconds >= HOUR_S * (1 - 1e-9)


class EventScore:
    """The sum of some recordings."""

    def __init__(self, recordings: Iterable[Judged]) -> None:
        self.recordings = list(recordings)
        self.events = [event for one in self.recordings for event in one.events]
        self.misses = [miss for one in self.recordings for miss in one.misses]
        self._hits = Counter(event.label for event in self.events if event.verdict == "hit")
        self._missed = Counter(miss.label for miss in self.misses)

    def part(self, is_continuous: bool) -> "EventScore":
        return EventScore(one for one in self.recordings if one.is_continuous == is_continuous)

    def count(self, verdict: Verdict) -> int:
        return sum(event.verdict == verdict for event in self.events)

    def recall(self, label: str | None = None) -> Recall:
        """That of one gesture, or of all."""
        hits, missed = (
            counts.total() if label is None else counts[label]
            for counts in (self._hits, self._missed)
        )
        return Recall(hits, hits + missed)

    @property
    def seconds(self) -> float:
        return sum(one.seconds for one in self.recordings)

    @property
    def false_rate(self) -> FalseRate | None:
        """None if no continuous recording has time without a gesture."""
        watched = [one for one in self.recordings if one.watched_s]
        count = sum(event.verdict == "false" for one in watched for event in one.events)
        return FalseRate(count, sum(one.watched_s for one in watched)) if watched else None

    @property
    def unrated_false(self) -> int:
        """The false triggers in recordings that give no rate."""
        return self.count("false") - (rate.count if (rate := self.false_rate) else 0)

    def keeps_to(self, per_hour: float) -> bool:
        """Whether false triggers are known to be no more frequent. 0 allows none anywhere."""
        rate = self.false_rate
        return bool(rate and rate.per_hour <= per_hour and (per_hour or not self.count("false")))

    def delays(self, label: str | None = None) -> list[float]:
        own = (event for event in self.events if label in (None, event.label))
        return [event.delay_s for event in own if event.delay_s is not None]


def judge(spec: Spec, scores: ScoredSet, recordings: Sequence[Scored]) -> EventScore:
    """Runs the spec's decision on some of the scored recordings."""
    joined = Joined(spec, recordings)
    raised = joined.events(spec, joined.ballots(spec))
    if spec.decision.clear_window:
        raised = _with_clearing(spec, scores, joined, raised)
    rate, matches = joined.rate_hz, joined.match(spec, raised)
    facts = (joined.is_continuous, joined.lacks_vote, joined.watched_s)
    judged = [
        Judged(one, len(one.recording.values) / rate, *own)
        for one, *own in zip(recordings, *(fact.tolist() for fact in facts), strict=True)
    ]
    owners = joined.recording_at(raised.times)
    delays = raised.times - np.append(joined.gesture_starts, 0)[matches.gestures]
    columns = (
        *(owners, raised.labels, raised.times - joined.starts[owners], raised.confidences),
        *(matches.gestures >= 0, matches.is_false, delays, matches.is_doubtful),
    )
    for owner, label, time, confidence, is_hit, is_false, delay, is_doubtful in zip(
        *(column.tolist() for column in columns), strict=True
    ):
        one = judged[owner]
        verdict: Verdict = "hit" if is_hit else "false" if is_false else "repeat"
        delay_s = delay / rate if is_hit and one.is_continuous else None
        source, name = one.scored.recording.source, spec.labels[label]
        one.events.append(
            JudgedEvent(source, name, time / rate, confidence, verdict, delay_s, is_doubtful)
        )
    missed = np.delete(
        np.arange(len(joined.gesture_starts)), matches.gestures[matches.gestures >= 0]
    )
    for index in missed[np.argsort(joined.gesture_starts[missed])].tolist():
        owner = int(joined.gesture_recordings[index])
        time = int(joined.gesture_starts[index] - joined.starts[owner])
        label = spec.labels[joined.gesture_labels[index]]
        judged[owner].misses.append(Miss(recordings[owner].recording.source, label, time / rate))
    return EventScore(judged)


def _with_clearing(spec: Spec, scores: ScoredSet, joined: Joined, raised: Raised) -> Raised:
    """Follows each continuous recording again, since its events move its windows."""
    parts = []
    for index in np.flatnonzero(joined.is_continuous).tolist():
        rows = joined.scored[index].rows
        assert rows
        own = spec.deciding(wake=None) if joined.is_awake[index] else spec
        recognizer = replace(scores.recognizer, spec=own)
        events = follow_with_clearing(recognizer, scores.pipeline, *rows)[0].events
        times, labels = np.array([(e.sample, e.label) for e in events], np.int64).reshape(-1, 2).T
        confidences = np.array([event.confidence for event in events])
        parts.append(Raised(times + joined.starts[index], labels, confidences))
    return raised.only(~joined.is_continuous[joined.recording_at(raised.times)]).merged(*parts)

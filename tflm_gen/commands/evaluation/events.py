"""Compares the events of continuous recordings with their labelled gestures."""

from bisect import bisect_left
from dataclasses import dataclass, field
from typing import Literal

from tflm_gen.pipeline.spec import Spec
from tflm_gen.pipeline.stages.decider import Event
from tflm_gen.pipeline.stages.decision import longest_vote, votes_needed
from tflm_gen.recordings.expected import expected_by
from tflm_gen.recordings.recording import Recording, Span

Verdict = Literal["hit", "repeat", "false"]


@dataclass(frozen=True)
class JudgedEvent:
    source: str
    label: str
    time_s: float
    confidence: float
    verdict: Verdict
    delay_s: float | None
    """For a hit, the time since its gesture began."""


@dataclass(frozen=True)
class Miss:
    source: str
    label: str
    time_s: float


@dataclass
class EventScore:
    recordings: int = 0
    seconds: float = 0
    events: list[JudgedEvent] = field(default_factory=list)
    misses: list[Miss] = field(default_factory=list)

    def add(self, other: "EventScore") -> None:
        self.recordings += other.recordings
        self.seconds += other.seconds
        self.events += other.events
        self.misses += other.misses

    def count(self, verdict: Verdict) -> int:
        return sum(event.verdict == verdict for event in self.events)

    @property
    def gestures(self) -> int:
        return self.count("hit") + len(self.misses)

    @property
    def errors(self) -> int:
        return self.count("false") + len(self.misses)

    @property
    def false_per_hour(self) -> float:
        return self.count("false") * 3600 / self.seconds

    @property
    def delays(self) -> list[float]:
        return [event.delay_s for event in self.events if event.delay_s is not None]


def is_continuous(spec: Spec, recording: Recording) -> bool:
    """Whether it is long enough for a vote, so that no event there means a miss."""
    if spec.window.is_marked:
        return bool(recording.spans)
    need = max(vote.need for vote in votes_needed(spec))
    return len(recording.values) >= spec.window.first + _vote_samples(spec, need)


def judge_events(spec: Spec, recording: Recording, events: list[Event]) -> EventScore:
    """Sorts events into hits, repeats and false ones. A gesture's first event is its hit.

    An event may come as long as any window in the vote still holds part of the gesture.
    """
    rate = expected_by(spec).sensor.rate_hz
    grace = spec.window.most_samples(rate) + _vote_samples(spec, longest_vote(spec))
    gestures = [span for span in recording.labelled if span.label not in spec.decision.background]
    ends = [span.end for span in gestures]
    starts = [span.start for span in gestures]
    found: set[Span] = set()
    judged = []
    for event in events:
        label = spec.labels[event.label]
        near = gestures[
            bisect_left(ends, event.sample - grace + 1) : bisect_left(starts, event.sample)
        ]
        alike = [span for span in near if span.label == label]
        hit = next((span for span in alike if span not in found), None)
        found.update([hit] if hit else [])
        judged.append(
            JudgedEvent(
                source=recording.source,
                label=label,
                time_s=event.sample / rate,
                confidence=event.confidence,
                verdict="hit" if hit else "repeat" if alike else "false",
                delay_s=(event.sample - hit.start) / rate if hit else None,
            )
        )
    misses = [Miss(recording.source, s.label, s.start / rate) for s in gestures if s not in found]
    return EventScore(1, len(recording.values) / rate, judged, misses)


def _vote_samples(spec: Spec, windows: int) -> int:
    """How many samples the further windows of a vote, and of any mean, take."""
    return (windows + spec.decision.average - 2) * spec.window.step

"""The decisions that `tune` tries."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from tflm_gen.pipeline.spec import Spec
from tflm_gen.pipeline.stages.decision_keys import MOST_VOTES, Vote

COARSE_CONFIDENCES = (0.35, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95, 0.98, 0.99, 0.999, 0.9999)
FINE_CONFIDENCES = (
    *(percent / 100 for percent in (*range(10, 50, 5), *range(50, 100))),
    *(
        round(1 - step * 10.0**-digits, digits)
        for digits in range(3, 7)
        for step in (7, 5, 3, 2, 1)
    ),
)
_COUNTS = (1, 2, 3, 4, 5, 6, 8, 11, 16, 23, 32, 45, MOST_VOTES)
_COOLDOWNS_MS = (0, 250, 500, 1000, 1500, 2000)
"""Recordings seldom show what a longer one costs."""


@dataclass(frozen=True, order=True)
class Voting:
    """The keys of a decision that span several windows."""

    average: int
    need: int
    of: int
    cooldown_ms: int

    @classmethod
    def given(cls, spec: Spec) -> "Voting":
        return cls(spec.decision.average, spec.vote.need, spec.vote.of, spec.decision.cooldown_ms)

    @property
    def wait(self) -> int:
        """How many windows an event takes."""
        return self.average + self.need - 1


@dataclass(frozen=True)
class Setting:
    voting: Voting
    confidences: tuple[float, ...]
    """For each of the spec's gestures."""

    @classmethod
    def given(cls, spec: Spec) -> "Setting":
        own, usual = spec.decision.label_confidence, spec.decision.min_confidence
        return cls(Voting.given(spec), tuple(own.get(label, usual) for label in spec.gestures))

    def applied(self, spec: Spec) -> Spec:
        """The spec with this decision. A key that the spec has is kept, even if it is idle."""
        voting, decision = self.voting, spec.decision
        confidences = dict(zip(spec.gestures, self.confidences, strict=True))
        free = [y for x, y in confidences.items() if x not in decision.label_confidence]
        usual = max(free, key=free.count, default=decision.min_confidence)
        own = {x: y for x, y in confidences.items() if y != usual or x in decision.label_confidence}
        keys: dict[str, object] = {"min_confidence": usual}
        keys |= {"label_confidence": decision.label_confidence | own} if own else {}
        keys |= {"average": voting.average} if voting.average != decision.average else {}
        if voting.cooldown_ms != decision.cooldown_ms:
            keys["cooldown_ms"] = voting.cooldown_ms
        if spec.window.slides:
            keys["vote"] = Vote(need=voting.need, of=voting.of)
        return spec.deciding(**keys)


def first_votings(spec: Spec, may_vary: bool) -> list[Voting]:
    """Votes and means of every useful length, with the spec's own cooldown."""
    given = Voting.given(spec)
    counts = [count for count in _COUNTS if count <= _longest_wait(spec)]
    votes = [(1, n, of) for n in counts for of in (n, min(MOST_VOTES, n + math.ceil(n / 2)))]
    means = [(average, need, need) for average in counts[1:] for need in (1, 2)]
    found = [Voting(*keys, given.cooldown_ms) for keys in (*votes, *means) if may_vary]
    return sorted({given, *(voting for voting in found if voting.wait <= _longest_wait(spec))})


def neighbours(spec: Spec, voting: Voting, may_vary: bool) -> Iterator[Voting]:
    """Those that differ from it by their cooldown or, if the vote may vary, by a small step."""
    for cooldown in _COOLDOWNS_MS:
        yield replace(voting, cooldown_ms=cooldown)
    steps = [(1, 0, 0), (0, 1, 1), (0, 0, 1), (0, 1, 0), *((0, 0, more) for more in (3, 8, 20))]
    for average, need, of in (
        (voting.average + sign * a, voting.need + sign * n, voting.of + sign * o)
        for a, n, o in steps
        for sign in (1, -1)
        if may_vary
    ):
        near = Voting(average, need, of, voting.cooldown_ms)
        is_valid = 1 <= need <= of <= MOST_VOTES and 1 <= average <= MOST_VOTES
        if is_valid and max(near.wait, of - need) <= _longest_wait(spec):
            yield near


def _longest_wait(spec: Spec) -> int:
    """The most windows that an event may take: three more than overlap, or come in a second."""
    assert spec.sensor
    return int(max(spec.window.size, spec.sensor.rate_hz) / spec.window.step) + 3

"""Tries decisions on scores that the model has given already."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from tflm_gen.commands.evaluation.events import HOUR_S
from tflm_gen.commands.evaluation.joined import Joined
from tflm_gen.commands.evaluation.scoring import Scored
from tflm_gen.commands.tuning.candidates import (
    COARSE_CONFIDENCES,
    FINE_CONFIDENCES,
    Setting,
    Voting,
    first_votings,
    neighbours,
)
from tflm_gen.ir.graph import Array
from tflm_gen.pipeline.spec import Spec
from tflm_gen.pipeline.stages.decider import Ballots
from tflm_gen.pipeline.stages.decision import windows_needed

_ROUNDS = 3
_FOLLOWED = 2
"""How many of the best votings have their neighbours tried in each round."""
_REFINED = 4
_FEW = 0.1
_REPEATS_A_HIT = 10
"""So many repeated events outweigh one more hit."""


@dataclass(frozen=True)
class Trial:
    setting: Setting
    hits: Array
    """For each gesture, like `false` and `repeats`."""
    false: Array
    """The false triggers that count towards the rate."""
    repeats: Array
    """Those that the spec does not ask for."""
    all_false: int

    @property
    def worth(self) -> Array:
        return worth_of(self.hits, self.repeats)


def can_try_votes(spec: Spec, scored: Sequence[Scored]) -> bool:
    """Whether the gestures have enough windows to show what another vote would cost."""
    counts = [
        len(x.ends) for x in scored for span in x.recording.labelled if spec.is_gesture(span.label)
    ]
    few = sum(count < max(2, windows_needed(spec)) for count in counts)
    return spec.window.slides and few <= _FEW * len(counts)


def worth_of(hits: Array | int, repeats: Array | int) -> Array:
    """What the search makes the most of."""
    return np.asarray(_REPEATS_A_HIT * hits - repeats)


class Search:
    """Coarsely over all votings, then around the best ones, and at last over fine confidences."""

    def __init__(self, spec: Spec, scored: Sequence[Scored], highest: float, limit: float) -> None:
        """`highest` is the greatest confidence that the model can give, and `limit` the most false
        triggers an hour."""
        self.spec, self.joined, self._highest = spec, Joined(spec, scored), highest
        self.seconds = float(self.joined.watched_s.sum())
        self.allowed = math.floor(limit * self.seconds / HOUR_S + 1e-9)
        self._counts_all, self._may_vary = not limit, can_try_votes(spec, scored)
        self.trials: dict[Setting, Trial] = {}
        self._given = Setting.given(spec)
        self._gestures = [*map(spec.labels.index, spec.gestures)]
        self._may_repeat = np.array([label in spec.decision.repeat_ms for label in spec.labels])
        self._ballots = lru_cache(4)(self._ballots_for)

    def run(self) -> list[Trial]:
        """Every trial, the best first."""
        self._trial(self._given)
        best = {
            t: self._sweep(t, COARSE_CONFIDENCES) for t in first_votings(self.spec, self._may_vary)
        }
        for _ in range(_ROUNDS):
            leading = sorted(best, key=best.__getitem__)[:_FOLLOWED]
            near = {
                each for voting in leading for each in neighbours(self.spec, voting, self._may_vary)
            }
            best |= {t: self._sweep(t, COARSE_CONFIDENCES) for t in sorted(near - best.keys())}
        for voting in {self._given.voting, *sorted(best, key=best.__getitem__)[:_REFINED]}:
            self._sweep(voting, FINE_CONFIDENCES)
        return sorted(self.trials.values(), key=self._rank)

    def _rank(self, trial: Trial) -> tuple[float, ...]:
        """Lower is better. Among equals, the spec's own wins, and then the plainest and soonest."""
        voting, confidences = trial.setting.voting, trial.setting.confidences
        return (
            max(0, int(trial.false.sum()) - self.allowed),
            -int(trial.worth.sum()),
            len(set(confidences)) > 1 and trial.setting != self._given,
            trial.all_false,
            trial.setting != self._given,
            voting.wait,
            voting.cooldown_ms,
            voting.average,
            voting.of,
            sum(confidence not in COARSE_CONFIDENCES for confidence in confidences),
            float(np.abs(np.subtract(confidences, self._given.confidences)).sum()),
        )

    def _sweep(self, voting: Voting, confidences: Sequence[float]) -> tuple[float, ...]:
        """Tries each confidence for all gestures, and then the best mixture. Returns the best
        rank."""
        count = len(self._gestures)
        usable = [value for value in confidences if value <= self._highest]
        trials = [self._trial(Setting(voting, (value,) * count)) for value in usable]
        if count > 1 and (chosen := _best_mixture(trials, self.allowed)):
            trials.append(self._trial(Setting(voting, tuple(usable[index] for index in chosen))))
        return min(map(self._rank, trials), default=(math.inf,))

    def _ballots_for(self, average: int) -> Ballots:
        return self.joined.ballots(self.spec.deciding(average=average))

    def _trial(self, setting: Setting) -> Trial:
        if setting in self.trials:
            return self.trials[setting]
        spec, joined = setting.applied(self.spec), self.joined
        raised = joined.events(_paused(spec), self._ballots(setting.voting.average))
        matches = joined.match(spec, raised)
        is_hit, is_false = matches.gestures >= 0, matches.is_false
        is_watched = joined.watched_s[joined.recording_at(raised.times)] > 0
        is_repeat = ~(is_hit | is_false | self._may_repeat[raised.labels])
        hits, false, repeats = (
            np.bincount(raised.labels[chosen], minlength=len(spec.labels))[self._gestures]
            for chosen in (is_hit, is_false & (is_watched | self._counts_all), is_repeat)
        )
        self.trials[setting] = Trial(setting, hits, false, repeats, int(is_false.sum()))
        return self.trials[setting]


def _paused(spec: Spec) -> Spec:
    """Stands in for `clear_window` by a cooldown, until the window and the vote are full."""
    if not spec.decision.clear_window:
        return spec
    assert spec.sensor
    samples = spec.window.first + (Voting.given(spec).wait - 1) * spec.window.step
    pause = int(1000 * samples / spec.sensor.rate_hz)
    return spec.deciding(cooldown_ms=max(pause, spec.decision.cooldown_ms))


def _best_mixture(trials: Sequence[Trial], allowed: int) -> list[int]:
    """For each gesture the trial to take its confidence from, for the most hits in all. This is a
    knapsack problem, since one gesture's confidence has little effect on the others."""
    worth, false = np.array([t.worth for t in trials]).T, np.array([t.false for t in trials]).T
    total_worth, total_false, chosen = np.zeros(1, int), np.zeros(1, int), np.zeros((1, 0), int)
    for own_worth, own_false in zip(worth, false, strict=True):
        total_worth = np.add.outer(total_worth, own_worth).ravel()
        total_false = np.add.outer(total_false, own_false).ravel()
        kept = frontier(total_worth, total_false)
        kept = kept[total_false[kept] <= allowed]
        total_worth, total_false = total_worth[kept], total_false[kept]
        chosen = np.column_stack([chosen[kept // len(trials)], kept % len(trials)])
    return chosen[-1].tolist() if len(chosen) else []


def frontier(worth: Array, false: Array) -> Array:
    """The indices of the results that no other beats on both counts, by rising worth."""
    order = np.lexsort((-worth, false))
    return np.asarray(order[np.diff(np.maximum.accumulate(worth[order]), prepend=-math.inf) > 0])

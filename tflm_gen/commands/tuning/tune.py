"""Chooses a decision, and checks it on recordings that had no part in the choice."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from tflm_gen.commands.evaluation.evaluate import rate_cure, too_short
from tflm_gen.commands.evaluation.events import HOUR_S, EventScore, judge
from tflm_gen.commands.evaluation.scoring import Scored, ScoredSet
from tflm_gen.commands.tuning.search import Search, can_try_votes, frontier, worth_of
from tflm_gen.errors import CheckFailed, Problem, refuse
from tflm_gen.pipeline.spec import Spec
from tflm_gen.pipeline.stages.decision import highest_confidence
from tflm_gen.recordings.splitting import held_out

_HELD_SHARE = 0.3
_FEWEST_HELD = 5
"""Of each gesture, and twice as many must be left to tune on."""
_FINALISTS = 24
_CHECKED = 0.01
"""Of the gestures."""
_SHORTEST_S = 60


@dataclass(frozen=True)
class TradeOff:
    """A decision that no other beats on both recall and false triggers."""

    spec: Spec
    recall: float
    false_per_hour: float


@dataclass(frozen=True)
class Choice:
    spec: Spec
    score: EventScore


@dataclass(frozen=True)
class Tuned:
    limit: float
    before: EventScore
    after: Choice
    trade_offs: list[TradeOff]
    """These three are on all the recordings."""
    held_out: Choice | None
    """What was chosen without some of the recordings, and what it gave on those."""


def tune(scores: ScoredSet, limit: float | None, warn: Callable[[Iterable[str]], None]) -> Tuned:
    """Without a limit, false triggers may be as frequent as under the spec's own decision."""
    spec, everything = scores.recognizer.spec, scores.recordings
    before = judge(spec, scores, everything)
    refuse(_problems(spec, before, limit))
    assert before.false_rate
    limit = before.false_rate.per_hour if limit is None else limit
    warn(_doubts(spec, before, everything, limit))
    best, trade_offs = _choose(scores, everything, limit)
    if not (best or any(each.recall for each in trade_offs)):
        raise CheckFailed("No decision catches any gesture. `tflm-gen eval` shows what goes wrong.")
    if not best:
        raise CheckFailed(
            f"No decision catches a gesture with at most {limit:g} false triggers an hour. Raise "
            "the limit, or train the model on the recordings in which `tflm-gen eval` finds them."
        )
    held_out, parts = None, _hold_out(spec, before)
    if parts and (first := _choose(scores, parts[0], limit)[0]):
        held_out = Choice(first.spec, judge(first.spec, scores, parts[1]))
        whole = judge(first.spec, scores, everything)
        # A choice that has been checked is worth a little.
        least = _worth(best.score) - int(worth_of(int(_CHECKED * before.recall().gestures), 0))
        least = max(least, _worth(before)) if before.keeps_to(limit) else least
        best = (
            Choice(first.spec, whole) if whole.keeps_to(limit) and _worth(whole) >= least else best
        )
    warn(_losses(before, best))
    return Tuned(limit, before, best, trade_offs, held_out)


def _worth(score: EventScore) -> int:
    return int(worth_of(score.count("hit"), score.count("repeat")))


def _problems(spec: Spec, score: EventScore, limit: float | None) -> Iterator[Problem]:
    if not score.recall().gestures:
        yield Problem("the recordings hold no gesture to catch", "add some of each gesture")
    rate = score.false_rate
    if not rate or (rate.seconds < _SHORTEST_S and limit and not rate.can_show(limit)):
        yield Problem("the recordings cannot show a rate of false triggers", rate_cure(spec))


def _doubts(spec: Spec, score: EventScore, scored: Sequence[Scored], limit: float) -> Iterator[str]:
    if (rate := score.false_rate) and not rate.can_show(limit):
        yield too_short(rate.seconds, limit)
    for label in (label for label in spec.gestures if not score.recall(label).gestures):
        yield f"no recording holds {label!r}, so the choice may cost any share of its hits"
    if spec.window.slides and not can_try_votes(spec, scored):
        yield (
            "single takes cannot show what a vote costs, so `vote` and `average` stay as they are; "
            "record gestures without a break, or join the takes with `tflm_gen.splice`"
        )


def _losses(before: EventScore, after: Choice) -> Iterator[str]:
    for label in after.spec.gestures:
        if 2 * (now := after.score.recall(label).hits) < (then := before.recall(label).hits):
            yield f"the limit costs {label!r} most of its hits, leaving {now:,} of {then:,}"


def _hold_out(spec: Spec, score: EventScore) -> tuple[list[Scored], list[Scored]] | None:
    """The recordings to tune on and those to check on, if there are enough for both. It keeps each
    person, or else each file, on one side."""
    scored = [one.scored for one in score.recordings]
    amounts = np.array(
        [
            [
                one.watched_s,
                *map([s.label for s in one.scored.recording.labelled].count, spec.gestures),
            ]
            for one in score.recordings
        ]
    )
    least = np.append(1e-9, _FEWEST_HELD * amounts[:, 1:].any(axis=0))
    people, files = ([getattr(one.recording, x) for one in scored] for x in ("person", "file"))
    for groups in (*[people] * all(people), files, range(len(scored))):
        is_held = held_out(groups, amounts, _HELD_SHARE, seed=0)
        held, kept = amounts[is_held].sum(axis=0), amounts[~is_held].sum(axis=0)
        if (
            (held >= least).all()
            and (kept >= 2 * least).all()
            and kept[0] >= held[0] >= kept[0] / 10
        ):
            return [*compress(scored, ~is_held)], [*compress(scored, is_held)]
    return None


def _choose(
    scores: ScoredSet, scored: Sequence[Scored], limit: float
) -> tuple[Choice | None, list[TradeOff]]:
    """The search's best that meets the limit when it is judged as `eval` does."""
    spec = scores.recognizer.spec
    search = Search(spec, scored, highest_confidence(spec, scores.recognizer.model.graph), limit)
    trials = search.run()
    hits, worth, false = np.array([(t.hits, t.worth, t.false) for t in trials]).sum(axis=2).T
    best, gestures = frontier(worth, false), len(search.joined.gesture_starts)
    trade_offs = [
        TradeOff(
            trials[i].setting.applied(spec), hits[i] / gestures, false[i] * HOUR_S / search.seconds
        )
        for i in best.tolist()
    ]
    fitting = [index for index in best[::-1].tolist() if false[index] <= search.allowed]
    # The search is not exact where events move the windows, or a vote changes what is watched.
    for index in dict.fromkeys([0, *fitting[:: 1 + len(fitting) // _FINALISTS], *fitting[-1:]]):
        chosen = trials[index].setting.applied(spec)
        score = judge(chosen, scores, scored)
        if score.recall().hits and score.keeps_to(limit):
            return Choice(chosen, score), trade_offs
    return None, trade_offs

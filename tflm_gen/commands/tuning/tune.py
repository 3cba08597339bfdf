"""Chooses a decision, and checks it on recordings that had no part in the choice."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from tflm_gen.commands.evaluation.evaluate import RECORD_BACKGROUND, too_short
from tflm_gen.commands.evaluation.events import HOUR_S, EventScore, judge
from tflm_gen.commands.evaluation.scoring import Scored, ScoredSet
from tflm_gen.commands.tuning.search import Search, frontier
from tflm_gen.errors import CheckFailed, Problem, refuse
from tflm_gen.pipeline.spec import Spec
from tflm_gen.pipeline.stages.decision import highest_confidence
from tflm_gen.recordings.splitting import held_out

_HELD_SHARE = 0.3
_FEWEST_HELD = 5
"""Of each gesture, and twice as many must be left to tune on."""
_FINALISTS = 24


@dataclass(frozen=True)
class TradeOff:
    """A decision that no other beats on both recall and false triggers."""

    spec: Spec
    recall: float
    false_per_hour: float


@dataclass(frozen=True)
class Tuned:
    spec: Spec
    limit: float
    before: EventScore
    after: EventScore
    """Both on all the recordings."""
    trade_offs: list[TradeOff]
    """On those that it was tuned on."""
    held_out: EventScore | None = None
    """What the choice gives on recordings that had no part in it."""
    abandoned: EventScore | None = None
    """The same for a first choice, which broke the limit and gave way to one from all of them."""
    remarks: tuple[str, ...] = ()


def tune(scores: ScoredSet, limit: float | None) -> Tuned:
    """Without a limit, false triggers may be as frequent as under the spec's own decision."""
    spec, everything = scores.recognizer.spec, scores.recordings
    before = judge(spec, scores, everything)
    refuse(_problems(before))
    assert before.false_rate
    limit = before.false_rate.per_hour if limit is None else limit
    remarks = tuple(_remarks(spec, before, limit))
    parts = _hold_out(spec, before)
    abandoned = None
    if parts and (first := _choose(scores, parts[0], limit)):
        chosen, trade_offs = first
        checked, after = judge(chosen, scores, parts[1]), judge(chosen, scores, everything)
        if _meets(after, limit):
            return Tuned(chosen, limit, before, after, trade_offs, checked, None, remarks)
        abandoned = checked
    if not (found := _choose(scores, everything, limit)):
        raise CheckFailed(
            f"No decision catches a gesture with at most {limit:g} false triggers an hour. Raise "
            "the limit, or train the model on the recordings in which `tflm-gen eval` finds them."
        )
    chosen, trade_offs = found
    after = judge(chosen, scores, everything)
    return Tuned(chosen, limit, before, after, trade_offs, None, abandoned, remarks)


def _problems(score: EventScore) -> Iterator[Problem]:
    if not score.recall().gestures:
        yield Problem("the recordings hold no gesture to catch", "add some of each gesture")
    if not score.false_rate:
        yield Problem("the recordings cannot show a rate of false triggers", RECORD_BACKGROUND)


def _remarks(spec: Spec, score: EventScore, limit: float) -> Iterator[str]:
    if (rate := score.false_rate) and not rate.can_show(limit):
        yield too_short(rate.seconds, limit)
    for label in (label for label in spec.gestures if not score.recall(label).gestures):
        yield f"no recording holds {label!r}, so the choice may cost any share of its hits"
    if any(
        one.lacks_vote and one.scored.recording.label in spec.gestures for one in score.recordings
    ):
        yield "takes that are too short for a vote cannot show what it costs; `splice` joins them"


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
) -> tuple[Spec, list[TradeOff]] | None:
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
        if _meets(judge(chosen, scores, scored), limit):
            return chosen, trade_offs
    return None


def _meets(score: EventScore, limit: float) -> bool:
    rate = score.false_rate
    return bool(score.recall().hits and rate and rate.per_hour <= limit)

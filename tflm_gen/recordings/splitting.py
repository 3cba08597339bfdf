"""Holds recordings out, so that a result is checked on what had no part in it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import compress
from typing import Literal

import numpy as np

from tflm_gen.errors import InputError, Problem, suggest
from tflm_gen.ir.graph import Array
from tflm_gen.recordings.recording import Recording

Grouping = Literal["recording", "file", "person"] | Callable[[Recording], Hashable]

_TRIES = 32


def split_recordings(
    recordings: Iterable[Recording], share: float = 0.25, by: Grouping = "recording", seed: int = 0
) -> tuple[list[Recording], list[Recording]]:
    """Those to train on, and those to test on, which have about `share` of each label's takes.

    All with the same file, person or result of the function `by` go to the same side.
    """
    if not 0 < share < 1:
        raise InputError(Problem(f"`share` is {share}", "give a number between 0 and 1"))
    recordings = list(recordings)
    groups = _groups(recordings, by)
    if len(set(groups)) < 2:
        name = by if isinstance(by, str) else "group"
        raise InputError(Problem(f"there is no second {name} to hold out", "record another"))
    counts = [Counter(span.label for span in recording.labelled) for recording in recordings]
    labels = sorted(set().union(*counts))
    is_held = held_out(groups, np.array([[own[x] for x in labels] for own in counts]), share, seed)
    sides = [list(compress(recordings, side)) for side in (~is_held, is_held)]
    if lacking := set(labels) - {span.label for one in sides[0] for span in one.labelled}:
        cause = f"this split would leave no {min(lacking)!r} to train on"
        raise InputError(Problem(cause, "record more of it, or split by something finer"))
    return sides[0], sides[1]


def held_out(groups: Sequence[Hashable], amounts: Array, share: float, seed: int) -> Array:
    """Chooses whole groups of rows, so that they have about `share` of each column's sum."""
    numbers: defaultdict[Hashable, int] = defaultdict(lambda: len(numbers))
    own = np.array([numbers[group] for group in groups])
    parts = np.zeros((len(numbers), amounts.shape[1]))
    np.add.at(parts, own, amounts)
    parts = parts[:, parts.any(axis=0)]
    parts /= parts.sum(axis=0)

    def error(taken: Array) -> float:
        return float(np.square(taken - share).sum() + len(taken) * (taken > 1 - 1e-9).sum())

    random, choices = np.random.default_rng(seed), []
    # Few groups leave much to chance, and many even out by themselves.
    for _ in range(1 + _TRIES * _TRIES // max(_TRIES, len(parts))):
        is_held, taken = np.zeros(len(parts), bool), np.zeros(parts.shape[1])
        for group in random.permutation(len(parts)):
            if not is_held.any() or error(taken + parts[group]) < error(taken):
                is_held[group], taken = True, taken + parts[group]
        choices.append((error(taken), is_held))
    return np.asarray(min(choices, key=lambda choice: choice[0])[1][own])


def _groups(recordings: Sequence[Recording], by: Grouping) -> Sequence[Hashable]:
    if callable(by):
        return list(map(by, recordings))
    if by == "recording":
        return range(len(recordings))
    if by not in ("file", "person"):
        cause = f"recordings cannot be split by {by!r}"
        raise InputError(Problem(cause, suggest(str(by), ("recording", "file", "person"))))
    for recording in (one for one in recordings if not getattr(one, by)):
        cure = "name it in a column `person`, or as `person3` in the name of its file or folder"
        cure = cure if by == "person" else "give the recording a `source`"
        raise InputError(Problem(f"its {by} is not known", cure, file=recording.source))
    return [getattr(recording, by) for recording in recordings]

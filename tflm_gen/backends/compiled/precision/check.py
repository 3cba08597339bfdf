"""Judges a choice of forms by trials on hard inputs, and finds which operators are to blame.

An error is allowed if it is small beside the tolerance, or near float32's own. Three are judged:

- The error of the outputs, for each set of like inputs.
- What the scores would be off at a tie, and likewise the values that enter an operator that
  saturates. A probe seldom comes near a tie, or near where such an operator is sensitive, but some
  input of its kind will. The yardstick is float32's worst among inputs that are as large.
- The error on a quiet input, if every exponent were as high as any probe has driven it. A model
  that most loud probes saturate may still be sensitive for a rare one, so this is also judged where
  values enter an operator that saturates.
"""

from collections.abc import Sequence
from copy import copy
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tflm_gen.backends.compiled.precision.precision import Precision
from tflm_gen.backends.compiled.precision.probes import CALM, LOUDEST, QUIET, SETS, peers
from tflm_gen.backends.compiled.precision.rounding import rounds
from tflm_gen.backends.compiled.precision.subject import Subject
from tflm_gen.backends.compiled.precision.trials import Noise
from tflm_gen.backends.input_range import InputRange
from tflm_gen.ir.graph import Array, Graph, Operator
from tflm_gen.reference.equivalence import FLOAT_TOLERANCE

_MOST_DEVIATION = FLOAT_TOLERANCE / 6
"""Over a set. Its worst input, with the worst luck in the roundings, is many times that."""
_TAIL_POWER, _TAIL_SHARE = 6, 0.6
"""Only a few of a set may be hard, such as the spikes in one channel. The root mean square would
hide them, so a mean of this power must keep within this share. For scores, ties take its place."""
_MOST_RATIO = 3
"""To the deviation in float32, which may be exceeded 4 times."""
_MOST_RAISED_DEVIATION = 0.03
"""With a range. Beyond it a quiet result would be lost, however large float32's errors get."""
_NEAR = 0.1
"""The share of the allowed variance from which a set counts as near its limit."""
_MORE_DRAWS = 3
"""For a set that comes near a limit, as one draw of the roundings says little."""
_BLAMED_SETS = 2
_RAISED = len(SETS)
"""The number of the quiet set when its exponents are raised. It runs after the others."""


class _Rare(NamedTuple):
    """What is allowed at a tie and the like: a deviation, or so many times float32's."""

    deviation: float
    ratio: float


_NEEDED = _Rare(FLOAT_TOLERANCE / 3, 2.5)
_AMPLE = _Rare(FLOAT_TOLERANCE / 4, 1.5)
"""This also covers most inputs on which float32 happens to round well."""


class Check:
    def __init__(self, graph: Graph, given: InputRange | None, effort: int) -> None:
        self._graph, self._given, self._effort = graph, given, effort
        self._rare = _AMPLE

    def relaxed(self) -> "Check":
        """The same trials, with no more margin for rare inputs than is needed."""
        other = copy(self)
        other._rare = _NEEDED
        return other

    @cached_property
    def _subject(self) -> Subject:
        return Subject(self._graph, self._given, self._effort)

    def is_clear(self, precision: Precision) -> bool:
        """Whether one draw of the roundings comes nowhere near a limit."""
        return not self._suspects(Noise(precision))

    def is_clear_in_float32(self) -> bool:
        """Whether float32's own errors stay far within the tolerance: at a tie too, and where
        values enter an operator that saturates."""
        subject = self._subject
        if not (subject.graph.inputs and subject.graph.outputs):
            return True
        errors = self._in_float32 / np.where(self._is_absolute, 1, subject.sizes)
        return not any(self._is_large(errors[:, number]) for number in range(len(SETS)))

    def has_room(self, precision: Precision) -> bool:
        """Whether quiet inputs come nowhere near a limit, and the others keep within theirs."""
        errors = self._errors(Noise(precision), CALM)
        is_near = any(self._load(n, x) > _NEAR for n, x in zip(CALM, errors, strict=True))
        return not is_near and not self.faults(precision)

    def highest_exponents(self, precision: Precision) -> dict[Operator, int]:
        """The highest exponent on any probe, for each operator whose pixels share one."""
        self._errors(noise := Noise(precision), range(len(SETS)))
        return noise.highest

    def allows_mantissas(self, precision: Precision) -> bool:
        """Whether rounding the input to the pipeline's mantissas does no harm by itself."""
        errors = self._errors(Noise(precision), range(len(SETS)), [None] * len(SETS))
        return all(self._load(number, each) < 1 / 4 for number, each in enumerate(errors))

    def faults(self, precision: Precision) -> dict[Operator, Array]:
        """Empty if the forms will do. Otherwise, for each operator, the variance that it adds on
        each of the worst sets of inputs. A sum of 1 is the most that is allowed."""
        noise = Noise(precision)
        if not (first := self._suspects(noise)):
            return {}
        sources, sets = [op for op in precision.forms if rounds(precision, op)], [*first]
        more = self._errors(noise, sets * _MORE_DRAWS).reshape(
            _MORE_DRAWS, len(sets), -1, len(self._subject.scores)
        )
        loads = {n: self._load(n, np.stack([first[n], *more[:, i]])) for i, n in enumerate(sets)}
        failing = sorted((n for n in sets if loads[n] > 1), key=lambda n: -loads[n])[:_BLAMED_SETS]
        shares = [self._shares(noise, sources, number, loads[number]) for number in failing]
        return dict(zip(sources, np.transpose(shares), strict=True)) if failing else {}

    def _suspects(self, noise: Noise) -> dict[int, Array]:
        """The errors of each set that comes near a limit."""
        if not (self._subject.graph.inputs and self._subject.graph.outputs):
            return {}
        errors = self._errors(noise, range(_RAISED + 1))
        large = {n: x for n, x in enumerate(errors) if self._is_large(x)}
        return {n: x for n, x in large.items() if self._load(n, x) > _NEAR}

    def _is_large(self, errors: Array) -> bool:
        """Whether one set's errors reach a third of the least that is ever allowed."""
        leeway = self._subject.leeway
        least = _TAIL_SHARE * _MOST_DEVIATION / 3 * np.where(leeway, leeway, 1)
        return bool((_mean(errors, _TAIL_POWER) > least).any())

    def _shares(self, noise: Noise, sources: list[Operator], number: int, total: float) -> Array:
        errors = self._errors(noise, [number] * len(sources), sources)
        shares = np.array([self._load(number, each) for each in errors]) + 1e-12
        # Where one error saturates the output, the others' shares must not shrink.
        return np.asarray(shares * max(total / shares.sum(), 1))

    def _errors(
        self, noise: Noise, sets: Sequence[int], alone: Sequence[Operator | None] = ()
    ) -> Array:
        """`alone` has the only operator that rounds in each of the sets: None for the pipeline."""
        subject = self._subject
        numbers = np.arange(len(sets)).repeat(subject.set_size)

        def run(inputs: list[Array], part: slice) -> list[Array]:
            active = {op: np.array([x is op for x in alone])[numbers[part]] for op in alone}
            is_raised = np.equal(sets, _RAISED)[numbers[part]]
            return subject.trials.in_integers(inputs, noise, is_raised, active)

        return subject.errors([QUIET if n == _RAISED else n for n in sets], run)

    def _load(self, number: int, errors: Array) -> float:
        """The variance of one set's errors, [..., probe, output], over what is allowed."""
        own, sizes, leeway = self._in_float32, self._subject.sizes, self._subject.leeway
        is_score, rare = self._is_score, self._rare
        if number == _RAISED:
            errors = errors * (
                errors > own[:, QUIET].max(axis=0)
            )  # Less than float32's is no loss.
            usual = np.where(is_score, 1, np.median(sizes[LOUDEST], axis=0))
            # This state is rarer still, and only a model that saturates is at risk in it.
            typical = 2 * np.median(own[:, LOUDEST], axis=(0, 1)) * (leeway == 0)
            allowed = np.maximum(
                rare.deviation * np.where(leeway, leeway, usual), rare.ratio * typical
            )
            return _over(
                errors, allowed.clip(max=_MOST_RAISED_DEVIATION) if self._given else allowed
            )
        relative = errors * (leeway == 0) / sizes[number]
        typical = np.median(own[:, number] / sizes[number], axis=(0, 1))
        allowed = np.maximum(_MOST_DEVIATION, _MOST_RATIO * typical)
        worst = np.max([_mean(own[:, n]) for n in peers(number)], axis=0)
        least = rare.deviation * np.where(leeway, leeway, 1)
        return max(
            _over(relative, allowed),
            _over(relative * ~is_score, _TAIL_SHARE * allowed, _TAIL_POWER),
            _over(errors * self._is_absolute, np.maximum(least, rare.ratio * worst)),
        )

    @property
    def _is_score(self) -> Array:
        return np.array([op is not None for op in self._subject.scores])

    @property
    def _is_absolute(self) -> Array:
        """For each output, whether its error matters however large the output is."""
        return np.asarray(self._is_score | (self._subject.leeway > 0))

    @cached_property
    def _in_float32(self) -> Array:
        """The errors of a float32 evaluation, as [draw, set, probe, output]."""
        subject, every = self._subject, [*range(len(SETS))]
        errors = subject.errors(every * 2, lambda inputs, _: subject.trials.in_float32(inputs))
        return errors.reshape(2, len(SETS), *errors.shape[1:])


def _mean(errors: Array, power: int = 2) -> Array:
    """The power mean, for each output."""
    return np.asarray((errors**power).reshape(-1, errors.shape[-1]).mean(axis=0) ** (1 / power))


def _over(errors: Array, deviations: Array, power: int = 2) -> float:
    """Their variance, over that which is allowed."""
    return float(np.max(_mean(errors, power) / deviations) ** 2)

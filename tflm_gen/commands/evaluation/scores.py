"""How well the windows' top classes match their labels."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tflm_gen.errors import Problem
from tflm_gen.ir.graph import Array

_FEWEST_TO_JUDGE = 10
SPEC_DIFFERS = (
    "check the order of the labels and of the channels, their units, the rate, `features`, and "
    "`normalize`, which is (x - mean) / std"
)
"""What to do about a model that scores worse than in training."""


@dataclass(frozen=True)
class ClassScore:
    """One class's scores. A figure is None where it is undefined, such as recall with no
    windows."""

    precision: float | None
    recall: float | None
    f1: float | None
    samples: int


class Confusion:
    def __init__(self, labels: tuple[str, ...]) -> None:
        self.labels = labels
        self.counts = np.zeros((len(labels), len(labels)), np.int64)
        """A row for each true label, and a column for each predicted one."""

    def add(self, true: Array, predicted: Array) -> None:
        np.add.at(self.counts, (true, predicted), 1)

    @property
    def samples(self) -> int:
        return int(self.counts.sum())

    @property
    def correct(self) -> int:
        return int(self.counts.trace())

    @property
    def accuracy(self) -> float:
        return self.correct / self.samples

    @property
    def recalls(self) -> Array:
        """The recall of each class that has windows."""
        totals = self.counts.sum(axis=1)
        return np.asarray(self.counts.diagonal()[totals > 0] / totals[totals > 0])

    @property
    def balanced_accuracy(self) -> float:
        return float(self.recalls.mean())

    @property
    def is_guessing(self) -> bool:
        """Whether the balanced accuracy is no better than chance.

        It must cover a quarter of the way from chance to 1 or, on few windows, up to half.
        """
        if self.samples < _FEWEST_TO_JUDGE or len(self.labels) < 2:
            return False
        chance = 1 / (len(self.recalls) if len(self.recalls) > 1 else len(self.labels))
        two_deviations = 2 * np.sqrt(chance / (1 - chance) / self.samples)
        skill = (self.balanced_accuracy - chance) / (1 - chance)
        return bool(skill < np.clip(two_deviations, 0.25, 0.5))

    def order_problems(self) -> Iterator[Problem]:
        """One, if the model's outputs plainly belong to the labels in another order."""
        counts, own = self.counts, np.arange(len(self.labels))
        order = np.where(counts.any(axis=0), counts.argmax(axis=0), own)
        moved = order != own
        hits, totals = counts[order, own][moved], counts.sum(axis=1)[order][moved]
        is_plain = moved.any() and (totals >= 5).all() and (hits >= 0.8 * totals).all()
        if is_plain and len(set(order)) == len(order):
            cause = f"in this order the model gets {self.accuracy:.0%} of the recordings right"
            names = ", ".join(self.labels[index] for index in order)
            yield Problem(cause, f"its outputs look like [{names}]: use that order", ("labels",))

    def class_scores(self) -> dict[str, ClassScore]:
        totals = (self.counts.diagonal(), self.counts.sum(axis=0), self.counts.sum(axis=1))
        return {
            label: ClassScore(
                precision=_share(right, predicted),
                recall=_share(right, true),
                f1=_share(2 * right, predicted + true),
                samples=true,
            )
            for label, right, predicted, true in zip(
                self.labels, *(total.tolist() for total in totals), strict=True
            )
        }


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None

"""How well the windows' top classes match their labels."""

from dataclasses import dataclass

import numpy as np

from tflm_gen.ir.graph import Array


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
        """Of the classes that have windows."""
        totals = self.counts.sum(axis=1)
        return np.asarray(self.counts.diagonal()[totals > 0] / totals[totals > 0])

    @property
    def balanced_accuracy(self) -> float:
        return float(self.recalls.mean())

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

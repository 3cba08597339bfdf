"""Keeps the float expectations that are on the disk, whose last bits differ between machines."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tflm_gen.ir.graph import Array
from tflm_gen.reference.equivalence import tolerances


@dataclass(frozen=True)
class Stored:
    """The expected outputs in a project's existing files."""

    name: str
    """The project's name."""
    read: Callable[[str], str | None]

    def keep(self, owner: str, table: str, outputs: Array) -> Array:
        """The C array `<owner>_<table>` if it is still right, or else the model's `outputs`.

        A stored value may use half of the tolerance, which leaves the rest to the engine.
        """
        if outputs.dtype.kind != "f":
            return outputs
        old = self._floats(owner, table)
        if old.size == outputs.size:
            old = old.reshape(outputs.shape)
            if np.allclose(old, outputs, rtol=0, atol=tolerances(outputs) / 2, equal_nan=True):
                return old
        # Digits far below the tolerance would be noise in a review.
        return (outputs.astype(np.float64).round(6) + 0.0).astype(outputs.dtype)

    def _floats(self, owner: str, table: str) -> Array:
        text = self.read(f"components/{self.name}_golden/{self.name}_golden_expected.c") or ""
        found = re.search(rf"\b{owner}_{table}\[\] = \{{([^}}]*)", text)
        numbers = re.findall(
            r"-?(?:\d+(?:\.\d*)?(?:e[-+]?\d+)?|INFINITY|NAN)", found[1] if found else ""
        )
        return np.array(numbers, np.float64).astype(np.float32)

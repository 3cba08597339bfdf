"""How often a model's input lies beyond what its quantization can hold."""

from dataclasses import dataclass

import numpy as np

from tflm_gen.ir.graph import Array, Graph
from tflm_gen.reference.tensors import rounded_input


@dataclass
class Saturation:
    low: float
    high: float
    values: int = 0
    clipped_values: int = 0
    inputs: int = 0
    clipped_inputs: int = 0

    @property
    def shares(self) -> dict[str, float]:
        return {
            "values": self.clipped_values / max(1, self.values),
            "inputs": self.clipped_inputs / max(1, self.inputs),
        }

    def add(self, inputs: Array) -> None:
        is_clipped = (inputs < self.low) | (inputs > self.high)
        self.values += inputs.size
        self.clipped_values += int(np.count_nonzero(is_clipped))
        self.inputs += len(inputs)
        self.clipped_inputs += int(is_clipped.any(axis=tuple(range(1, inputs.ndim))).sum())


def saturation_of(graph: Graph) -> Saturation | None:
    """How often the inputs are clipped, or None for a model that stays in floats."""
    if "int" not in (tensor := rounded_input(graph)).dtype:
        return None
    scale, zero_point = map(float, tensor.affine())
    limits = np.iinfo(tensor.dtype)
    # Within half a step of the last level, a value is only rounded.
    return Saturation(
        (limits.min - zero_point - 0.5) * scale, (limits.max - zero_point + 0.5) * scale
    )

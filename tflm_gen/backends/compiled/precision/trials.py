"""Estimates a model's error on given inputs, by adding each operator's rounding to a float64 run.

The roundings are drawn from a seeded generator and do not depend on the last bits of any value, so
every machine comes to the same result.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from tflm_gen.backends.compiled.precision.precision import Precision
from tflm_gen.backends.compiled.precision.rounding import (
    Held,
    float_deviation,
    integer_rounding,
    moved_exponents,
)
from tflm_gen.ir.batching import compute_batch, with_rank
from tflm_gen.ir.definition import Trait
from tflm_gen.ir.evaluate import activated
from tflm_gen.ir.execution import constants_of, execute
from tflm_gen.ir.graph import Array, Graph, Operator, Shape


@dataclass(frozen=True)
class Noise:
    """The roundings of one choice of forms."""

    precision: Precision
    coarsest: dict[Operator, Array] = field(default_factory=dict)
    """The largest unit so far of each operator whose pixels share an exponent, by channel."""
    highest: dict[Operator, int] = field(default_factory=dict)
    """The highest exponent so far of the same operators."""


class Trials:
    """Runs a float graph on batches. Each method gives a batch for each output of the graph."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._constants = {tensor: Held(values) for tensor, values in constants_of(graph).items()}
        self._pool = _pool(1 << 16)
        self._drawn = 0

    def exact(self, inputs: Sequence[Array]) -> list[Array]:
        return self._run(list(map(Held, inputs)), _unrounded)

    def in_float32(self, inputs: Sequence[Array]) -> list[Array]:
        def rounded(op: Operator, operands: list[Held], results: list[Array]) -> list[Held]:
            if op.output.dtype != "float32" or op.has(Trait.MOVES_DATA):
                return _unrounded(op, operands, results)
            deviation = float_deviation(op, [each.values for each in operands], results[0])
            return [Held(activated(op, results[0] + deviation * self._noise(results[0].shape)))]

        return self._run(list(map(Held, inputs)), rounded)

    def in_integers(
        self,
        inputs: Sequence[Array],
        noise: Noise,
        is_raised: Array,
        active: Mapping[Operator | None, Array],
    ) -> list[Array]:
        """Runs the model with the roundings of the integer kernels alone.

        The masks are along the batch: where units are the coarsest so far and, unless it is empty,
        where each operator rounds. None stands for the pipeline, which rounds the input.
        """
        precision, count, never = noise.precision, len(inputs[0]), np.zeros(1)
        steady: dict[Operator, Array] = {}  # The shared errors are the same in each step of a loop.

        def rounded(op: Operator, operands: list[Held], results: list[Array]) -> list[Held]:
            if not (rounding := integer_rounding(precision, op, operands)):
                exponents = moved_exponents(precision, op, operands)
                return [Held(activated(op, each), exponents) for each in results]
            shape, unit = (count, *op.output.shape), rounding.unit
            if precision.is_fixed(op) and op.output.size > (1, *op.output.shape)[-1]:
                channels = np.fmax.reduce(unit.reshape(-1, unit.shape[-1]))
                noise.coarsest[op] = np.fmax(noise.coarsest.get(op, 0), channels)
                if rounding.exponents is not None:
                    highest = int(rounding.exponents.max())
                    noise.highest[op] = max(noise.highest.get(op, highest), highest)
                unit = np.where(with_rank(is_raised, len(shape)), noise.coarsest[op], unit)
            if active:
                unit = unit * with_rank(active.get(op, never), len(shape))
            if op not in steady:
                steady[op] = with_rank(self._noise((count, *shape[1:][-1:])), len(shape))
            noisy = rounding.deviation * self._noise(shape)
            noisy += rounding.shared * steady[op]
            noisy *= unit
            noisy += results[0]
            return [Held(activated(op, noisy), rounding.exponents)]

        held = list(map(Held, inputs))
        if precision.input_exponent is not None:
            errors = precision.input_units(inputs[0].shape) / 3 * self._noise(inputs[0].shape)
            errors *= with_rank(active.get(None, never), errors.ndim) if active else 1
            held[0] = Held(inputs[0] + errors, np.array([precision.input_exponent]))
        return self._run(held, rounded)

    def _run(
        self, inputs: list[Held], rounded: Callable[[Operator, list[Held], list[Array]], list[Held]]
    ) -> list[Array]:
        def apply(op: Operator, operands: list[Held]) -> list[Held]:
            return rounded(op, operands, compute_batch(op, [each.values for each in operands]))

        with np.errstate(all="ignore"):
            outputs = execute(self._graph, inputs, self._constants, apply)
        pairs = zip(self._graph.outputs, outputs, strict=True)
        return [np.broadcast_to(x.values, (len(inputs[0].values), *t.shape)) for t, x in pairs]

    def _noise(self, shape: Shape) -> Array:
        """Random values with a deviation of 1."""
        size = math.prod(shape)
        if 2 * size > len(self._pool):
            self._pool = _pool(4 * size)
        self._drawn += 1
        start = self._drawn * 2654435761 % (len(self._pool) - size)
        return self._pool[start : start + size].reshape(shape)


@lru_cache(maxsize=2)
def _pool(size: int) -> Array:
    return np.random.RandomState(0).uniform(-(3**0.5), 3**0.5, size)


def _unrounded(op: Operator, _: list[Held], results: list[Array]) -> list[Held]:
    return [Held(activated(op, each)) for each in results]

"""Tells from a model's graph whether it yields probabilities or logits.

Training can make a layer with weights give any value, so the head behind the last such layers is
what bounds the output. It is run in float64 on logits from tiny to huge, in place of those layers'
results. The answer thus follows from the architecture, however the converter spelt it.
"""

from collections.abc import Iterator
from functools import lru_cache
from itertools import product, takewhile
from typing import Literal

import numpy as np

from tflm_gen.ir.definition import ACTIVATION_RANGES, Trait
from tflm_gen.ir.evaluate import compute, widened
from tflm_gen.ir.graph import Array, Graph, Operator, Tensor
from tflm_gen.ir.operators.control import trip_count, variable_name
from tflm_gen.ir.operators.matrices import LSTM
from tflm_gen.ir.usedef import UseDef
from tflm_gen.passes.weights import widened_constant
from tflm_gen.reference.interpreter import run_model
from tflm_gen.reference.tensors import dequantize, quantize

Scores = Literal["probabilities", "logits"]

_MAGNITUDES = (1e5, 1e4, 30, 3, 0.3)
_MIXES = (*[(1, 0, 0)] * 4, *[(0.1, 1, 0)] * 4, (0.1, 0.1, 1), (0.1, 0.1, -1))
"""The weights in a trial's logits of noise for each element, noise for each class, and a
constant."""
_SLACK = 0.02
"""The error allowed for quantized constants, and for the epsilon of a logarithm or quotient."""


@lru_cache(maxsize=4)
def scores_of(graph: Graph) -> Scores | None:
    """Whether a repaired graph gives probabilities or logits. None if it is neither, or unclear."""
    with np.errstate(all="ignore"):
        trials = np.array(list(_trials(graph, depth=1)))
        finite = trials[np.isfinite(trials).all(axis=1)]
        if _are_shares(finite):
            return "probabilities" if _are_shares(_probed(graph)) else None
        if not _are_logits(trials, finite):
            return None
        # The last layer's weights may be fixed ones, which average or merge probabilities.
        deeper = list(takewhile(_are_shares, _trials(graph, depth=2)))
    if len(deeper) == len(trials) and np.ptp(deeper) > 0.5:
        return "probabilities"
    probed = _probed(graph)
    is_float = graph.output.dtype == "float32"
    return None if is_float and _are_shares(probed) and _sum_to_one(probed, 1e-4) else "logits"


def _are_shares(values: Array) -> bool:
    """Whether all values lie between 0 and 1, within the slack."""
    return values.size > 0 and bool(np.all(np.abs(values - 0.5) <= 0.5 + _SLACK))


def _sum_to_one(rows: Array, slack: float = _SLACK) -> bool:
    return bool(np.all(np.abs(rows.sum(axis=1) - 1) <= slack))


def _are_logits(trials: Array, finite: Array) -> bool:
    """Whether outputs look like logits: log-probabilities, either sign, or rectified and linear."""
    several = trials.shape[1] > 1
    exponentials = np.exp(trials[~np.isnan(trials).any(axis=1)]).sum(axis=1)
    if several and exponentials.size and abs(exponentials.max() - 1) <= _SLACK:
        return True
    if not finite.size or _sum_to_one(finite):
        return False
    lowest, highest = finite.min(axis=0), finite.max(axis=0)
    huge, large = trials.reshape(len(_MAGNITUDES), len(_MIXES), -1).max(axis=1)[:2]
    grows = (large > 0) & np.isclose(huge / large, _MAGNITUDES[0] / _MAGNITUDES[1], rtol=0.5)
    is_signed = (lowest < -1 - _SLACK) & (highest > 1 + _SLACK)
    return bool(np.all(is_signed | (several & grows) | (lowest == highest)))


def _probed(graph: Graph) -> Array:
    """The whole model's outputs for random inputs, as a check on what its head suggests."""
    noise = np.random.default_rng(0).normal(size=(3, graph.input.size)) * [[0.3], [1], [10]]
    outputs = dequantize(graph.output, run_model(graph, quantize(graph.input, noise)))
    return np.nan_to_num(outputs, nan=0.5)


def _trials(graph: Graph, depth: int) -> Iterator[Array]:
    """The outputs, with logits in place of the `depth`th layer from the end."""
    head = _Head(graph, depth)
    for magnitude, (seed, mix) in product(_MAGNITUDES, enumerate(_MIXES)):
        yield head.run(seed, magnitude * np.array(mix))


def _is_layer(op: Operator) -> bool:
    return op.has(Trait.MATMUL) and any(t and t.data is not None for t in op.inputs[:2])


class _Head:
    """Evaluates the last layers of a model. Resource variables persist from trial to trial."""

    def __init__(self, graph: Graph, depth: int) -> None:
        self.graph = graph
        self.variables: dict[tuple[str, str], Array] = {}
        operators = list(graph.all_operators())
        self.names = {op.output: variable_name(op) for op in operators if op.kind == "VAR_HANDLE"}
        self.cut = {op for op in operators if _is_layer(op)}
        self.needed = set(operators) - set(graph.operators)
        pending, seen = [(graph.output, depth)], set()
        uses = UseDef(graph)
        while pending:
            tensor, left = pending.pop()
            if (op := uses.producer(tensor)) and (op, left) not in seen:
                seen.add((op, left))
                pending += self._enter(op, left, is_behind_layer=left < depth)

    def _enter(self, op: Operator, left: int, is_behind_layer: bool) -> list[tuple[Tensor, int]]:
        """Marks `op` as needed, and returns its inputs, each with the layers still to pass."""
        self.needed.add(op)
        if is_behind_layer and (op.subgraphs or op.kind == LSTM):
            self.cut.add(op)
            return []
        if _is_layer(op):
            if not (left := left - 1):
                return []
            self.cut.discard(op)
        sources = [op]
        if op.kind == "READ_VARIABLE":
            writes = (each for each in self.graph.operators if each.kind == "ASSIGN_VARIABLE")
            sources += [w for w in writes if self.names[w.input()] == self.names[op.input()]]
            self.needed.update(sources)
        return [(tensor, left) for source in sources for tensor in source.inputs if tensor]

    def run(self, seed: int, mix: Array) -> Array:
        self.seed, self.mix, self.random = seed, mix, np.random.default_rng(seed)
        return self._outputs(self.graph, [self._logits(self.graph.input)])[0].ravel()

    def _logits(self, tensor: Tensor) -> Array:
        own = self.random.normal(size=tensor.shape)
        by_class = np.random.default_rng([1, self.seed]).normal(size=tensor.shape[-1:])
        return np.asarray(self.mix[0] * own + self.mix[1] * by_class + self.mix[2])

    def _outputs(self, graph: Graph, inputs: list[Array]) -> list[Array]:
        values = dict(zip(graph.inputs, inputs, strict=True))

        def value(tensor: Tensor) -> Array:
            return values[tensor] if tensor in values else _constant(tensor)

        for op in filter(self.needed.__contains__, graph.operators):
            if op in self.cut:
                bounds = ACTIVATION_RANGES[op.activation if _is_layer(op) else "NONE"]
                results = [np.clip(self._logits(tensor), *bounds) for tensor in op.outputs]
            else:
                results = self._results(op, [value(tensor) for tensor in op.inputs if tensor])
            values.update(zip(op.outputs, map(widened, results), strict=True))
        return list(map(value, graph.outputs))

    def _results(self, op: Operator, inputs: list[Array]) -> list[Array]:
        match op.kind:
            case "QUANTIZE" | "DEQUANTIZE":
                return inputs
            case "CAST" if op.input().quantization:
                return [quantize(op.input(), inputs[0]).astype(op.output.dtype)]
            case "PAD":
                return [np.pad(inputs[0], inputs[1])]
            case "IF":
                return self._outputs(op.subgraphs["then" if inputs[0] else "else"], inputs[1:])
            case "WHILE":
                for _ in range(trip_count(op)):
                    inputs = self._outputs(op.subgraphs["body"], inputs)
                return inputs
            case "READ_VARIABLE":
                return [self.variables.get(self.names[op.input()], np.zeros(op.output.shape))]
            case "ASSIGN_VARIABLE":
                self.variables[self.names[op.input()]] = inputs[1]
                return []
            case "VAR_HANDLE" | "CALL_ONCE":
                return [np.zeros(())] * len(op.outputs)
        return compute(op, inputs)


def _constant(tensor: Tensor) -> Array:
    """A constant's real values. A fused LSTM's state is zero."""
    if tensor.data is None:
        return np.zeros(tensor.shape)
    return widened(np.asarray((widened_constant(tensor) if tensor.quantization else tensor).data))

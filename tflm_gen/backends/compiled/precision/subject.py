"""The part of a model that is put on trial, its inputs, and how its errors are measured."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from tflm_gen.backends.compiled.precision.formats import float_precision
from tflm_gen.backends.compiled.precision.precision import computed_floats
from tflm_gen.backends.compiled.precision.probes import SETS, make_probes
from tflm_gen.backends.compiled.precision.trials import Trials
from tflm_gen.backends.compiled.real.functions import is_gate
from tflm_gen.backends.compiled.real.screening import unread_elements
from tflm_gen.backends.input_range import InputRange
from tflm_gen.ir.costs import total_macs
from tflm_gen.ir.definition import Trait
from tflm_gen.ir.graph import Array, Graph, Operator, Tensor
from tflm_gen.ir.operators.reductions import STANDARDIZE, reduced_axes
from tflm_gen.ir.usedef import UseDef
from tflm_gen.passes.cancellation import FEW_VALUES

Run = Callable[[list[Array], slice], Sequence[Array]]
"""Gives the outputs for a batch of inputs, which are this slice of all that were asked for."""

_SET_SIZES = 2, 32
_WORK = 12_000_000
"""Of a run on all probes, in multiply-accumulates. An element counts as 30."""
_LEEWAY = 9.0
"""Later layers mostly lessen an error."""
_BATCH_ELEMENTS = 1 << 21


class Subject:
    """A model's float operators. A final softmax or sigmoid is judged by its logits."""

    def __init__(self, model: Graph, given: InputRange | None, effort: int) -> None:
        """`effort` multiplies the number of probes."""
        self._model, self._given = model, given
        self.graph = graph = _float_part(model)
        uses = UseDef(graph)
        lasts = [uses.origin(tensor, lambda op: op.has(Trait.RESHAPE)) for tensor in graph.outputs]
        self.scores = [op if op and _gives_scores(uses, op) else None for op in lasts]
        """For each output, the operator that makes scores of it."""
        pairs = zip(self.scores, graph.outputs, strict=True)
        graph.outputs = [op.source if op else tensor for op, tensor in pairs]
        watched = dict(
            pair for op in graph.operators if op not in self.scores for pair in _watched(uses, op)
        )
        self.leeway = np.array([0] * len(graph.outputs) + [*watched.values()])
        """For each tensor that is watched as an extra output: how many times a true output's error
        it may have. 0 for those."""
        graph.outputs += watched
        self.scores += [None] * len(watched)
        self.trials = Trials(graph)
        sizes = [tensor.size for op in graph.operators for tensor in op.outputs]
        work = len(SETS) * (total_macs(model) + 30 * sum(sizes) + 1)
        self.set_size = int(np.clip(effort * _WORK // work, *_SET_SIZES))
        self._batch = max(_BATCH_ELEMENTS // max([model.input.size, *sizes]), 1)

    def errors(self, sets: Sequence[int], run: Run) -> Array:
        """A run's errors, as [set, probe, output]. For scores, what they would be at a tie."""
        rows = self._rows(sets)
        columns = []
        for found, exact, op in zip(
            self._outputs(rows, run), self._exact, self.scores, strict=True
        ):
            with np.errstate(all="ignore"):
                errors = _deviations(op, found - exact[rows], exact[rows])
            is_defined = np.isfinite(exact[rows]).reshape(len(rows), -1).all(axis=1)
            columns.append(np.nan_to_num(errors, nan=1e30).clip(0, 1e30) * is_defined)
        return np.stack(columns, axis=1).reshape(len(sets), self.set_size, -1)

    @cached_property
    def sizes(self) -> Array:
        """What the errors of every set are relative to, in the same form."""
        columns = [_sizes(op, exact) for op, exact in zip(self.scores, self._exact, strict=True)]
        sizes = np.nan_to_num(np.stack(columns, axis=1), nan=1).clip(1, 1e30)
        return np.asarray(sizes.reshape(len(SETS), self.set_size, -1))

    @cached_property
    def _exact(self) -> list[Array]:
        outputs = self._outputs(self._rows(range(len(SETS))), lambda x, _: self.trials.exact(x))
        return [each.astype(np.float64) for each in outputs]

    @cached_property
    def _probes(self) -> list[Array]:
        model, uses = self._model, UseDef(self._model)
        ranges = (
            self._given if x is model.input else _dequantized(uses, x) for x in self.graph.inputs
        )
        pairs = zip(self.graph.inputs, ranges, strict=True)
        probes = {x: make_probes(self.set_size, self.graph, x, given) for x, given in pairs}
        if model.input in probes and float_precision(model).clears_unread:
            probes[model.input] *= ~unread_elements(model)
        return list(probes.values())

    def _rows(self, sets: Sequence[int]) -> Array:
        return np.add.outer(np.multiply(sets, self.set_size), np.arange(self.set_size)).ravel()

    def _outputs(self, rows: Array, run: Run) -> list[Array]:
        parts = [slice(start, start + self._batch) for start in range(0, len(rows), self._batch)]
        runs = [run([probes[rows[part]] for probes in self._probes], part) for part in parts]
        return [np.concatenate(outputs) for outputs in zip(*runs, strict=True)]


def _gives_scores(uses: UseDef, op: Operator) -> bool:
    """Whether it is a softmax or sigmoid of logits that are loud or quiet together. Otherwise
    float32's error in the loud ones would excuse ours in the quiet ones."""
    if op.kind not in ("SOFTMAX", "LOGISTIC") or op.output.size > (1, *op.output.shape)[-1]:
        return False
    layer = uses.producer(op.source, Trait.LINEAR)
    return op.kind == "SOFTMAX" or bool(layer and layer.activation == "NONE")


def _watched(uses: UseDef, op: Operator) -> list[tuple[Tensor, float]]:
    """The inputs of an operator that saturates, each with its leeway. Such an operator may be
    sensitive too seldom for the probes to show it."""
    leeway = _LEEWAY
    if op.kind == STANDARDIZE:
        count = math.prod(op.source.shape[n] for n in reduced_axes(op))
        leeway = math.sqrt(op.options["epsilon"]) if count < FEW_VALUES else leeway
    product = uses.sole_consumer(op.output, "MUL") if is_gate(op) else None
    is_swish = product is not None and op.source in product.inputs
    saturates = op.matches("WHILE", "SOFTMAX", STANDARDIZE) or (is_gate(op) and not is_swish)
    return [(tensor, leeway) for tensor in computed_floats(op.inputs) if saturates]


def _deviations(op: Operator | None, errors: Array, exact: Array) -> Array:
    """For each of a batch, the deviation that would give its largest error."""
    if op and op.kind == "SOFTMAX" and exact.shape[-1] > 1:
        errors = np.diff(np.take_along_axis(errors, np.argsort(exact)[..., -2:], -1))
    errors = np.abs(errors).reshape(len(errors), -1) / (4 if op else 1)
    return np.asarray(errors.max(axis=1) / np.sqrt(1 + np.log(errors.shape[1]) / 2))


def _sizes(op: Operator | None, exact: Array) -> Array:
    """The largest output or, for scores, how far the deciding logits lie from zero."""
    if op and op.kind == "SOFTMAX":
        exact = np.abs(np.sort(exact)[..., -2:]).max(axis=-1)
    sizes = np.abs(exact).reshape(len(exact), -1)
    return np.asarray(sizes.min(axis=1) / 4 if op else sizes.max(axis=1))


def _float_part(graph: Graph) -> Graph:
    """Without its quantized operators and its variables. What they give becomes more inputs."""

    def is_real(op: Operator) -> bool:
        is_pure = op.kind == "WHILE" or op.definition.compute is not None
        return is_pure and not any(tensor.quantization for tensor in op.tensors())

    inside = [op for op in graph.operators if is_real(op)]
    made = {tensor for op in inside for tensor in op.outputs}
    read = dict.fromkeys(t for op in inside for t in op.computed_inputs)
    wanted = [*graph.outputs, *(t for op in graph.operators if not is_real(op) for t in op.inputs)]
    outputs = [tensor for tensor in computed_floats(wanted) if tensor in made]
    return Graph([tensor for tensor in read if tensor not in made], outputs, inside)


def _dequantized(uses: UseDef, tensor: Tensor) -> InputRange | None:
    op = uses.producer(tensor, "DEQUANTIZE")
    if not (op and op.source.quantization):
        return None
    limits, (scale, zero_point) = np.iinfo(op.source.dtype), op.source.affine()
    step = np.full(tensor.shape, scale, np.float64)
    return InputRange((limits.min - zero_point) * step, (limits.max - zero_point) * step, step)

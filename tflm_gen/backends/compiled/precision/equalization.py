"""Channel equalization: scales channels by powers of two, so that one exponent suits them all.

The weights tell how much each channel matters to the output. A channel that matters little is
likely to be large, so it is stored times a small gain, which the weights that read it undo.
Operators that commute with scaling tie their tensors to the same gains. Gains repeat along a
tensor with some period, and an operator that cannot take them sets that period to 1.
"""

import math
from collections.abc import Hashable
from dataclasses import dataclass, field

import numpy as np

from tflm_gen.backends.compiled.precision.precision import OUTPUT, Precision, keeps_channels
from tflm_gen.backends.compiled.real.functions import constant_bound, constant_factor
from tflm_gen.backends.compiled.real.weights import grouped_weights
from tflm_gen.ir.definition import Trait
from tflm_gen.ir.graph import Array, Graph, Operator, Shape, Tensor
from tflm_gen.ir.operators.reductions import reduces_channels
from tflm_gen.ir.usedef import UseDef

LOWEST_GAIN = -80
_TOLERATED_BITS = 2
"""Smaller differences between channels say more about chance than about their sizes."""
_NO_EFFECT = -(10**6)


@dataclass(eq=False)
class _Family:
    """Tensors that must share one set of per-channel gains."""

    period: int
    members: list[Hashable]
    effects: list[Array] = field(default_factory=list)
    """For each reader, log2 of how far the output moves with each channel."""

    def effect(self) -> Array:
        effects = self.effects or [np.zeros(1, int)]
        repeated = [np.resize(each, math.lcm(len(each), self.period)) for each in effects]
        return np.asarray(np.concatenate(repeated).reshape(-1, self.period).max(axis=0))

    def gains(self) -> Array:
        effect = self.effect()
        return np.asarray(np.clip(effect - effect.max() + _TOLERATED_BITS, LOWEST_GAIN, 0))


class _Families:
    def __init__(self, precision: Precision, graph: Graph, is_loop_body: bool) -> None:
        self.precision = precision
        self._uses = uses = UseDef(graph)
        results = zip(graph.inputs, graph.outputs, strict=False)
        self._states = {
            x for x, result in results if is_loop_body and precision.has_exponent(uses, result)
        }
        self._families: dict[Hashable, _Family] = {}
        for tensor in (*graph.inputs, *graph.outputs):
            self.of_tensor(tensor).period = 1
        for tensor in graph.outputs:
            self.of_tensor(tensor).effects.append(np.zeros(1, int))

    def of_tensor(self, tensor: Tensor) -> _Family:
        return self._family(tensor, tensor.shape)

    def of(self, op: Operator, operand: int) -> _Family:
        if operand == OUTPUT:
            return self.of_tensor(op.output)
        if self.precision.is_fixed(op) and not self.is_fixed(op.input(operand)):
            # Each reader converts a float tensor for itself, with gains of its own.
            by_weights = op.kind == "FULLY_CONNECTED"  # which flattens its input
            return self._family((op, operand), op.input(1 if by_weights else operand).shape)
        return self.of_tensor(op.input(operand))

    def is_fixed(self, tensor: Tensor) -> bool:
        source = self._uses.source(tensor, lambda op: op.has(Trait.REARRANGES))
        return source in self._states or self.precision.has_exponent(self._uses, source)

    def join(self, first: _Family, second: _Family) -> None:
        if first is not second:
            first.period = math.gcd(first.period, second.period)
            first.members += second.members
            first.effects += second.effects
            self._families.update(dict.fromkeys(second.members, first))

    def _family(self, key: Hashable, shape: Shape) -> _Family:
        return self._families.setdefault(key, _Family((1, *shape)[-1], [key]))


def equalize(precision: Precision, graph: Graph, is_loop_body: bool) -> None:
    """Chooses the gains of each fixed-point operator of one graph."""
    families = _Families(precision, graph, is_loop_body)
    for op in graph.operators:
        _constrain(families, op)
    for op in reversed(graph.operators):
        _pass_effects_back(families, op)
    for op in filter(precision.is_fixed, graph.operators):
        for operand in (*_computed(op), OUTPUT):
            precision.channel_gains[op, operand] = families.of(op, operand).gains()


def _computed(op: Operator) -> list[int]:
    return [index for index, tensor in enumerate(op.inputs) if tensor and tensor.data is None]


def _commutes(families: _Families, op: Operator) -> bool:
    if not families.precision.is_fixed(op):
        return keeps_channels(op) and families.is_fixed(op.input())
    if constant_bound(op):
        return False
    if op.has(Trait.REDUCTION) and reduces_channels(op):
        return False
    return op.has(Trait.HOMOGENEOUS) and (op.kind != "PRELU" or _computed(op) == [0])


def _constrain(families: _Families, op: Operator) -> None:
    if _commutes(families, op):
        for operand in _computed(op):
            families.join(families.of(op, OUTPUT), families.of(op, operand))
    elif families.precision.is_fixed(op) and op.has(Trait.LINEAR) and _computed(op) == [0]:
        groups, *_, depth = grouped_weights(op).shape
        family = families.of(op, 0)
        family.period = math.gcd(family.period, groups * depth)
    elif not (families.precision.is_fixed(op) and constant_factor(op)):
        for family in (
            *map(families.of_tensor, op.outputs),
            *(families.of(op, n) for n in _computed(op)),
        ):
            family.period = 1


def _pass_effects_back(families: _Families, op: Operator) -> None:
    if not op.outputs or _commutes(families, op):
        return
    effect = families.of(op, OUTPUT).effect()
    if families.precision.is_fixed(op) and op.has(Trait.LINEAR) and _computed(op) == [0]:
        sizes = _bits(np.abs(grouped_weights(op)).max(axis=(2, 3)))
        effect = (sizes + np.resize(effect, sizes.shape[:2])[..., None]).max(axis=1).ravel()
    elif families.precision.is_fixed(op) and (found := constant_factor(op)):
        factor = np.atleast_1d(np.abs(found[1]))
        sizes = _bits(factor.reshape(-1, factor.shape[-1]).max(axis=0))
        effect = sizes + np.resize(effect, (1, *op.output.shape)[-1])
    else:
        effect = np.array([max(families.of_tensor(t).effect().max() for t in op.outputs)])
    for operand in _computed(op):
        families.of(op, operand).effects.append(effect)


def _bits(sizes: Array) -> Array:
    return np.where(sizes > 0, np.frexp(sizes)[1].astype(int), _NO_EFFECT)

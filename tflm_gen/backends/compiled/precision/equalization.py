"""Channel equalization: scales channels by powers of two, so that one exponent suits them all.

The weights tell how much each channel matters to the output. A channel that matters little is
likely to be large, so it is stored times a small gain, which the weights that read it undo.
Operators that commute with scaling tie their tensors to the same gains. Gains repeat along a
tensor with some period, and an operator that cannot take them sets that period to 1.
"""

import math
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field

import numpy as np

from tflm_gen.backends.compiled.precision.precision import OUTPUT, Precision, computed_floats
from tflm_gen.backends.compiled.real.functions import constant_bound, constant_factor
from tflm_gen.backends.compiled.real.scaling import filling_gains
from tflm_gen.backends.compiled.real.weights import LOWEST_GAIN, bias_rows, grouped_weights
from tflm_gen.ir.definition import Trait
from tflm_gen.ir.graph import Array, Graph, Operator, Shape, Tensor
from tflm_gen.ir.operators.reductions import reduces_channels

_TOLERATED_BITS = 2
"""Smaller differences between channels say more about chance than about their sizes."""
_MOST_FILLING = 2
"""Bits. A filter with still smaller weights may give little but its bias."""
_NO_EFFECT = -(10**6)


@dataclass(eq=False)
class _Family:
    """Tensors that must share one set of per-channel gains."""

    period: int
    members: list[Hashable]
    effects: list[Array] = field(default_factory=list)
    """For each reader, log2 of how far the output moves with each channel."""
    filling: Array | None = None
    """More gain for each channel, which takes up the room that its filter's sums would not use."""

    def effect(self) -> Array:
        effects = self.effects or [np.zeros(1, int)]
        repeated = [np.resize(each, math.lcm(len(each), self.period)) for each in effects]
        return np.asarray(np.concatenate(repeated).reshape(-1, self.period).max(axis=0))

    def gains(self) -> Array:
        effect = self.effect()
        gains = np.clip(effect - effect.max() + _TOLERATED_BITS, LOWEST_GAIN, 0)
        gains += 0 if self.filling is None else self.filling
        return np.asarray(gains - gains.max())


class _Families:
    def __init__(self, precision: Precision) -> None:
        self.precision = precision
        self._families: dict[Hashable, _Family] = {}

    def of_tensor(self, tensor: Tensor) -> _Family:
        return self._family(tensor, tensor.shape)

    def of(self, op: Operator, operand: int) -> _Family:
        if operand == OUTPUT:
            return self.of_tensor(op.output)
        if self.precision.is_fixed(op) and op.input(operand) not in self.precision.slacks:
            # Each reader converts a float tensor for itself, with gains of its own.
            by_weights = op.kind == "FULLY_CONNECTED"  # which flattens its input
            return self._family((op, operand), op.input(1 if by_weights else operand).shape)
        return self.of_tensor(op.input(operand))

    def join(self, first: _Family, second: _Family) -> None:
        if first is not second:
            first.period = math.gcd(first.period, second.period)
            first.members += second.members
            first.effects += second.effects
            self._families.update(dict.fromkeys(second.members, first))

    def pin(self, *tensors: Tensor) -> None:
        """Says that these take no gains, and that each of their channels matters."""
        for family in map(self.of_tensor, tensors):
            family.period = 1
            family.effects.append(np.zeros(1, int))

    def _family(self, key: Hashable, shape: Shape) -> _Family:
        return self._families.setdefault(key, _Family((1, *shape)[-1], [key]))


def equalize(precision: Precision, graph: Graph, input_channels: int) -> Array:
    """Chooses the gains of each fixed-point operator, and gives those of the graph's input."""
    families, operators = _Families(precision), list(_in_order(graph))
    families.pin(graph.output)
    first = families.of_tensor(graph.input)
    first.period = math.gcd(first.period, input_channels or 1)
    for op in operators:
        _constrain(families, op)
    for op in reversed(operators):
        _pass_effects_back(families, op)
    for op in operators:
        if precision.is_fine(op) and _is_layer(op):
            _fill(families, op)
    for op in filter(precision.is_fixed, operators):
        for operand in (*_computed(op), OUTPUT):
            precision.channel_gains[op, operand] = families.of(op, operand).gains()
    return families.of_tensor(graph.input).gains()


def _fill(families: _Families, op: Operator) -> None:
    """Scales a layer's filters up to its largest, if its readers can undo that."""
    family = families.of(op, OUTPUT)
    tensors = {member for member in family.members if isinstance(member, Tensor)}
    is_fixed = tensors <= families.precision.slacks.keys()
    if is_fixed and family.period == op.output.shape[-1] and family.filling is None:
        weights, bias = equalized_layer(op, families.of(op, 0).gains(), family.gains())
        gains = filling_gains(weights, bias[0], op in families.precision.rectified)
        family.filling = gains.clip(max=_MOST_FILLING)


def equalized_layer(op: Operator, input_gains: Array, gains: Array) -> tuple[Array, Array]:
    """Grouped weights and rows of bias that undo the input's gains, and give the output its own."""
    weights = np.nan_to_num(grouped_weights(op)).astype(np.float64)
    groups, filters, _, _, depth = weights.shape
    before = np.resize(input_gains, (groups, 1, 1, 1, depth))
    after = np.resize(gains, (groups, filters, 1, 1, 1))
    bias = np.ldexp(bias_rows(op), after.ravel()).astype(np.float32)
    return np.ldexp(weights, after - before), bias


def equalized_constant(precision: Precision, op: Operator, index: int) -> Array:
    """A constant operand, scaled so that the result has its gains."""
    values, gains = op.constant(index), [precision.gains(op, OUTPUT)]
    if found := constant_factor(op):
        values = found[1]
        gains.append(-precision.gains(op, 1 - index))
    if (op.kind, index) == ("PRELU", 1) or all(len(gain) == 1 for gain in gains):
        return values
    exponents = sum(np.resize(gain, op.output.shape[-1]) for gain in gains)
    scaled: Array = np.ldexp(values.astype(np.float64), exponents)
    return scaled


def _in_order(graph: Graph) -> Iterator[Operator]:
    """Its operators, with each loop followed by its body."""
    for op in graph.operators:
        yield op
        if op.kind == "WHILE":
            yield from _in_order(op.subgraphs["body"])


def _keeps_channels(op: Operator) -> bool:
    """Whether it moves elements so that each stays in its channel."""
    if op.kind == "GATHER":
        return bool((op.options.get("axis", 0) + 1) % len(op.source.shape))
    return op.has(Trait.RESHAPE) or (op.kind == "PAD" and not op.constant("paddings")[-1].any())


def _constrain_loop(families: _Families, op: Operator) -> None:
    body = op.subgraphs["body"]
    for index, (inner, result) in enumerate(zip(body.inputs, body.outputs, strict=True)):
        outer = op.input(index), op.outputs[index]
        if inner is result and inner in families.precision.slacks:
            for tensor in outer:
                families.join(families.of_tensor(inner), families.of_tensor(tensor))
        else:
            families.pin(result)
            for tensor in (inner, *outer):
                families.of_tensor(tensor).period = 1


def _computed(op: Operator) -> list[int]:
    return [index for index, tensor in enumerate(op.inputs) if computed_floats([tensor])]


def _is_layer(op: Operator) -> bool:
    return op.has(Trait.LINEAR) and _computed(op) == [0]


def _commutes(families: _Families, op: Operator) -> bool:
    if not families.precision.is_fixed(op):
        return _keeps_channels(op) and op.output in families.precision.slacks
    if constant_bound(op):
        return False
    if op.has(Trait.REDUCTION) and reduces_channels(op):
        return False
    return op.has(Trait.HOMOGENEOUS) and (op.kind != "PRELU" or _computed(op) == [0])


def _constrain(families: _Families, op: Operator) -> None:
    if op.kind == "WHILE":
        _constrain_loop(families, op)
    elif _commutes(families, op):
        for operand in _computed(op):
            families.join(families.of(op, OUTPUT), families.of(op, operand))
    elif families.precision.is_fixed(op) and _is_layer(op):
        groups, *_, depth = grouped_weights(op).shape
        family = families.of(op, 0)
        # Narrow weights cannot undo gains.
        family.period = math.gcd(family.period, 1 if op.weights.stored_as else groups * depth)
    elif not (families.precision.is_fixed(op) and constant_factor(op)):
        for family in (
            *map(families.of_tensor, op.outputs),
            *(families.of(op, n) for n in _computed(op)),
        ):
            family.period = 1


def _pass_effects_back(families: _Families, op: Operator) -> None:
    if op.subgraphs or not op.outputs or _commutes(families, op):
        return
    effect = families.of(op, OUTPUT).effect()
    if families.precision.is_fixed(op) and _is_layer(op):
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

"""Finds layer norms, however an exporter has spelled them, and lowers them to integer kernels.

Each tensor of a candidate is expanded as a polynomial in four symbols: the input's deviation from
its mean `d`, that mean `m`, the variance `v`, and `r` = 1 / sqrt(v + epsilon). A layer norm is a
tensor that comes to scale * d * r + shift.
"""

import math
from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from tflm_gen.backends.compiled.program import (
    Argument,
    Fields,
    InPlace,
    Kernel,
    ShapeStruct,
    Switch,
)
from tflm_gen.backends.compiled.program_builder import ProgramBuilder
from tflm_gen.backends.compiled.real import fixed
from tflm_gen.backends.compiled.real.scaling import constant_exponent, standardized_exponent
from tflm_gen.ir.definition import Trait
from tflm_gen.ir.graph import Array, Operator, Tensor
from tflm_gen.ir.operators.reductions import STANDARDIZE, reduced_axes
from tflm_gen.ir.rewriter import Replacement, Rewriter, rule
from tflm_gen.ir.usedef import UseDef

_Polynomial = dict[str, Array]
"""The coefficient of each product of symbols, which are sorted. `s` stands for 1 / r."""

_LONGEST_PATH = 12
_ONE = np.ones(())
_BLOCK = Kernel("tg_standardize", 500, (Switch.FIXED_POINT,))
_FLOATS = Kernel("tg_standardize_floats", 200)


class _Mismatch(Exception):
    """It is no layer norm around this mean."""


@rule("ADD", "SUB", "MUL", "DIV")
def fuse_layer_norm(b: Rewriter, op: Operator) -> Replacement:
    for mean in _means_before(b.uses, op) if op.output.dtype == "float32" else ():
        try:
            expansion = _Expansion(b.uses, mean)
            terms = expansion.of(op.output, _LONGEST_PATH)
        except _Mismatch:
            continue
        if terms.keys() - {""} == {"dr"} and op.output.shape == mean.source.shape:
            y = b.add(STANDARDIZE, mean.source, mean.input("axes"), epsilon=expansion.epsilon)
            y = b.add("MUL", y, terms["dr"]) if (terms["dr"] != 1).any() else y
            return b.add("ADD", y, terms[""]) if "" in terms else y
    return None


def _means_before(uses: UseDef, op: Operator) -> list[Operator]:
    found: dict[Operator, None] = {op: None}
    for _ in range(_LONGEST_PATH):
        earlier = (uses.producer(tensor) for each in found for tensor in each.inputs if tensor)
        found |= {x: None for x in earlier if x and x.matches(Trait.ELEMENTWISE, "RESHAPE", "MEAN")}
    return [each for each in found if each.kind == "MEAN"]


class _Expansion:
    def __init__(self, uses: UseDef, mean: Operator) -> None:
        self._uses, self._mean, self._axes = uses, mean, reduced_axes(mean)
        self._known = {mean.source: {"d": _ONE, "m": _ONE}}
        self.epsilon = 0.0
        if not self._axes or self._axes[-1] - self._axes[0] >= len(self._axes):
            raise _Mismatch  # The kernels take one run of axes.

    def of(self, tensor: Tensor, depth: int) -> _Polynomial:
        if tensor.data is not None:
            return _sum([("", tensor.data.astype(np.float64))])
        if tensor not in self._known:
            if not (depth and (op := self._uses.producer(tensor))):
                raise _Mismatch
            self._known[tensor] = self._result(op, depth - 1)
        return self._known[tensor]

    def _result(self, op: Operator, depth: int) -> _Polynomial:
        x = self.of(op.source, depth) if op.matches(Trait.ELEMENTWISE, "RESHAPE", "MEAN") else {}
        is_plain = all(each.size == 1 for each in x.values())
        if op.kind == "RESHAPE" and x and is_plain and "d" not in "".join(x):
            return x
        if op.kind == "MEAN" and is_plain and op.source.shape == self._mean.source.shape:
            if reduced_axes(op) == self._axes and not any("ddd" in key for key in x):
                return _sum((k.replace("dd", "v"), c) for k, c in x.items() if k.count("d") != 1)
        elif op.has(Trait.ELEMENTWISE) and all(map(self._lines_up, filter(None, op.inputs))):
            other = self.of(op.input(1), depth) if len(op.inputs) > 1 else {}
            return self._elementwise(op.kind, x, other)
        raise _Mismatch

    def _lines_up(self, tensor: Tensor) -> bool:
        """Whether it broadcasts so that each row of the input meets its own statistics."""
        whole = self._mean.source.shape
        shape = (1,) * (len(whole) - len(tensor.shape)) + tensor.shape
        kept = (axis for axis in range(len(whole)) if axis not in self._axes)
        fits = len(shape) == len(whole) and all(shape[axis] == whole[axis] for axis in kept)
        return tensor.data is not None or fits

    def _elementwise(self, kind: str, x: _Polynomial, other: _Polynomial) -> _Polynomial:
        difference = _sum([*x.items(), *((key, -value) for key, value in other.items())])
        is_variance = "v" in x and (x["v"] == 1).all() and x.keys() <= {"v", ""}
        match kind:
            case "ADD":
                return _sum([*x.items(), *other.items()])
            case "SUB":
                return difference
            case "NEG":
                return _product(x, {"": -_ONE})
            case "MUL":
                return _product(x, other)
            case "SQUARE" | "SQUARED_DIFFERENCE":
                return _product(difference, difference)
            case "DIV" if other.keys() in ({"s"}, {""}):
                return _product(x, {k.replace("s", "r"): 1 / value for k, value in other.items()})
            case "RELU" | "MAXIMUM" if is_variance and "" not in x and not other:
                return x
            case "SQRT" | "RSQRT" if is_variance and "" in x and x[""].size == 1:
                if self.epsilon in (0, x[""].item()) and x[""].item() > 0:
                    self.epsilon = x[""].item()
                    return {"s" if kind == "SQRT" else "r": _ONE}
        raise _Mismatch


def _sum(terms: Iterable[tuple[str, Array]]) -> _Polynomial:
    total: _Polynomial = defaultdict(lambda: 0 * _ONE)
    for symbols, coefficient in terms:
        key = "".join(sorted(symbols))
        total[key] = np.asarray(total[key] + coefficient)
    if any(len(key) > 4 for key in total):
        raise _Mismatch
    return {key: coefficient for key, coefficient in total.items() if coefficient.any()}


def _product(first: _Polynomial, second: _Polynomial) -> _Polynomial:
    return _sum((a + b, x * y) for a, x in first.items() for b, y in second.items())


def lower_standardize(builder: ProgramBuilder, op: Operator) -> None:
    shape, axes = op.source.shape, reduced_axes(op)
    count = math.prod(shape[axis] for axis in axes)
    fields: dict[str, Argument] = {
        "images": math.prod(shape[: axes[0]]),
        "count": count,
        "channels": math.prod(shape[axes[-1] + 1 :]),
        "sum_shift": (count - 1).bit_length(),
        "square_shift": count.bit_length() // 2,
        "epsilons": _fixed_number(count * op.options["epsilon"]),
        "root": _fixed_number(math.sqrt(count)),
        "output_exponent": standardized_exponent(count),
    }
    layout = ShapeStruct("tg_standardize_t", fields)
    if builder.precision.is_fixed(op):
        block, result = fixed.input_block(builder, op, 0), fixed.new_block(builder, op.output.size)
        builder.bind(op.output, result.value)
        source, target = block.mantissas, result.mantissas
        call = _BLOCK(layout, source, block.exponent, target, result.exponent)
    else:
        source, target = builder.read(op.source), builder.write(op.output)
        call = _FLOATS(layout, source, target)
    builder.step("layer_norm", [op], call, overlaps=[InPlace(target, source, exact=True)])


def _fixed_number(value: float) -> Fields:
    exponent = constant_exponent(value)
    return Fields({"mantissa": int(math.ldexp(value, -exponent)), "exponent": exponent})

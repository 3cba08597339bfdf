"""Proves a bound on a model's error by interval arithmetic, for every input in a range.

Each operator has one transfer function, from enclosures of its inputs to one of its result. They
assume the worst of every sign and every rounding, so the bound grows several times a layer, and is
too loose for most models of more than three.
"""

import math
from itertools import product

import numpy as np

from tflm_gen.backends.compiled.precision.formats import is_plain_pool
from tflm_gen.backends.compiled.precision.precision import Precision
from tflm_gen.backends.compiled.precision.rounding import (
    FLOAT_UNIT,
    Held,
    integer_rounding,
    moved_exponents,
    sum_terms,
)
from tflm_gen.backends.compiled.real.functions import (
    constant_factor,
    fixed_function,
    is_elementwise,
)
from tflm_gen.backends.input_range import InputRange
from tflm_gen.ir.batching import compute_batch, with_rank
from tflm_gen.ir.definition import Trait
from tflm_gen.ir.evaluate import activated, compute_bare
from tflm_gen.ir.execution import constants_of, execute
from tflm_gen.ir.graph import Array, Graph, Operator, Tensor

Enclosure = Array
"""A batch of three: the lowest and the highest that each element can be, exactly or as the chip
computes it, and how far apart those two can be."""

_TURNING_POINTS = (0, -0.75179, -0.75246, -1.5)
"""Where ABS, either GELU and HARD_SWISH are lowest."""
_SOFTMAX_ERROR = 1e-6
_HOPELESS = 1


class _Unbounded(Exception):
    """An operator has no transfer function, or the bound is already useless."""


def error_bound(graph: Graph, precision: Precision, given: InputRange) -> float:
    """The most that an output can be off. Infinite if nothing useful can be proven."""
    low, high = (side.reshape(graph.input.shape) for side in (given.low, given.high))
    error, exponent = precision.input_units(low.shape), precision.input_exponent
    exponents = None if exponent is None else np.array([exponent])
    start = Held(np.stack([low - error, high + error, error]), exponents)
    constants = {tensor: Held(values) for tensor, values in constants_of(graph).items()}
    try:
        (result,) = execute(graph, [start], constants, lambda op, x: _apply(precision, op, x))
    except _Unbounded:
        return math.inf
    return float(_enclosure(graph.output, result.values)[2].max())


def _enclosure(tensor: Tensor, values: Array) -> Enclosure:
    is_constant = values.ndim == len(tensor.shape) and tensor.dtype == "float32"
    return np.stack([values, values, np.zeros(values.shape)]) if is_constant else values


def _sizes(enclosure: Enclosure) -> Array:
    return np.asarray(np.abs(enclosure[:2]).max(axis=0))


def _apply(precision: Precision, op: Operator, inputs: list[Held]) -> list[Held]:
    tensors = [tensor for tensor in op.inputs if tensor]
    pairs = list(zip(tensors, inputs, strict=True))
    enclosures = [_enclosure(tensor, held.values) for tensor, held in pairs]
    sizes = [
        Held(_sizes(held.values)[None], held.exponents) if held.values.ndim > len(t.shape) else held
        for t, held in pairs
    ]
    if op not in precision.forms and op.matches(Trait.MOVES_DATA, "ADD"):  # or a loop's counter
        exponents = moved_exponents(precision, op, sizes)
        return [Held(result, exponents) for result in compute_batch(op, enclosures)]
    (low, high, error), terms = _transfer(op, enclosures)
    rounding = integer_rounding(precision, op, sizes)
    own = (rounding.unit * rounding.worst)[0] if rounding else 0
    # In float each term may round. In fixed point a conversion to float may follow.
    own = own + FLOAT_UNIT * terms * (2 if rounding else sum_terms(op) + 8)
    low, high, error = activated(op, low - own), activated(op, high + own), error + own
    if not error.max() < _HOPELESS:
        raise _Unbounded
    return [Held(np.stack([low, high, error]), rounding.exponents if rounding else None)]


def _transfer(op: Operator, inputs: list[Enclosure]) -> tuple[Enclosure, Array]:
    """The result before it is rounded or activated, and the sum of the sizes of its terms."""
    if op.has(Trait.LINEAR):
        return _linear(op, inputs[0])
    if is_plain_pool(op):
        return _pool(op, *inputs)
    if op.has(Trait.MOVES_DATA):
        (result,) = compute_batch(op, inputs)
    elif op.kind == "SOFTMAX":
        result = _softmax(inputs[0])
    elif is_elementwise(op) and fixed_function(op).fixed:
        result = _elementwise(op, inputs)
    else:
        raise _Unbounded
    return result, _sizes(result)


def _linear(op: Operator, source: Enclosure) -> tuple[Enclosure, Array]:
    low, high, error = source
    weights, *bias = (op.constant(n).astype(np.float64) for n in (1, 2) if op.optional_input(n))
    (middle,) = compute_bare(op, [(low + high) / 2, weights, *bias])
    radius, error, terms = (
        compute_bare(op, [part, np.abs(weights)])[0]
        for part in ((high - low) / 2, error, _sizes(source))
    )
    terms = terms + np.abs(bias[0].ravel()) if bias else terms
    return np.stack([middle - radius, middle + radius, error]), terms


def _pool(op: Operator, source: Enclosure, *axes: Array) -> tuple[Enclosure, Array]:
    """A pool rises with each input, so it takes ends to ends."""
    low, high, error = source
    rows = np.stack([low, high, error, -error, _sizes(source)])
    low, high, up, down, terms = compute_batch(op, [rows, *axes])[0]
    result = np.stack([low, high, np.maximum(up, -down)])
    return result, np.maximum(terms, _sizes(result))


def _softmax(logits: Enclosure) -> Enclosure:
    error = logits[2].max(axis=-1, keepdims=True) + FLOAT_UNIT * _sizes(logits).max()
    ones = np.ones(logits.shape[1:])
    return np.stack([0 * ones, ones, (error / 2 + _SOFTMAX_ERROR) * ones])


def _elementwise(op: Operator, inputs: list[Enclosure]) -> Enclosure:
    """Each function takes its extremes at the ends of its arguments, or at a turning point."""
    inputs = [with_rank(each, 1 + len(op.output.shape)) for each in inputs]
    turns = _TURNING_POINTS if len(inputs) == 1 else (0,)
    points = [[low, high, *(np.clip(x, low, high) for x in turns)] for low, high, _ in inputs]
    results = np.stack([compute_bare(op, arguments)[0] for arguments in product(*points)])
    function, sizes = fixed_function(op), [_sizes(each) for each in inputs]
    if found := constant_factor(op):
        sizes[found[0]] = np.abs(found[1])
    slopes = function.slopes(*sizes, *map(abs, function.extras(op)))
    error = sum(slope * each[2] for slope, each in zip(slopes, inputs, strict=False))
    return np.stack([results.min(axis=0), results.max(axis=0), error + np.zeros(op.output.shape)])

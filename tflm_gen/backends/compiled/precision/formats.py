"""Works out the formats of a graph's tensors from the forms of its operators."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from tflm_gen.backends.compiled.precision.equalization import equalize
from tflm_gen.backends.compiled.precision.layers import gives_logits, scale_layer
from tflm_gen.backends.compiled.precision.precision import (
    Form,
    Precision,
    computed_floats,
    gives_floats,
)
from tflm_gen.backends.compiled.real.functions import (
    constant_bound,
    fixed_function,
    is_elementwise,
    is_gate,
)
from tflm_gen.backends.compiled.real.scaling import fitting_exponent
from tflm_gen.backends.input_range import InputRange
from tflm_gen.ir.definition import Trait
from tflm_gen.ir.graph import Graph, Operator, Tensor
from tflm_gen.ir.operators.reductions import STANDARDIZE
from tflm_gen.ir.usedef import UseDef
from tflm_gen.passes.cancellation import is_cancelling

_PASSIVE = (Trait.MOVES_DATA, "WHILE", "SELECT_V2")
"""These do no arithmetic, and take their inputs in either format."""
_MOST_SLACK = 6
_ALIKE = 4
"""Channels whose ranges are within this factor can share a scale."""


def float_precision(graph: Graph) -> Precision:
    """The number formats for a chip with an FPU."""
    uses, operators = UseDef(*graph.graphs()), list(graph.all_operators())
    return Precision(
        rectified={op for op in operators if op.has(Trait.LINEAR) and is_rectified(uses, op)},
        cancelling={op for op in operators if is_cancelling(uses, op)},
    )


def fastest_forms(graph: Graph) -> dict[Operator, Form]:
    """Fixed point for every operator that has such a kernel, unless it is next to one that has not.

    A logarithm, a root, a division or a comparison needs each argument to be accurate by itself,
    which a shared exponent cannot promise. So the light arithmetic around it stays float, as far as
    the next matrix layer. So does a shift that cancels a large offset.
    """
    uses, gates = UseDef(*graph.graphs()), _gates(graph)
    operators = [op for op in graph.all_operators() if computed_floats(op.tensors())]
    boundaries = {
        op
        for op in operators
        if gives_floats(op) or op.matches(Trait.LINEAR, STANDARDIZE, "WHILE", "SELECT_V2")
    }
    floating = {op for op in operators if op not in boundaries and not _has_fixed_form(op, gates)}
    floating |= {op for op in operators if is_cancelling(uses, op)}
    floats = [tensor for op in floating for tensor in computed_floats(op.tensors())]
    while floats:
        tensor = floats.pop()
        for op in (uses.producer(tensor), *uses.consumers(tensor)):
            if op and op not in boundaries and op not in floating:
                floating.add(op)
                floats += computed_floats(op.tensors())
    forms: dict[Operator, Form] = {}
    for op in operators:
        if not op.matches(*_PASSIVE) or (op not in floating and _joins_blocks(uses, forms, op)):
            forms[op] = Form.FLOAT if op in floating else Form.BLOCK
    return forms


def _joins_blocks(uses: UseDef, forms: Mapping[Operator, Form], op: Operator) -> bool:
    """Whether it is a concatenation of tensors that are all in fixed point."""
    origins = (uses.origin(tensor, keeps_exponent) for tensor in op.inputs if tensor)
    return op.kind == "CONCATENATION" and all(
        origin and forms.get(origin) is Form.BLOCK and not gives_floats(origin)
        for origin in origins
    )


def with_forms(graph: Graph, forms: Mapping[Operator, Form], given: InputRange | None) -> Precision:
    """The number formats without an FPU. The input is in fixed point if `given` and its
    readers allow."""
    uses, precision = UseDef(*graph.graphs()), float_precision(graph)
    precision.forms = dict(forms)
    channels = given.fixed_channels if given else 0
    if channels and (views := _fixed_views(precision, uses, graph.input)):
        precision.slacks[graph.input], precision.of_input = 0, views
    _mark_fixed_tensors(precision, uses, graph)
    gains = equalize(precision, graph, channels)
    if given and graph.input in precision.slacks:
        sizes = np.maximum(np.abs(given.low), np.abs(given.high)).ravel()
        if len(gains) < channels and sizes.max() > _ALIKE * sizes.min():
            # Each reader then equalizes the floats for itself.
            return with_forms(graph, forms, replace(given, fixed_channels=0))
        largest = np.ldexp(sizes, np.resize(gains, sizes.shape)).max()
        precision.input_gains = gains
        precision.input_exponent = int(fitting_exponent(largest * 1.001))
    for op in forms:
        if precision.is_fixed(op) and op.has(Trait.LINEAR) and op.has_constant_parameters:
            precision.layers[op] = scale_layer(precision, uses, op)
    return precision


def is_rectified(uses: UseDef, reader: Operator) -> bool:
    """Whether it reads a ReLU's results."""
    tensor: Tensor | None = reader.source
    while tensor:
        source = uses.source(tensor, lambda op: keeps_exponent(op) or is_plain_pool(op))
        tensor = uses.outside(source)
    origin = uses.producer(source)
    return origin is not None and bool({origin.kind, origin.activation} & {"RELU", "RELU6"})


def is_plain_pool(op: Operator) -> bool:
    """Whether it is a mean, a sum, a maximum or a minimum of part of its input."""
    return op.has(Trait.POOL | Trait.REDUCTION) and op.has(Trait.HOMOGENEOUS)


def keeps_exponent(op: Operator) -> bool:
    """Whether it moves mantissas as they are. A loop reads its sequence with such a GATHER."""
    return op.has(Trait.REARRANGES) or (op.kind == "GATHER" and op.input("indices").data is None)


def _fixed_views(precision: Precision, uses: UseDef, start: Tensor) -> set[Tensor]:
    """A tensor and its rearrangements, if all that computes with them wants fixed point."""
    views = [start]
    for tensor in views:
        for op in uses.consumers(tensor):
            body = op.subgraphs.get("body")
            index = op.inputs.index(tensor)
            if body and body.inputs[index] is body.outputs[index]:
                views.append(body.inputs[index])
            elif keeps_exponent(op):
                views += op.outputs
            elif not precision.is_fixed(op) or op.kind == "SOFTMAX":
                return set()
    return set(views)


def _mark_fixed_tensors(precision: Precision, uses: UseDef, graph: Graph) -> None:
    slacks = precision.slacks
    for op in graph.operators:
        if op.kind == "WHILE":
            _mark_loop(precision, uses, op)
        elif keeps_exponent(op) and op.source in slacks:
            slacks.update(dict.fromkeys(op.outputs, slacks[op.source]))
        elif precision.is_fixed(op) and not (gives_floats(op) or gives_logits(uses, op)):
            operands = [slacks.get(tensor, 0) for tensor in op.inputs if tensor]
            is_fine, is_loose = precision.is_fine(op), _slack_after(op, operands) > _MOST_SLACK
            for index, slack in enumerate(operands):
                if op.inputs[index] in slacks and (
                    is_fine or (is_loose and 2 * slack > _MOST_SLACK)
                ):
                    precision.refitted.add((op, index))
                    operands[index] = 0
            slacks[op.output] = _slack_after(op, operands)


def _mark_loop(precision: Precision, uses: UseDef, op: Operator) -> None:
    """A sequence keeps its format. A state is in fixed point if a step leaves it so."""
    body, slacks = op.subgraphs["body"], precision.slacks
    carried = list(zip(op.inputs, body.inputs, body.outputs, op.outputs, strict=True))
    for start, inner, result, last in carried:
        if inner is result and start in slacks:
            slacks[inner] = slacks[last] = slacks[start]
    _mark_fixed_tensors(precision, uses, body)
    for _, inner, result, last in carried:
        if inner is not result and result in slacks:
            slacks[inner] = slacks[last] = 0
            precision.states |= {inner, last}
    _mark_fixed_tensors(precision, uses, body)


def _slack_after(op: Operator, slacks: list[int]) -> int:
    if is_elementwise(op):
        rules = {"exact": max(slacks), "sum": max(slacks) + 1, "product": sum(slacks) + 1}
        return rules.get(fixed_function(op).fixed or "", 1)
    if op.kind == "SUM":
        return slacks[0] + math.ceil(math.log2(op.source.size // op.output.size))
    return max(slacks) if is_plain_pool(op) or op.has(Trait.MOVES_DATA) else 0


def _has_fixed_form(op: Operator, gates: set[Tensor]) -> bool:
    if not is_elementwise(op):
        return is_plain_pool(op) or op.has(Trait.MOVES_DATA)
    computed = computed_floats(op.inputs)
    if op.kind in ("MUL", "PRELU") and len(computed) == 2:
        return any(factor in gates for factor in computed)
    if op.kind in ("MAXIMUM", "MINIMUM"):
        # A table of bounds may hold one such as 1e30, which would set the exponent.
        return len(computed) == 2 or constant_bound(op)
    return fixed_function(op).fixed is not None


def _gates(graph: Graph) -> set[Tensor]:
    """The tensors whose range the architecture fixes, such as sigmoids. They are safe factors."""
    gates: set[Tensor] = set()
    for op in graph.all_operators():
        if is_elementwise(op):
            function = fixed_function(op)
            is_bounded = is_gate(op) or (function.fixed and {*computed_floats(op.inputs)} <= gates)
        else:
            is_bounded = op.kind == "SOFTMAX" or (_moves_one(op) and op.source in gates)
        if is_bounded:
            gates.update(op.outputs)
    return gates


def _moves_one(op: Operator) -> bool:
    return op.has(Trait.MOVES_DATA) and len(computed_floats(op.inputs)) == 1

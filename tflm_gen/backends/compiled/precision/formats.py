"""Chooses which float operators run in fixed point on a chip without an FPU.

A tensor's shared exponent keeps errors small only beside its largest value. That does not do for
the argument of a logarithm, a root or a division, nor for squares, whose range is twice as wide.
Such operators stay float, with the light arithmetic around them as far as the next matrix layer.
So does whatever carries a peak of the input to where it may be discarded, and a shift that
cancels a large offset.
"""

from tflm_gen.backends.compiled.precision.equalization import equalize
from tflm_gen.backends.compiled.precision.peaks import exposed_operators, is_gating
from tflm_gen.backends.compiled.precision.precision import (
    Precision,
    computed_floats,
    gives_floats,
    keeps_channels,
)
from tflm_gen.backends.compiled.real.functions import (
    constant_bound,
    constant_factor,
    fixed_function,
    is_elementwise,
    is_gate,
)
from tflm_gen.backends.target import Target
from tflm_gen.ir.definition import Trait
from tflm_gen.ir.graph import Graph, Operator, Tensor
from tflm_gen.ir.usedef import UseDef
from tflm_gen.passes.cancellation import is_cancelling

_PASSIVE = ("WHILE", "SELECT_V2")
"""These do no arithmetic, and take their inputs in either format."""


def analyze(graph: Graph, target: Target) -> Precision:
    precision = Precision(target.has_fpu)
    for part in graph.graphs():
        uses = UseDef(part)
        precision.rectified |= _rectified(part, uses)
        precision.cancelling |= {op for op in part.operators if is_cancelling(uses, op)}
        if not target.has_fpu:
            _choose_formats(precision, part, uses, is_loop_body=part is not graph)
    for part in graph.graphs() if precision.fixed else ():
        equalize(precision, part, is_loop_body=part is not graph)
    return precision


def _rectified(graph: Graph, uses: UseDef) -> set[Operator]:
    def keeps_signs(op: Operator) -> bool:
        return op.has(Trait.REARRANGES) or _is_plain_pool(op)

    layers = [op for op in graph.operators if op.has(Trait.LINEAR)]
    return {
        op
        for op in layers
        if (origin := uses.origin(op.source, keeps_signs))
        and {origin.kind, origin.activation} & {"RELU", "RELU6"}
    }


def _is_plain_pool(op: Operator) -> bool:
    """Whether it is a mean, a sum, a maximum or a minimum of part of its input."""
    return op.has(Trait.POOL | Trait.REDUCTION) and op.has(Trait.HOMOGENEOUS)


def _choose_formats(precision: Precision, graph: Graph, uses: UseDef, is_loop_body: bool) -> None:
    gates = _gates(graph)
    operators = [op for op in graph.operators if computed_floats(op.tensors())]
    boundaries = {op for op in operators if gives_floats(op) or op.matches(Trait.LINEAR, *_PASSIVE)}
    floating = {op for op in operators if op not in boundaries and not _has_fixed_form(op, gates)}
    floating |= precision.cancelling.intersection(operators)
    # In a loop each step has exponents of its own, so a peak in one costs the others nothing.
    exposed = set() if is_loop_body else exposed_operators(graph, floating)
    floating |= {op for op in exposed if is_gating(uses, op)}
    wide = [op.output for op in operators if op.kind == "BATCH_MATMUL" or _may_mask(uses, op)]
    wide += _unequalized(graph, boundaries)
    wide += [tensor for op in floating for tensor in computed_floats(op.tensors())]
    while wide:
        tensor = wide.pop()
        for op in (uses.producer(tensor), *uses.consumers(tensor)):
            if op and op not in boundaries and op not in floating:
                floating.add(op)
                wide += computed_floats(op.tensors())
    for op in exposed:
        if is_gate(op):
            precision.saturating.add(op)
        elif not gives_floats(op):
            floating.add(op)
    computing = {op for op in operators if not op.matches(Trait.MOVES_DATA, *_PASSIVE)}
    precision.fixed |= computing - floating


def _unequalized(graph: Graph, boundaries: set[Operator]) -> list[Tensor]:
    """Results that are still in the input's units, where they meet an operator that takes no gains.

    Their channels may differ wildly in size, and only weights further on could tell.
    """
    raw = set(graph.inputs[:1])
    computed: set[Tensor] = set()
    found = []
    for op in graph.operators:
        inputs = computed_floats(op.inputs)
        if op.kind == "WHILE" or (op.has(Trait.MOVES_DATA) and not keeps_channels(op)):
            found += [tensor for tensor in inputs if tensor in computed]
        factor = constant_factor(op)
        rescales = op in boundaries or (factor and factor[1].size > 1)
        if inputs and raw.issuperset(inputs) and not rescales:
            raw.update(op.outputs)
            if not op.has(Trait.MOVES_DATA) or computed.intersection(inputs):
                computed.update(op.outputs)
    return found


def _may_mask(uses: UseDef, op: Operator) -> bool:
    """Whether it may add a mask of about -1e9 to a softmax's logits."""
    readers = {reader.kind for tensor in op.outputs for reader in uses.consumers(tensor)}
    return op.kind in ("ADD", "SUB") and "SOFTMAX" in readers


def _has_fixed_form(op: Operator, gates: set[Tensor]) -> bool:
    if not is_elementwise(op):
        return _is_plain_pool(op) or op.has(Trait.MOVES_DATA)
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
    for op in graph.operators:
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

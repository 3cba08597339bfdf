"""Decides which float operators run in fixed point on a chip without an FPU.

A tensor's one exponent keeps errors small beside its largest value. That does not do for the
argument of a logarithm, a root or a division, nor for squares, whose range is twice as wide. Such
operators stay float, and so does the light arithmetic around them, as far as the next matrix layer.
So does whatever carries a peak of the input to where it may be discarded; matrix layers on that way
are computed patchwise.
"""

from tflm_gen.backends.compiled.program_builder import RESHAPES
from tflm_gen.backends.compiled.real.functions import (
    constant_bound,
    constant_factor,
    fixed_function,
    is_elementwise,
    is_gate,
)
from tflm_gen.backends.compiled.real.peaks import exposed_operators, is_gating
from tflm_gen.backends.compiled.real.weights import LINEAR
from tflm_gen.backends.compiled.real.wiring import Wiring, computed_floats, moved_input
from tflm_gen.ir.evaluate import DEFINITIONS
from tflm_gen.ir.graph import Graph, Operator, Tensor

POOLS = ("MAX_POOL_2D", "AVERAGE_POOL_2D")
REDUCTIONS = ("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN")
_GIVE_FLOATS = ("SOFTMAX", "BATCH_MATMUL")
_MOVES = (*RESHAPES, "PAD", "TRANSPOSE", "SLICE", "STRIDED_SLICE", "SPLIT", "SPLIT_V", "REVERSE_V2")


def is_fixed(op: Operator) -> bool:
    return bool(op.options.get("fixed_point"))


def keeps_exponent(op: Operator) -> bool:
    """Whether it only rearranges the elements of one tensor, perhaps adding zeros."""
    return op.kind in _MOVES


def keeps_gains(op: Operator) -> bool:
    """Whether it moves elements so that each stays in its channel."""
    return op.kind in RESHAPES or (op.kind == "PAD" and not op.constant(1)[-1].any())


def has_exponent(wiring: Wiring, tensor: Tensor) -> bool:
    """Whether an operator of this graph leaves the tensor in fixed point."""
    source = wiring.source(tensor, keeps_exponent)
    origin = wiring.producers.get(source)
    if origin and origin.kind == "WHILE":
        body = origin.subgraphs["body"]
        return has_exponent(Wiring(body), body.outputs[origin.outputs.index(source)])
    return origin is not None and is_fixed(origin) and origin.kind not in _GIVE_FLOATS


def choose_forms(graph: Graph, is_loop_body: bool) -> None:
    wiring = Wiring(graph)
    gates = _gates(graph)
    operators = [op for op in graph.operators if computed_floats([*op.inputs, *op.outputs])]
    walls = {op for op in operators if op.kind in (*LINEAR, *_GIVE_FLOATS, "WHILE", "SELECT_V2")}
    floating = {op for op in operators if op not in walls and not _has_fixed_form(op, gates)}
    # In a loop each step has exponents of its own, so a peak in one costs the others nothing.
    exposed = set() if is_loop_body else exposed_operators(graph, floating)
    floating |= {op for op in exposed if is_gating(wiring, op)}
    wide = [op.output for op in operators if op.kind == "BATCH_MATMUL" or _may_mask(wiring, op)]
    wide += _unbalanced(graph, walls)
    wide += [tensor for op in floating for tensor in computed_floats([*op.inputs, *op.outputs])]
    while wide:
        tensor = wide.pop()
        for op in (wiring.producers.get(tensor), *wiring.readers[tensor]):
            if op and op not in walls and op not in floating:
                floating.add(op)
                wide += computed_floats([*op.inputs, *op.outputs])
    for op in exposed:
        if is_gate(op):
            op.options["saturates"] = True
        elif op.kind not in _GIVE_FLOATS:
            floating.add(op)
    for op in operators:
        computes = op.kind not in ("WHILE", "SELECT_V2") and not _moves_data(op)
        if computes and op not in floating:
            op.options["fixed_point"] = True


def _unbalanced(graph: Graph, walls: set[Operator]) -> list[Tensor]:
    """Results that are still in the input's units, where they meet an operator that takes no gains.

    Their channels may differ wildly in size, and only weights further on could tell.
    """
    raw = set(graph.inputs[:1])
    computed: set[Tensor] = set()
    found = []
    for op in graph.operators:
        inputs = computed_floats(op.inputs)
        if op.kind == "WHILE" or (_moves_data(op) and not keeps_gains(op)):
            found += [tensor for tensor in inputs if tensor in computed]
        factor = constant_factor(op)
        rescales = op in walls or (factor and factor[1].size > 1)
        if inputs and raw.issuperset(inputs) and not rescales:
            raw.update(op.outputs)
            if not _moves_data(op) or computed.intersection(inputs):
                computed.update(op.outputs)
    return found


def _may_mask(wiring: Wiring, op: Operator) -> bool:
    """Logits are masked by adding something like -1e9."""
    readers = {reader.kind for tensor in op.outputs for reader in wiring.readers[tensor]}
    return op.kind in ("ADD", "SUB") and "SOFTMAX" in readers


def _moves_data(op: Operator) -> bool:
    return op.kind in DEFINITIONS and DEFINITIONS[op.kind].moves_data


def _has_fixed_form(op: Operator, gates: set[Tensor]) -> bool:
    if not is_elementwise(op):
        return op.kind in (*POOLS, *REDUCTIONS) or _moves_data(op)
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
            is_bounded = op.kind == "SOFTMAX" or (_moves_one(op) and moved_input(op) in gates)
        if is_bounded:
            gates.update(op.outputs)
    return gates


def _moves_one(op: Operator) -> bool:
    return _moves_data(op) and len(computed_floats(op.inputs)) == 1

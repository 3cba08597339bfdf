"""Loops, branches and resource variables.

A repaired WHILE is a counted loop. Its first value is a scalar counter that starts at 0, its
condition is the one operator LESS(counter, steps), and the last operator of its body adds 1.
"""

from tflm_gen.ir.definition import Definition, Trait, require
from tflm_gen.ir.graph import Graph, Operator, Shape, Tensor


def trip_count(op: Operator) -> int:
    """How often a repaired operator runs its subgraphs."""
    return int(op.subgraphs["cond"].operators[0].constant(1).item()) if op.kind == "WHILE" else 1


def variable_name(handle: Operator) -> tuple[str, str]:
    """The name that all VAR_HANDLE operators of one variable share, across subgraphs."""
    return handle.options.get("container") or "", handle.options.get("shared_name") or ""


def _forms(tensors: list[Tensor] | list[Tensor | None]) -> list[tuple[str, Shape] | None]:
    return [(tensor.dtype, tensor.shape) if tensor else None for tensor in tensors]


def _check_call(graph: Graph, inputs: list[Tensor | None]) -> None:
    require(_forms(graph.inputs) == _forms(inputs), "a subgraph takes other values than it gets")


def _loop_shapes(op: Operator) -> list[Shape]:
    condition, body = op.subgraphs["cond"], op.subgraphs["body"]
    _check_call(condition, op.inputs)
    _check_call(body, op.inputs)
    require(_forms(condition.outputs) == [("bool", ())], "the condition must be one value")
    require(_forms(body.outputs) == _forms(op.inputs), "a value changes shape from step to step")
    return _results(op, body)


def _branch_shapes(op: Operator) -> list[Shape]:
    chosen, other = op.subgraphs["then"], op.subgraphs["else"]
    _check_call(chosen, op.inputs[1:])
    _check_call(other, op.inputs[1:])
    require(op.input().size == 1, "the condition must be one value")
    require(_forms(chosen.outputs) == _forms(other.outputs), "the branches give different shapes")
    return _results(op, chosen)


def _results(op: Operator, graph: Graph) -> list[Shape]:
    types = [[tensor.dtype for tensor in outputs] for outputs in (op.outputs, graph.outputs)]
    require(types[0] == types[1], "a subgraph gives other types than its caller")
    return [tensor.shape for tensor in graph.outputs]


def _set_up_shapes(op: Operator) -> list[Shape]:
    _check_call(op.subgraphs["init"], [])
    return _results(op, op.subgraphs["init"])


OPERATORS = {
    "WHILE": Definition("first:any more:any* -> any any*", _loop_shapes),
    "IF": Definition("condition:bool arguments:any* -> any any*", _branch_shapes),
    "CALL_ONCE": Definition("->", _set_up_shapes),
    "VAR_HANDLE": Definition("-> resource", lambda op: [op.output.shape]),
    "READ_VARIABLE": Definition("variable:resource -> any", lambda op: [op.output.shape]),
    "ASSIGN_VARIABLE": Definition(
        "variable:resource value:any ->", lambda _: [], traits=Trait.SIDE_EFFECT
    ),
}

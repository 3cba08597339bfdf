"""Turns each WHILE into a counted loop that carries only what it needs."""

from collections.abc import Iterable

import numpy as np

from tflm_gen.errors import InputError, Problem
from tflm_gen.ir import limits
from tflm_gen.ir.builder import Builder
from tflm_gen.ir.definition import Trait
from tflm_gen.ir.graph import Graph, Operator, Tensor
from tflm_gen.ir.operators.control import trip_count
from tflm_gen.ir.rewriter import Replacement, Rewriter, rule
from tflm_gen.ir.usedef import UseDef
from tflm_gen.passes.sequences import incremented

_NOTE = "Turned the loops of recurrent layers into counted loops."


@rule("WHILE", note=_NOTE)
def count_steps(b: Rewriter, op: Operator) -> Replacement:
    """Replaces the counters of a loop, of which Keras keeps and tests two, by one from zero."""
    body, starts = op.subgraphs["body"], _counter_starts(op)
    steps = _steps(op, starts)
    is_counted = starts == {0: 0} and body.operators[-1].outputs == [body.outputs[0]]
    if is_counted and len(op.subgraphs["cond"].operators) == 1:
        return None
    kept = [index for index in range(len(op.inputs)) if index not in starts]
    results = _loop(b, op, kept, starts, steps)
    return [results.get(index, output) for index, output in enumerate(op.outputs)]


@rule("WHILE", note=_NOTE)
def trim_loop(b: Rewriter, op: Operator) -> Replacement:
    """Drops the carried values that nothing needs, that another repeats, or that are constant."""
    body = op.subgraphs["body"]
    wanted = [index for index, tensor in enumerate(op.outputs) if index and b.uses.is_used(tensor)]
    invariant = [index for index in wanted if _is_invariant(body, index)]
    copies = _copies(body, [index for index in wanted if index not in invariant])
    live = _live_values(body, [0, *copies.values(), *set(wanted).difference(invariant, copies)])
    constants = [n for n in live if _is_invariant(body, n) and op.input(n).data is not None]
    if len(live) == len(op.inputs) and not constants:
        return None
    for index in constants:
        body.inputs[index].data = op.input(index).data
    kept = [index for index in live[1:] if index not in constants]
    results = _loop(b, op, kept, {0: 0}, trip_count(op))
    results |= {n: b.add("RESHAPE", results[copies[n]], op.outputs[n].shape) for n in copies}
    results |= {index: op.input(index) for index in invariant}
    return [results.get(index, output) for index, output in enumerate(op.outputs)]


def _loop(
    b: Rewriter, op: Operator, kept: list[int], counters: dict[int, int], steps: int
) -> dict[int, Tensor]:
    """Builds the loop anew, carrying only the `kept` values, and gives their results by index.

    `counters` are the values that follow from the new counter, each with its start.
    """
    old = op.subgraphs["body"]
    for index, start in counters.items():
        op.outputs[index].data = np.array(start + steps, np.int32)

    def step(body: Builder, counter: Tensor, *values: Tensor) -> list[Tensor]:
        inputs = dict(zip((old.inputs[index] for index in kept), values, strict=True))
        for parameter, value in inputs.items():
            value.quantization = parameter.quantization
        for index, start in counters.items():
            inputs[old.inputs[index]] = body.add("ADD", counter, start) if start else counter
        for each in old.operators:
            each.inputs = [tensor and inputs.get(tensor, tensor) for tensor in each.inputs]
        body.operators += old.operators
        return [inputs.get(old.outputs[index], old.outputs[index]) for index in kept]

    results = b.loop(steps, [op.input(index) for index in kept], step)
    return dict(zip(kept, results, strict=True))


def _is_invariant(body: Graph, index: int) -> bool:
    return body.outputs[index] is body.inputs[index]


def _counter_starts(op: Operator) -> dict[int, int]:
    """The values that start at a constant and grow by 1 a step."""
    body = op.subgraphs["body"]
    uses = UseDef(body)
    return {
        index: int(op.constant(index).item())
        for index, (old, new) in enumerate(zip(body.inputs, body.outputs, strict=True))
        if incremented(uses.producer(new)) is old and op.input(index).data is not None
    }


def _steps(op: Operator, starts: dict[int, int]) -> int:
    condition, body = op.subgraphs["cond"], op.subgraphs["body"]
    counters = {condition.inputs[index]: start for index, start in starts.items()}
    fixed = {t: op.input(n).data for n, t in enumerate(condition.inputs) if _is_invariant(body, n)}
    bounds, tests = [], set()
    for test in condition.operators:
        if test.kind == "LESS" and test.input() in counters and test.output.shape == ():
            end = fixed.get(test.input(1), test.input(1).data)
            if end is not None:
                bounds.append(int(end.item()) - counters[test.input()])
                tests.add(test.output)
        elif test.kind == "LOGICAL_AND" and tests.issuperset(test.inputs):
            tests.add(test.output)
    if not tests.issuperset(condition.outputs) or len(tests) != len(condition.operators):
        cause = f"{op} does not run for a fixed count of steps"
        raise InputError(Problem(cause, "give the loop or its sequence a fixed length"))
    if not 0 < min(bounds) <= limits.LOOP_STEPS:
        cause = f"{op} runs for {min(bounds):,} steps"
        raise InputError(Problem(cause, f"use a sequence of 1 to {limits.LOOP_STEPS:,} steps"))
    return min(bounds)


def _copies(body: Graph, wanted: list[int]) -> dict[int, int]:
    """For each result that only repeats a state of the loop, the index of that state."""
    uses = UseDef(body)
    states = {
        new: index
        for index, (old, new) in enumerate(zip(body.inputs, body.outputs, strict=True))
        if index and uses.consumers(old) and new is not old
    }
    found = {}
    for index in wanted:
        reshape = uses.producer(body.outputs[index], Trait.RESHAPE)
        value = reshape.source if reshape else body.outputs[index]
        if not uses.consumers(body.inputs[index]) and value in states:
            found[index] = states[value]
    return found


def _live_values(body: Graph, results: Iterable[int]) -> list[int]:
    """The carried values on which these results depend, over any count of steps."""
    uses, following = UseDef(body), dict(zip(body.inputs, body.outputs, strict=True))
    pending: list[Tensor | None] = [body.inputs[index] for index in results]
    pending += [tensor for op in body.operators if op.has_side_effect for tensor in op.inputs]
    reached = set()
    while pending:
        if (tensor := pending.pop()) and tensor not in reached:
            reached.add(tensor)
            pending += op.inputs if (op := uses.producer(tensor)) else [following.get(tensor)]
    return [index for index, tensor in enumerate(body.inputs) if tensor in reached]

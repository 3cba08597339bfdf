"""Turns each WHILE into a counted loop that carries only what it needs."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from tflm_gen.errors import InputError, Problem
from tflm_gen.ir import limits
from tflm_gen.ir.graph import Graph, Operator, Tensor, integers
from tflm_gen.ir.operators.control import has_effect, trip_count
from tflm_gen.ir.rewriter import Replacement, Rewriter, copy, like, make, reshape, rule
from tflm_gen.passes.refusals import layer
from tflm_gen.passes.sequences import incremented

_SENTENCE = "Turned the loops of recurrent layers into counted loops."


@rule(_SENTENCE, "WHILE")
def count_steps(_: Rewriter, op: Operator) -> Replacement:
    """Keras keeps two counters, and tests both. One takes their place."""
    body, starts = op.subgraphs["body"], _counter_starts(op)
    steps = _steps(op, starts)
    is_counted = starts == {0: 0} and body.operators[-1].outputs == [body.outputs[0]]
    if is_counted and len(op.subgraphs["cond"].operators) == 1:
        return None
    counter, later = Tensor("step", "int32", ()), Tensor("next_step", "int32", ())
    for index, start in starts.items():
        old = body.inputs[index]
        offset = make("ADD", [counter, integers("start", start)], old)
        body.operators.insert(0, offset if start else copy(counter, old))
        op.outputs[index].data = np.array(start + steps, np.int32)
    body.operators.append(make("ADD", [counter, integers("one", 1)], later))
    body.inputs.append(counter)
    body.outputs.append(later)
    first, last = integers("first_step", 0), Tensor(op.name, "int32", ())
    extended = replace(op, inputs=[*op.inputs, first], outputs=[*op.outputs, last])
    others = [index for index in range(len(op.inputs)) if index not in starts]
    return [_loop(extended, [len(op.inputs), *others], steps)]


@rule(_SENTENCE, "WHILE")
def trim_loop(sweep: Rewriter, op: Operator) -> Replacement:
    """Drop the values that nothing needs, that another value repeats, or that are constant."""
    body = op.subgraphs["body"]
    wanted = [index for index, tensor in enumerate(op.outputs) if index and sweep.readers[tensor]]
    substitutes = _substitutes(op, wanted)
    read = {tensor for each in substitutes.values() for tensor in each.inputs}
    sources = [index for index, tensor in enumerate(op.outputs) if tensor in read]
    live = _live_values(body, [0, *sources, *set(wanted).difference(substitutes)])
    constants = [n for n in live if _is_invariant(body, n) and op.input(n).data is not None]
    if len(live) == len(op.inputs) and not constants:
        return None
    for index in constants:
        body.inputs[index].data = op.input(index).data
    kept = [index for index in live if index not in constants]
    for index in substitutes.keys() & kept:
        op.outputs[index] = like(op.outputs[index])
    return [_loop(op, kept, trip_count(op)), *substitutes.values()]


def _loop(op: Operator, kept: list[int], steps: int) -> Operator:
    """The loop with only these values, of which the first is its counter."""
    old = op.subgraphs["body"]
    body = Graph([old.inputs[n] for n in kept], [old.outputs[n] for n in kept], old.operators)
    seen, going = [like(tensor) for tensor in body.inputs], Tensor("going", "bool", ())
    condition = Graph(seen, [going], [make("LESS", [seen[0], integers("steps", steps)], going)])
    inputs, outputs = [op.inputs[n] for n in kept], [op.outputs[n] for n in kept]
    return Operator("WHILE", inputs, outputs, {}, {"cond": condition, "body": body})


def _writers(graph: Graph) -> dict[Tensor, Operator]:
    return {tensor: op for op in graph.operators for tensor in op.outputs}


def _is_invariant(body: Graph, index: int) -> bool:
    return body.outputs[index] is body.inputs[index]


def _counter_starts(op: Operator) -> dict[int, int]:
    """The values that start at a constant and grow by 1 a step."""
    body = op.subgraphs["body"]
    writers = _writers(body)
    return {
        index: int(op.constant(index).item())
        for index, (old, new) in enumerate(zip(body.inputs, body.outputs, strict=True))
        if incremented(writers.get(new)) is old and op.input(index).data is not None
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
        cause = f"{layer(op)} does not run for a fixed count of steps"
        raise InputError(Problem(cause, "give the loop or its sequence a fixed length"))
    if not 0 < min(bounds) <= limits.LOOP_STEPS:
        cause = f"{layer(op)} runs for {min(bounds):,} steps"
        raise InputError(Problem(cause, f"use a sequence of 1 to {limits.LOOP_STEPS:,} steps"))
    return min(bounds)


def _substitutes(op: Operator, wanted: list[int]) -> dict[int, Operator]:
    """For each result that can be had without carrying it, the operator that gives it."""
    body = op.subgraphs["body"]
    writers, read = _writers(body), {tensor for each in body.operators for tensor in each.inputs}
    states = {
        new: index
        for index, (old, new) in enumerate(zip(body.inputs, body.outputs, strict=True))
        if index and old in read and new is not old
    }
    found = {}
    for index in wanted:
        value = body.outputs[index]
        if value in writers and writers[value].kind in ("RESHAPE", "EXPAND_DIMS"):
            value = writers[value].input()
        if _is_invariant(body, index):
            found[index] = copy(op.input(index), op.outputs[index])
        elif body.inputs[index] not in read and value in states:
            found[index] = reshape(op.outputs[states[value]], op.outputs[index])
    return found


def _live_values(body: Graph, results: Iterable[int]) -> list[int]:
    """The carried values on which these results depend, over any count of steps."""
    needs: dict[Tensor | None, list[Tensor | None]] = {
        tensor: op.inputs for tensor, op in _writers(body).items()
    }
    needs |= {old: [new] for old, new in zip(body.inputs, body.outputs, strict=True)}
    pending: list[Tensor | None] = [body.inputs[index] for index in results]
    pending += [tensor for op in body.operators if has_effect(op) for tensor in op.inputs]
    reached = set()
    while pending:
        if (tensor := pending.pop()) not in reached:
            reached.add(tensor)
            pending += needs.get(tensor, [])
    return [index for index, tensor in enumerate(body.inputs) if tensor in reached]

"""Lowers a counted WHILE, which is how recurrent layers come, to a C loop."""

from dataclasses import dataclass, field

import numpy as np

from tflm_gen.backends.compiled.copying import copy_run
from tflm_gen.backends.compiled.lowering import Unsupported
from tflm_gen.backends.compiled.program import Index, Place, Region
from tflm_gen.backends.compiled.program_builder import ProgramBuilder, Value
from tflm_gen.backends.compiled.real import fixed
from tflm_gen.ir.evaluate import compute
from tflm_gen.ir.graph import Array, Graph, Operator, Tensor
from tflm_gen.ir.operators.control import trip_count
from tflm_gen.ir.usedef import UseDef


@dataclass(frozen=True, eq=False)
class _Counted:
    """The encoding of integers that follow from a loop's counter alone, and so take no memory."""

    index: Index
    values: Array = field(repr=False)
    """A row for each turn."""

    def decode(self, builder: ProgramBuilder, tensor: Tensor, place: Place) -> Place:
        raise Unsupported("it computes with a loop's counter, which may only index a sequence")

    def moved(self, builder: ProgramBuilder, op: Operator) -> None:
        return None


def lower_loop(builder: ProgramBuilder, op: Operator) -> None:
    body = op.subgraphs["body"]
    uses = builder.uses
    states = []
    for index in range(1, len(body.inputs)):
        inner, result, start = body.inputs[index], body.outputs[index], op.input(index)
        if result is inner:
            is_fixed = inner in builder.precision.slacks
            value = builder.value(start) if is_fixed else Value(builder.read(start))
        elif _is_collected(uses, inner, result, trip_count(op)):
            value = Value(builder.allocate(inner.dtype, inner.size, "sequence"))
        else:
            value = Value(builder.allocate(inner.dtype, inner.size, "state"))
            if inner in builder.precision.states:
                value = fixed.new_block(builder, inner.size, role="state").value
            _assign(builder, value, start, "the first state")
            states.append((value, result))
        builder.bind(inner, value)
        builder.bind(op.outputs[index], value)
    builder.bind(op.output, Value(Place(Region(0), "int32")))
    with builder.loop(_counter_name(builder, body), trip_count(op), repeats=True) as counter:
        builder.lower(_without_counting(builder, body, counter))
        kept = {value.place.memory for value, _ in states}
        if any(builder.value(result).place.memory in kept for _, result in states):
            raise Unsupported("a step passes one of its states on as another")
        for value, result in states:
            _assign(builder, value, result, "the next step's state")


def lower_step_input(builder: ProgramBuilder, op: Operator) -> None:
    """A GATHER of one row of a sequence is a pointer that moves along it."""
    sequence = op.input()
    axis = op.options.get("axis", 0) % len(sequence.shape)
    if op.input("indices").size != 1 or np.prod(sequence.shape[:axis]) != 1:
        raise Unsupported("it gathers more than one row at run time")
    place = _row(builder, sequence, op.input("indices"), [op.output.size], op.output.size)
    builder.bind(op.output, Value(place, builder.value(sequence).encoding))


def lower_step_output(builder: ProgramBuilder, op: Operator) -> None:
    """A DYNAMIC_UPDATE_SLICE that collects a row on each turn writes it in place."""
    collected, row = op.source, op.input("update")
    body = next(part for part in builder.graph.graphs() if op in part.operators)
    if (
        collected not in body.inputs[1:]
        or builder.uses.consumers(collected) != [op]
        or row.shape[1:] != collected.shape[1:]
    ):
        raise Unsupported("it does not collect the results of a loop's steps")
    strides = [collected.size // collected.shape[0], *[0] * (len(row.shape) - 1)]
    target = _row(builder, collected, op.input("start"), strides, row.size)
    _assign(builder, Value(target), row, "this step's result", op)
    builder.bind(op.output, builder.value(collected))


def _is_collected(uses: UseDef, inner: Tensor, result: Tensor, turns: int) -> bool:
    """Whether each turn fills one row of it, so that its first value is never seen."""
    update = uses.producer(result)
    return (
        update is not None
        and update.kind == "DYNAMIC_UPDATE_SLICE"
        and update.input() is inner
        and not uses.consumers(result)
        and update.input("update").size * turns == inner.size
    )


def _row(
    builder: ProgramBuilder, whole: Tensor, indices: Tensor, strides: list[int], size: int
) -> Place:
    counted = builder.value(indices).encoding
    if not isinstance(counted, _Counted):
        raise Unsupported("its indices depend on the model's input")
    offsets = counted.values.reshape(-1, len(strides)) @ strides
    stride = int(offsets[1] - offsets[0]) if len(offsets) > 1 else 0
    if (np.diff(offsets) != stride).any() or offsets.min() < 0 or offsets.max() + size > whole.size:
        raise Unsupported("it does not move along its sequence in equal steps")
    return (builder.value(whole).place + int(offsets[0])).moving(counted.index, stride)


def _assign(
    builder: ProgramBuilder, target: Value, tensor: Tensor, what: str, *operators: Operator
) -> None:
    if isinstance(target.encoding, fixed.Fixed):
        fixed.fitted(
            builder,
            tensor,
            fixed.Fit(purpose=f", as {what}"),
            fixed.Block(target.place, target.encoding),
        )
    elif block := fixed.stored_block(builder, tensor):
        call = block.encoding.to_float(block.mantissas, target.place, tensor.size)
        builder.step("to_float", operators, call, about=f"{fixed.TO_FLOAT}, as {what}")
    else:
        call = copy_run(builder.read(tensor), target.place, tensor.size)
        builder.step("keep", operators, call, about=f"Keeps {what}")


def _without_counting(builder: ProgramBuilder, body: Graph, counter: Index) -> list[Operator]:
    """Works out all that follows from the counter alone, and gives the other operators."""
    known = {body.inputs[0]: np.arange(counter.count, dtype=np.int32)}
    rest = []
    for op in body.operators:
        inputs = [tensor for tensor in op.inputs if tensor]
        if op.output.dtype in ("int32", "int64") and all(
            t in known or t.data is not None for t in inputs
        ):
            turns = [
                compute(op, [known[t][turn] if t.data is None else t.data for t in inputs])
                for turn in range(counter.count)
            ]
            known.update(zip(op.outputs, map(np.array, zip(*turns, strict=True)), strict=True))
        else:
            rest.append(op)
    for tensor, values in known.items():
        builder.bind(tensor, Value(Place(Region(0), tensor.dtype), _Counted(counter, values)))
    return rest


def _counter_name(builder: ProgramBuilder, body: Graph) -> str:
    depth = sum(body in part.graphs() for part in builder.graph.graphs()) - 1
    return "step" if depth == 1 else f"step_{depth}"

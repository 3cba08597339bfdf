"""Finds the points in a program at which incremental results can replace the layers before."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from tflm_gen.backends.compiled.incremental.timeline import Timelines
from tflm_gen.backends.compiled.program import (
    Argument,
    Loop,
    Place,
    Program,
    Region,
    Step,
    steps_in,
)
from tflm_gen.backends.compiled.program_builder import ProgramBuilder, Value
from tflm_gen.backends.compiled.real.fixed import Fixed
from tflm_gen.ir.definition import Trait
from tflm_gen.ir.graph import Tensor


@dataclass(frozen=True)
class Handover:
    """A cut through a program: the steps in `rest` need no earlier result but `tensor`."""

    tensor: Tensor
    rest: list[Step | Loop]

    def reduction_from(self, usual: Place, kept: Place) -> Step | None:
        """A copy of the next step that reads the tensor at `kept`, which saves moving it.

        None unless that step is a reduction and the tensor's only reader. A reduction has little
        code to duplicate, and never overwrites its input.
        """
        step, others = next(iter(self.rest), None), self.rest[1:]
        if not (isinstance(step, Step) and step.operators and isinstance(kept.memory, Region)):
            return None
        is_alone = all(each.layer != step.layer for each in steps_in(others))
        is_reduction = all(op.has(Trait.REDUCTION) for op in step.operators)
        is_one_reader = is_alone and usual.memory not in _regions(others)
        if not (is_reduction and is_one_reader and kept.memory.persists):
            return None

        def moved(argument: Argument) -> Argument:
            if not (isinstance(argument, Place) and argument.memory is usual.memory):
                return argument
            offset = kept.offset + argument.offset - usual.offset
            return Place(kept.memory, argument.dtype, offset, (*kept.strides, *argument.strides))

        calls = (replace(call, arguments=tuple(map(moved, call.arguments))) for call in step.calls)
        return replace(step, calls=tuple(calls), overlaps=())


def handovers(
    program: Program, builder: ProgramBuilder, timelines: Timelines
) -> Iterator[Handover]:
    """Every cut between two layers that follows a convolution, at a tensor with a timeline."""
    entry = program.fixed_input
    given = [program.input, builder.has_nan, entry.exponent if entry else None]
    steps = list(takewhile(lambda item: isinstance(item, Step), program.body))
    for count, step in enumerate(steps_in(steps), 1):
        done, rest = program.body[:count], program.body[count:]
        tensor = step.operators[-1].output if step.operators else None
        if tensor not in timelines or any(later.layer == step.layer for later in steps_in(rest)):
            continue
        assert tensor
        passed = _regions(done) & (_regions(rest) | {program.output.memory})
        allowed = {place.memory for place in (*given, *places_of(builder.value(tensor))) if place}
        operators = (op for each in steps_in(done) for op in each.operators)
        if passed <= allowed and any(op.has(Trait.CONVOLUTION) for op in operators):
            yield Handover(tensor, rest)


def places_of(value: Value) -> list[Place]:
    """The place of a value's elements and, in fixed point, that of its exponent."""
    return [value.place, *([value.encoding.exponent] if isinstance(value.encoding, Fixed) else [])]


def _regions(body: Sequence[Step | Loop]) -> set[Region]:
    return {used for step in steps_in(body) for used in step.memories() if isinstance(used, Region)}

"""Liveness analysis of a program's regions, which the memory planner then places."""

from collections.abc import Iterator, Sequence

from tflm_gen.backends import memory
from tflm_gen.backends.compiled.program import Loop, Program, Region, Step, steps_in
from tflm_gen.backends.compiled.vector.layout import LOOK_AHEAD, VECTOR


def plan_arena(program: Program) -> tuple[dict[Region, int], int]:
    """Each region's offset, and the size of the arena, in bytes."""
    buffers: dict[Region, memory.Buffer] = {}
    steps = program.steps
    alignment, spare = (VECTOR, LOOK_AHEAD) if program.routines else (4, 0)
    for region, (first, last) in lifetimes_of(program).items():
        overlaps = _overlaps(steps[first], region, buffers) if first >= 0 else ()
        buffers[region] = memory.Buffer(region.size, first, last, alignment, tuple(overlaps))
    plan = memory.plan_memory(list(buffers.values()))
    offsets = {region: plan.offsets[buffer] for region, buffer in buffers.items()}
    return offsets, memory.align(plan.size, alignment) + spare


def lifetimes_of(program: Program) -> dict[Region, tuple[int, int]]:
    """The first and last step that needs each region, in order of first use."""
    numbers = {step: number for number, step in enumerate(program.steps)}
    uses = [
        (program.input.memory, -1),
        *((used, number) for step, number in numbers.items() for used in step.memories()),
        (program.output.memory, len(numbers)),
    ]
    lifetimes: dict[Region, tuple[int, int]] = {}
    for region, number in uses:
        if isinstance(region, Region):
            lifetimes[region] = (lifetimes.get(region, (number,))[0], number)
    for loop in _loops(program.sequence):
        if inside := [numbers[step] for step in steps_in(loop.body)]:
            start, end = inside[0], inside[-1]
            for region, (first, last) in lifetimes.items():
                # A region that is live across one end of a loop must outlast the other end by a
                # step, or a step of the loop could overwrite it in place.
                if first < start <= last <= end:
                    lifetimes[region] = (first, end + 1)
                elif start <= first <= end < last:
                    lifetimes[region] = (start - 1, last)
    return lifetimes | {region: (-1, len(numbers)) for region in lifetimes if region.persists}


def _loops(body: Sequence[Step | Loop]) -> Iterator[Loop]:
    for item in body:
        if isinstance(item, Loop):
            yield from _loops(item.body)
            yield item


def _overlaps(
    step: Step, region: Region, earlier: dict[Region, memory.Buffer]
) -> Iterator[memory.Overlap]:
    """The earlier buffers that `step` may overwrite while it writes `region`."""
    for overlap in step.overlaps:
        source, target = overlap.input, overlap.output
        if target.memory is region and source.memory in earlier:
            assert isinstance(source.memory, Region)
            if not (source.strides or target.strides):
                lead = overlap.lead + target.byte_offset - source.byte_offset
                if lead >= 0 or not overlap.exact:
                    yield memory.Overlap(earlier[source.memory], max(lead, 0), overlap.exact)

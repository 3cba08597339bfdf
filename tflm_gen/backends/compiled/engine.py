"""Compiles a repaired graph into a program and its arena."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from tflm_gen.backends.compiled import attention, decompositions, movement, positions, variables
from tflm_gen.backends.compiled.arena import plan_arena
from tflm_gen.backends.compiled.int8 import lowerings as int8
from tflm_gen.backends.compiled.precision.choice import choose_forms, choose_order
from tflm_gen.backends.compiled.precision.formats import fastest_forms, float_precision
from tflm_gen.backends.compiled.precision.precision import Precision
from tflm_gen.backends.compiled.program import Program, Region, number_layers
from tflm_gen.backends.compiled.program_builder import ProgramBuilder
from tflm_gen.backends.compiled.real import fusion
from tflm_gen.backends.compiled.real import lowerings as real
from tflm_gen.backends.compiled.real.layer_norm import fuse_layer_norm
from tflm_gen.backends.compiled.real.screening import screened_program
from tflm_gen.backends.deployment import Deployment
from tflm_gen.backends.input_range import InputRange
from tflm_gen.backends.target import Target
from tflm_gen.errors import Problem, refuse
from tflm_gen.ir.costs import macs, total_macs
from tflm_gen.ir.graph import Graph
from tflm_gen.ir.rewriter import rewrite

LOWERINGS = tuple(
    row
    for family in (real, int8, movement, attention, positions, decompositions, variables)
    for row in family.LOWERINGS
)
"""Every operator of the engine. The first row that takes an operator lowers it."""

_FLASH_ABOVE_FILE = 11 * 1024
"""Bytes by which the program may exceed the .tflite file: 12 KB, less a margin for the error in the
estimate of its code."""
_STATE_THE_RANGE = "Giving `input_range` or, with a sensor, `sensor.range` may avoid that."
_KILOBYTE_WORTH = (0.002, 0.01, 0.05, 0.25)
"""Prices for a kilobyte of unrolled code, as the fraction of the model's time that it must save at
two instructions a MAC. They are tried in order until the program fits the flash allowed."""


@dataclass(frozen=True, kw_only=True)
class CompiledDeployment(Deployment):
    program: Program
    offsets: Mapping[Region, int]
    """In bytes from the start of the arena."""
    builder: ProgramBuilder
    """The builder of `program`, which knows where each tensor is stored."""

    @property
    def input_exponents(self) -> tuple[int, ...]:
        return self.program.fixed_input.channel_exponents if self.program.fixed_input else ()


def prepare(graph: Graph, target: Target, reorders: bool = False) -> Graph:
    """A copy of the graph, decomposed and fused into the operators that have lowerings."""
    graph = graph.copy()
    rewrite(graph, decompositions.RULES)
    rewrite(graph, [] if target.has_fpu else [fuse_layer_norm], once=True)
    rewrite(graph, [fusion.fold_padding])
    rewrite(graph, fusion.rules(target.has_fpu, reorders), once=True)
    return graph


def refusals(graph: Graph, target: Target) -> list[Problem]:
    return _refusals(prepare(graph, target), target)


def _refusals(prepared: Graph, target: Target) -> list[Problem]:
    """Lowers the graph in floats to collect its problems, which no number format changes."""
    builder = ProgramBuilder(prepared, float_precision(prepared), target, LOWERINGS)
    builder.program()
    return builder.problems


def deploy(graph: Graph, target: Target, given: InputRange | None = None) -> CompiledDeployment:
    prepared = prepare(graph, target)
    if not target.has_fpu and fastest_forms(prepared):
        refuse(_refusals(prepared, target))
        precision, formats = choose_forms(prepared, given)
    else:
        reorders, formats = choose_order(prepared, given)
        prepared = prepare(graph, target, reorders) if reorders else prepared
        precision = replace(float_precision(prepared), reorders_sums=reorders)
    allowance = _file_bytes(graph) + _FLASH_ABOVE_FILE
    for share in _KILOBYTE_WORTH:
        builder = ProgramBuilder(
            prepared, precision, target, LOWERINGS, share * 2 * total_macs(graph) / 1000
        )
        program = screened_program(builder)
        refuse(builder.problems)
        if program.flash_bytes <= allowance:
            break
    number_layers(program)
    offsets, arena_bytes = plan_arena(program)
    return CompiledDeployment(
        graph=graph,
        arena_bytes=arena_bytes,
        flash_bytes=program.flash_bytes,
        notes=(*dict.fromkeys(builder.notes), *_wide_sums_note(precision, given)),
        formats=formats,
        program=program,
        offsets=offsets,
        builder=builder,
    )


def _wide_sums_note(precision: Precision, given: InputRange | None) -> list[str]:
    wide = [op for op in precision.forms if macs(op) and precision.is_soft(op)]
    note = f"For accuracy, {len(wide)} of its layers keep floats or 64-bit sums, and take several "
    note += "times as long. "
    note += "A smaller range may avoid that." if given else _STATE_THE_RANGE
    return [note] * bool(wide)


def _file_bytes(graph: Graph) -> int:
    """Estimates the .tflite file's size from the architecture, so that names play no part."""
    tensors = graph.all_tensors()
    constants = sum(
        replace(tensor, dtype=tensor.stored_as or tensor.dtype).nbytes
        for tensor in tensors
        if tensor.data is not None
    )
    scales = sum(len(tensor.quantization.scales) for tensor in tensors if tensor.quantization)
    return constants + 12 * scales + 150 * len(tensors) + 2000

"""Compiles a repaired graph into a program and its arena."""

from collections.abc import Mapping
from dataclasses import dataclass

from tflm_gen.backends.compiled import decompositions, movement, positions, variables
from tflm_gen.backends.compiled.arena import plan_arena
from tflm_gen.backends.compiled.int8 import lowerings as int8
from tflm_gen.backends.compiled.precision.formats import analyze
from tflm_gen.backends.compiled.precision.precision import Precision
from tflm_gen.backends.compiled.program import Program, Region, number_layers
from tflm_gen.backends.compiled.program_builder import ProgramBuilder
from tflm_gen.backends.compiled.real import fusion
from tflm_gen.backends.compiled.real import lowerings as real
from tflm_gen.backends.compiled.real.screening import screened
from tflm_gen.backends.deployment import Deployment
from tflm_gen.backends.target import Target
from tflm_gen.errors import Problem, refuse
from tflm_gen.ir.costs import total_macs
from tflm_gen.ir.graph import Graph
from tflm_gen.ir.rewriter import rewrite

LOWERINGS = tuple(
    row
    for family in (real, int8, movement, positions, decompositions, variables)
    for row in family.LOWERINGS
)
"""Every operator of the engine. The first row that takes an operator lowers it."""

_FLASH_ABOVE_FILE = 11 * 1024
"""The limit is 12 KB, and the size of the code is an estimate."""
_KILOBYTE_WORTH = (0.002, 0.01, 0.05, 0.25)
"""The share of the model's time, at two instructions a product, that a kilobyte of unrolled code
must save. The first is taken that keeps within the flash allowed."""


@dataclass(frozen=True, kw_only=True)
class CompiledDeployment(Deployment):
    program: Program
    offsets: Mapping[Region, int]
    """In bytes from the start of the arena."""


def prepare(graph: Graph, target: Target) -> tuple[Graph, Precision]:
    """An equivalent graph that the lowerings can take, and the number formats chosen for it."""
    graph = graph.copy()
    rewrite(graph, decompositions.RULES)
    rewrite(graph, fusion.RULES, once=True)
    return graph, analyze(graph, target)


def refusals(graph: Graph, target: Target) -> list[Problem]:
    builder = ProgramBuilder(*prepare(graph, target), target, LOWERINGS)
    builder.program()
    return builder.problems


def deploy(graph: Graph, target: Target) -> CompiledDeployment:
    prepared, precision = prepare(graph, target)
    allowance = _file_bytes(graph) + _FLASH_ABOVE_FILE
    for share in _KILOBYTE_WORTH:
        builder = ProgramBuilder(
            prepared, precision, target, LOWERINGS, share * 2 * total_macs(graph) / 1000
        )
        program = builder.program()
        refuse(builder.problems)
        program = screened(program, prepared, precision)
        if program.flash_bytes <= allowance:
            break
    number_layers(program)
    offsets, arena_bytes = plan_arena(program)
    return CompiledDeployment(
        graph=graph,
        arena_bytes=arena_bytes,
        flash_bytes=program.flash_bytes,
        notes=tuple(dict.fromkeys(builder.notes)),
        program=program,
        offsets=offsets,
    )


def _file_bytes(graph: Graph) -> int:
    """About what a converter writes for this architecture. The file itself varies with names."""
    tensors = [tensor for inner in graph.graphs() for tensor in inner.tensors()]
    constants = sum(tensor.nbytes for tensor in tensors if tensor.data is not None)
    scales = sum(len(tensor.quantization.scales) for tensor in tensors if tensor.quantization)
    return constants + 12 * scales + 150 * len(tensors) + 2000

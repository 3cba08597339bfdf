"""Where tensors and scratch lie in the arena: as TFLite Micro would place them, or better."""

import itertools
from dataclasses import dataclass

import numpy as np

from tflm_gen.backends.memory import Buffer, MemoryPlan, Overlap, align, first_fit, plan_memory
from tflm_gen.backends.target import Target
from tflm_gen.backends.tflm.esp_nn import SIMD_KERNELS
from tflm_gen.backends.tflm.kernels import KERNELS
from tflm_gen.ir.definition import Trait
from tflm_gen.ir.graph import Graph, Operator, Tensor
from tflm_gen.ir.usedef import UseDef

ALIGNMENT = 16
"""Bytes: of the arena, and of all that kernels keep in it."""

_PLANNED_AT_RUN_TIME = -1


@dataclass(frozen=True)
class ArenaLayout:
    tensors: dict[Tensor, Buffer]
    """The buffer of each tensor that the planner places, in the order of the model file."""
    scratch: list[Buffer]
    size: int
    offsets: dict[Tensor, int]
    """Empty when all is left to TFLite Micro."""


def run_time_layout(graph: Graph, target: Target) -> ArenaLayout:
    """The layout that TFLite Micro's greedy planner finds on the chip."""
    tensors, scratch = _buffers(graph, target, share=False)
    return ArenaLayout(tensors, scratch, _complete([*tensors.values(), *scratch], {}).size, {})


def offline_layout(graph: Graph, target: Target) -> ArenaLayout:
    """The layout from our planner, in which reshapes and elementwise layers work in place."""
    tensors, scratch = _buffers(graph, target, share=True)
    plan = plan_memory([*dict.fromkeys(tensors.values()), *scratch])
    # A model cannot carry offsets for scratch: it finds the gaps that our plan left for it.
    size = _complete(scratch, {buffer: plan.offsets[buffer] for buffer in tensors.values()}).size
    return ArenaLayout(tensors, scratch, size, {t: plan.offsets[b] for t, b in tensors.items()})


def plan_metadata(graph: Graph, layout: ArenaLayout) -> dict[str, bytes]:
    """The entry of a model file that makes TFLite Micro follow the layout."""
    if not layout.offsets:
        return {}
    graphs = list(graph.graphs())
    offsets = [layout.offsets.get(t, _PLANNED_AT_RUN_TIME) for t in graph.all_tensors()]
    version = 1
    words = np.array([version, len(graphs), len(offsets), *offsets], "<i4")
    return {"OfflineMemoryAllocation": words.tobytes()}


def _complete(loose: list[Buffer], fixed: dict[Buffer, int]) -> MemoryPlan:
    """Places the `loose` buffers as TFLite Micro does: largest first, and on a tie the later."""
    return first_fit(sorted(loose, key=lambda buffer: buffer.size)[::-1], fixed)


def _buffers(
    graph: Graph, target: Target, share: bool
) -> tuple[dict[Tensor, Buffer], list[Buffer]]:
    first, last, steps = _lifetimes(graph)
    uses = UseDef(*graph.graphs())
    # A reshape onto its own input does nothing, so both tensors can have the same bytes for good.
    owners: dict[Tensor, Tensor] = {}
    for tensor in filter(lambda tensor: _is_planned(tensor, uses.producer(tensor)), first):
        view = share and uses.producer(tensor, "RESHAPE")
        owners[tensor] = owner = owners.get(view.source, tensor) if view else tensor
        last[owner] = max(last[owner], last[tensor])
    results = {owners.get(tensor) for part in graph.graphs() for tensor in part.outputs}
    buffers: dict[Tensor, Buffer] = {}
    for tensor in dict.fromkeys(owners.values()):
        sources = _overwritable(op, target) if share and (op := uses.producer(tensor)) else []
        spent = [owners[s] for s in sources if s in owners and owners[s] not in results]
        overlaps = tuple(Overlap(buffers[source], exact=True) for source in spent)
        size = align(tensor.nbytes, ALIGNMENT)
        buffers[tensor] = Buffer(size, first[tensor], last[tensor], ALIGNMENT, overlaps)
    scratch = [
        Buffer(align(size, ALIGNMENT), steps[op], steps[op], ALIGNMENT)
        for op in graph.all_operators()
        for size in KERNELS[op.kind].needs(op, target).scratch
    ]
    return {t: buffers[owners[t]] for t in graph.all_tensors() if t in owners}, scratch


def _is_planned(tensor: Tensor, writer: Operator | None) -> bool:
    """Whether the planner places it. Variables and handles are persistent instead."""
    is_handle = writer is not None and writer.kind == "VAR_HANDLE"
    return tensor.data is None and tensor.size > 0 and not (tensor.is_variable or is_handle)


def _overwritable(op: Operator, target: Target) -> list[Tensor]:
    """The inputs whose bytes the operator's output may take."""
    # Nothing says that ESP-NN's assembly may work in place.
    is_simd = (
        bool(target.simd)
        and op.kind in SIMD_KERNELS
        and op.has(Trait.ELEMENTWISE)
        and op.output.dtype == "int8"
    )
    if is_simd or not KERNELS[op.kind].in_place:
        return []
    result = op.output
    return [t for t in op.inputs if t and (t.size, t.dtype) == (result.size, result.dtype)]


def _lifetimes(graph: Graph) -> tuple[dict[Tensor, int], dict[Tensor, int], dict[Operator, int]]:
    """The first and last step of each tensor, and the step of each operator.

    A subgraph's steps lie inside its operator's.
    """
    first: dict[Tensor, int] = {}
    last: dict[Tensor, int] = {}
    steps: dict[Operator, int] = {}
    clock = itertools.count()

    def use(tensors: list[Tensor], step: int) -> None:
        for tensor in tensors:
            first.setdefault(tensor, step)
            last[tensor] = step

    def walk(part: Graph) -> int:
        use(part.inputs, step := next(clock))
        for op in part.operators:
            steps[op] = step = next(clock)
            use(op.outputs, step)
            for subgraph in op.subgraphs.values():
                step = walk(subgraph)
            use(op.tensors(), step)
        use(part.outputs, step)
        return step

    walk(graph)
    return first, last, steps

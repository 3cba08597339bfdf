"""The smallest arena in which AllocateTensors() succeeds on a 32-bit chip.

It retraces the allocator. Persistent data grows down from the arena's end, while its start holds
in turn the kernels' temporaries, the planner's tables and, at last, the tensors.
"""

from collections.abc import Iterable

from tflm_gen.backends.memory import align
from tflm_gen.backends.target import Target
from tflm_gen.backends.tflm.kernels import KERNELS
from tflm_gen.backends.tflm.layout import ALIGNMENT, ArenaLayout
from tflm_gen.backends.tflm.needs import EVAL_TENSOR, WORD
from tflm_gen.ir.graph import Graph, Operator, Tensor
from tflm_gen.ir.operators.control import variable_name

# Sizes of TFLite Micro's own structures, in bytes.
_ALLOCATORS = 116
_OPTIONS_ALLOCATOR = 8
_SUBGRAPH = 8
_NODE = 32
_TENSOR = 40
_QUANTIZATION = 12
_SCRATCH_REQUEST = 12
_LIFETIME = 24
_PLANNER_ENTRY = 40
_VARIABLE_TABLE = 12
_VARIABLE = 20

_SPARE_REQUESTS = 12


class _Arena:
    def __init__(self) -> None:
        self.kept = 0
        self.needed = 0

    def keep(self, size: int, alignment: int = ALIGNMENT) -> None:
        """Records a persistent allocation at the arena's end."""
        self.kept = align(self.kept + size, alignment)

    def hold(self, size: int) -> None:
        """Records that the arena's start holds this many bytes, beside all that is kept so far."""
        self.needed = max(self.needed, align(size + self.kept, ALIGNMENT))


def arena_bytes(
    graph: Graph, target: Target, layout: ArenaLayout, unused_constants: int = 0
) -> int:
    graphs = list(graph.graphs())
    operators = list(graph.all_operators())
    tensors = graph.all_tensors()
    stored = len(tensors) + unused_constants
    arena = _Arena()

    arena.keep(_ALLOCATORS, WORD)
    if variables := count_variables(graph):
        arena.keep(_VARIABLE_TABLE)
        arena.keep(_VARIABLE * variables)
    tables = _SUBGRAPH * len(graphs) + EVAL_TENSOR * stored + _NODE * len(operators)
    arena.keep(_OPTIONS_ALLOCATOR + tables, WORD)
    _create_kernels(arena, operators)
    _prepare_kernels(arena, operators, target)

    scratch = len(layout.scratch)
    arena.keep(WORD * scratch, WORD)
    for tensor in tensors:
        if tensor.is_variable:
            arena.keep(tensor.nbytes)
    lifetimes = _requests(scratch) + WORD * len(graphs) + _LIFETIME * (stored + scratch)
    entries = _PLANNER_ENTRY * (len(layout.tensors) + scratch)
    arena.hold(align(lifetimes, ALIGNMENT) + align(entries, ALIGNMENT))

    for edge in (graph.inputs, graph.outputs):
        arena.keep(WORD * len(edge))
        arena.keep(_descriptions(edge), WORD)
    arena.hold(layout.size)
    return arena.needed


def count_variables(graph: Graph) -> int:
    """How many resource variables the graph has."""
    return len({variable_name(op) for op in graph.all_operators() if op.kind == "VAR_HANDLE"})


def _create_kernels(arena: _Arena, operators: list[Operator]) -> None:
    kernels = [KERNELS[op.kind] for op in operators]
    for kernel in kernels:
        # Options that are smaller than a word hold only flags.
        arena.keep(kernel.options_bytes, WORD if kernel.options_bytes >= WORD else 1)
    for kernel in kernels:
        if kernel.state_bytes:
            arena.keep(kernel.state_bytes)


def _prepare_kernels(arena: _Arena, operators: list[Operator], target: Target) -> None:
    handles = {op.output: variable_name(op) for op in operators if op.kind == "VAR_HANDLE"}
    assigned = set()
    scratch = 0
    for op in operators:
        needs = KERNELS[op.kind].needs(op, target)
        for size in needs.persistent:
            arena.keep(size)
        if op.kind == "ASSIGN_VARIABLE" and op.input() in handles:
            if handles[op.input()] not in assigned:
                arena.keep(op.input("value").nbytes)
            assigned.add(handles[op.input()])
        arena.hold(_requests(scratch) + _descriptions([*op.tensors(), *needs.reopened]))
        scratch += len(needs.scratch)


def _requests(scratch: int) -> int:
    return _SCRATCH_REQUEST * (scratch + _SPARE_REQUESTS)


def _descriptions(tensors: Iterable[Tensor]) -> int:
    """The bytes of full TfLiteTensor structures, each with a copy of its zero points."""
    return sum(
        _TENSOR + (_QUANTIZATION + WORD * (1 + len(t.quantization.scales)) if t.quantization else 0)
        for t in tensors
    )

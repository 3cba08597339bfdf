"""Prepares a repaired graph for esp-tflite-micro."""

from dataclasses import dataclass

from tflm_gen.backends.deployment import Deployment
from tflm_gen.backends.input_range import InputRange
from tflm_gen.backends.target import Target
from tflm_gen.backends.tflm.arena import arena_bytes
from tflm_gen.backends.tflm.esp_nn import misreads_softmax, stack_bytes
from tflm_gen.backends.tflm.layout import offline_layout, plan_metadata, run_time_layout
from tflm_gen.backends.tflm.resolver import kernel_problems
from tflm_gen.backends.tflm.rewrites import rewritten
from tflm_gen.errors import Problem, refuse
from tflm_gen.frontend.writer import write_model
from tflm_gen.ir.graph import Graph, Model

# A rough fit to the code sizes of twelve models on RV32IMAC.
_INTERPRETER_CODE_BYTES = 42_000
_KERNEL_CODE_BYTES = 8_000


@dataclass(frozen=True, kw_only=True)
class TflmDeployment(Deployment):
    content: bytes
    """The .tflite file that the firmware embeds."""
    target: Target
    """The arena and the rewrites are for this chip alone."""
    has_plain_softmax: bool
    """Whether int8 softmax must run on TFLite Micro's own kernel in place of ESP-NN's."""

    @property
    def extra_stack_bytes(self) -> int:
        """The most stack that a layer takes for variable-length arrays."""
        return max((stack_bytes(op, self.target) for op in self.graph.all_operators()), default=0)


def refusals(graph: Graph, target: Target) -> list[Problem]:
    return kernel_problems(rewritten(graph, target)[0])


def deploy(graph: Graph, target: Target, given: InputRange | None = None) -> TflmDeployment:
    graph, notes = rewritten(graph, target)
    refuse(kernel_problems(graph))
    has_plain_softmax = any(misreads_softmax(op, target) for op in graph.all_operators())
    if has_plain_softmax:
        notes.append("Kept softmax off ESP-NN, which on the S3 misreads rows that are not aligned.")
    layouts = (run_time_layout(graph, target), offline_layout(graph, target))
    sizes = [arena_bytes(graph, target, layout) for layout in layouts]
    layout = layouts[sizes.index(min(sizes))]
    if saved := sizes[0] - min(sizes):
        notes.append(f"Embedded a memory plan, which saves {saved:,} bytes of RAM.")
    content = write_model(graph, plan_metadata(graph, layout), keep_names=False)
    kinds = {op.kind for op in graph.all_operators()}
    return TflmDeployment(
        graph=graph,
        arena_bytes=min(sizes),
        flash_bytes=len(content) + _INTERPRETER_CODE_BYTES + _KERNEL_CODE_BYTES * len(kinds),
        notes=tuple(notes),
        content=content,
        target=target,
        has_plain_softmax=has_plain_softmax,
    )


def stock_arena_bytes(model: Model, target: Target) -> int | None:
    """The arena of the user's unchanged file, or None if the kernels refuse it."""
    graph = model.graph
    if kernel_problems(graph):
        return None
    return arena_bytes(graph, target, run_time_layout(graph, target), model.unused_tensors)

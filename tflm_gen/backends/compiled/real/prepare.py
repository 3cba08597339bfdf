"""Readies a graph's float operators for lowering."""

from tflm_gen.backends.compiled.real.balance import balance
from tflm_gen.backends.compiled.real.expansions import expand
from tflm_gen.backends.compiled.real.forms import choose_forms
from tflm_gen.backends.compiled.real.ordering import (
    fold_scaling_after_relu,
    mark_rectified_inputs,
    pool_first,
    split_first,
)
from tflm_gen.ir.graph import Graph
from tflm_gen.pipeline.chips import Chip


def prepare(graph: Graph, chip: Chip) -> Graph:
    """A copy that means the same, with the choices for this chip noted in operators' options."""
    graph = graph.copy()
    for part in list(graph.graphs()):
        expand(part)
    for part in graph.graphs():
        fold_scaling_after_relu(part)
        pool_first(part)
        split_first(part)
        mark_rectified_inputs(part)
        if not chip.has_fpu:
            choose_forms(part, is_loop_body=part is not graph)
    for part in graph.graphs() if not chip.has_fpu else ():
        balance(part, is_loop_body=part is not graph)
    return graph

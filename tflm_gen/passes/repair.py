"""Turns a user's model into the graph that both engines take."""

from dataclasses import dataclass, replace

from tflm_gen.errors import InputError, refuse
from tflm_gen.ir.graph import Graph, Model
from tflm_gen.ir.rewriter import rewrite
from tflm_gen.ir.verifier import verify, verify_wiring
from tflm_gen.passes import batch_norm, dilation, reshapes, scales, substitutes, transposes, weights
from tflm_gen.passes.refusals import refusals
from tflm_gen.passes.sequences import update_in_place
from tflm_gen.passes.shapes import settle_shapes
from tflm_gen.passes.states import detach_states

_STORAGE = (weights.unpack_constant, weights.widen_hybrid, substitutes.drop_empty_parts)

PASSES = {
    "restore layers": (reshapes.as_reshape, reshapes.merge_reshapes, dilation.restore_dilation),
    "canonicalize and fuse": (
        reshapes.merge_reshapes,
        transposes.cancel,
        transposes.sink_past_elementwise,
        transposes.sink_past_padding,
        transposes.sink_past_global_pool,
        reshapes.flatten_in_dense,
        reshapes.sink_past_elementwise,
        reshapes.sink_past_padding,
        reshapes.sink_past_concatenation,
        reshapes.sink_past_reduction,
        batch_norm.fold_backward,
        batch_norm.fuse_activation,
        batch_norm.fold_forward,
    ),
    "legalize operators": (
        substitutes.narrow_indices,
        substitutes.spell_out_slice,
        substitutes.tile_as_broadcast,
        substitutes.select_with_broadcast,
        substitutes.power_as_products,
        substitutes.clamp_as_bounds,
        substitutes.any_as_not_all,
        reshapes.merge_reshapes,
        reshapes.spell_out_shape,
    ),
    "legalize scales": scales.RULES,
}
"""The rules of each pass that runs once the shapes are settled, in order."""


@dataclass(frozen=True)
class Repaired:
    source: Model
    graph: Graph
    """Every shape is fixed and right. The input and output keep their type and quantization."""
    repairs: tuple[str, ...]
    """A sentence for each kind of change that was made."""


def settle_meaning(graph: Graph) -> list[str]:
    """Undoes the forms in which a file stores states and weights. This defines what it means."""
    return detach_states(graph) + rewrite(graph, _STORAGE, is_verified=False)


def repair(model: Model) -> Repaired:
    """Raises InputError for a model that no engine can run. Leaves `model.graph` as it is."""
    graph, sentences = model.graph.copy(), []
    try:
        refuse(refusals(graph))
        sentences += settle_meaning(graph)
        verify_wiring(graph)
        sentences += rewrite(graph, [update_in_place], is_verified=False)
        verify_wiring(graph)
        sentences += settle_shapes(graph)
        verify(graph)
        for rules in PASSES.values():
            sentences += rewrite(graph, rules)
    except InputError as error:
        problems = (replace(problem, file=str(model.path)) for problem in error.problems)
        raise InputError(*problems) from error
    return Repaired(model, graph, tuple(dict.fromkeys(sentences)))

"""Turns a user's model into the graph that both engines take."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from tflm_gen.errors import InputError, refuse
from tflm_gen.ir.graph import Graph, Model
from tflm_gen.ir.rewriter import rewrite
from tflm_gen.ir.verifier import verify, verify_wiring
from tflm_gen.passes import batch_norm, dilation, reshapes, substitutes
from tflm_gen.passes.refusals import refusals
from tflm_gen.passes.scales import legalize_scales
from tflm_gen.passes.sequences import fix_sequence_writes
from tflm_gen.passes.shapes import settle_shapes
from tflm_gen.passes.states import detach_states
from tflm_gen.passes.weights import widen_weights


@dataclass(frozen=True)
class Repaired:
    graph: Graph
    """Every shape is fixed and right. The input and output keep their type and quantization."""
    repairs: tuple[str, ...]
    """A sentence for each kind of change that was made."""


def settle_meaning(graph: Graph) -> list[str]:
    """The other repairs are checked against the graph as these leave it."""
    return detach_states(graph) + widen_weights(graph) + substitutes.drop_empty_parts(graph)


def restore_layers(graph: Graph) -> list[str]:
    return rewrite(graph, reshapes.as_reshape, reshapes.merge_reshapes, dilation.restore_dilation)


def simplify(graph: Graph) -> list[str]:
    return rewrite(
        graph,
        reshapes.merge_reshapes,
        reshapes.flatten_in_dense,
        reshapes.pass_elementwise,
        reshapes.pass_padding,
        reshapes.pass_concatenation,
        reshapes.pass_reduction,
        batch_norm.fold_backward,
        batch_norm.fuse_activation,
        batch_norm.fold_forward,
    )


def substitute_operators(graph: Graph) -> list[str]:
    return rewrite(
        graph,
        substitutes.narrow_indices,
        substitutes.spell_out_slice,
        substitutes.tile_as_broadcast,
        substitutes.select_with_broadcast,
        substitutes.power_as_products,
        substitutes.clamp_as_bounds,
        substitutes.any_as_not_all,
        reshapes.merge_reshapes,
        reshapes.spell_out_shape,
    )


PASSES: list[tuple[Callable[[Graph], list[str]], Callable[[Graph], None]]] = [
    (settle_meaning, verify_wiring),
    (fix_sequence_writes, verify_wiring),
    (settle_shapes, verify),
    (restore_layers, verify),
    (simplify, verify),
    (substitute_operators, verify),
    (legalize_scales, verify),
]
"""Each pass changes the graph and says what it did. Beside it stands what must hold after it."""


def repair(model: Model) -> Repaired:
    """Raises InputError for a model that no engine can run. Leaves `model.graph` as it is."""
    graph, sentences = model.graph.copy(), []
    try:
        refuse(refusals(graph))
        for run, check in PASSES:
            sentences += run(graph)
            check(graph)
    except InputError as error:
        problems = (replace(problem, file=str(model.path)) for problem in error.problems)
        raise InputError(*problems) from error
    return Repaired(graph, tuple(dict.fromkeys(sentences)))

"""Legalizes the layers that esp-tflite-micro or ESP-NN would refuse or get wrong.

Every rewrite gives exactly the same result, and its note goes into the report.
"""

from dataclasses import replace

from tflm_gen.backends.target import Target
from tflm_gen.backends.tflm.rewrites import general, simd
from tflm_gen.ir.graph import Graph
from tflm_gen.ir.rewriter import rewrite
from tflm_gen.passes.reshapes import merge_reshapes

REWRITES = (
    general.add_bias,
    general.state_multiplier,
    general.split_groups,
    general.dense_as_convolution,
    general.softmax_on_rows,
    general.concatenate_in_stages,
    general.rescale_before_relu6,
    general.look_up,
    general.move_mask_as_float,
    general.cast_as_comparison,
    general.pad_before_batching,
    general.transpose_before_product,
    general.swap_factors,
)
SIMD_REWRITES = {
    None: (),
    "s3": (
        simd.pad_s3_convolution,
        simd.pad_s3_depthwise,
        simd.split_s3_images,
        simd.turn_s3_average_pool,
        simd.widen_s3_pool,
        simd.align_s3_product,
        simd.align_s3_rows,
    ),
    "p4": (simd.pad_p4_convolution, simd.lengthen_p4_filter, simd.split_p4_depthwise),
}


def rewritten(graph: Graph, target: Target) -> tuple[Graph, list[str]]:
    """A new graph, and a note for each kind of change."""
    graph, tidy_up = graph.copy(), replace(merge_reshapes, note="")
    return graph, rewrite(graph, (*REWRITES, *SIMD_REWRITES[target.simd], tidy_up))

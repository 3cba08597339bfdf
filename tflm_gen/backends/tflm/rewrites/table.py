"""Which rewrites apply on which chip."""

from dataclasses import replace

from tflm_gen.backends.tflm.rewrites import general, simd
from tflm_gen.ir.graph import Graph
from tflm_gen.ir.rewriter import rewrite
from tflm_gen.passes.reshapes import merge_reshapes
from tflm_gen.pipeline.chips import Chip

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

CHIP_REWRITES = {
    "esp32s3": (simd.pad_s3_convolution, simd.pad_s3_depthwise, simd.align_s3_rows),
    "esp32p4": (simd.pad_p4_convolution, simd.lengthen_p4_filter, simd.split_p4_depthwise),
}


def rewritten(graph: Graph, chip: Chip) -> tuple[Graph, list[str]]:
    """A new graph, and a sentence for each kind of change."""
    graph = graph.copy()
    tidy_up = replace(merge_reshapes, sentence="")
    return graph, rewrite(graph, *REWRITES, *CHIP_REWRITES.get(chip.name, ()), tidy_up)

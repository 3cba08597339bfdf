"""Turns SPACE_TO_BATCH_ND, a convolution and BATCH_TO_SPACE_ND back into a dilated convolution."""

from dataclasses import replace

import numpy as np

from tflm_gen.ir.definition import Trait
from tflm_gen.ir.graph import Operator, Shape, Tensor
from tflm_gen.ir.rewriter import Replacement, Rewriter, rule
from tflm_gen.ir.window import Window


@rule("BATCH_TO_SPACE_ND", note="Turned SPACE_TO_BATCH sandwiches back into dilated convolutions.")
def restore_dilation(b: Rewriter, op: Operator) -> Replacement:
    conv = b.uses.private_producer(_unwrapped(b, op.source), Trait.CONVOLUTION)
    spread = conv and b.uses.producer(_unwrapped(b, conv.source), "SPACE_TO_BATCH_ND")
    if not (conv and spread) or (axes := _dilated_axes(spread, conv, op)) is None:
        return None
    dilation, margins = np.ones(4, int), np.zeros((4, 2), int)
    dilation[axes] = op.constant("blocks")
    # What would be cropped from the output need not be padded onto the input.
    margins[axes] = spread.constant("paddings") - op.constant("paddings")
    if margins.min() < 0:
        return None
    x = b.add("RESHAPE", spread.source, _as_image(spread.source.shape, axes))
    factors = {"dilation_h_factor": int(dilation[1]), "dilation_w_factor": int(dilation[2])}
    same = replace(conv, inputs=[x, *conv.inputs[1:]], options=conv.options | factors)
    same.options["padding"] = "SAME"
    is_same = np.array_equal([axis.margins for axis in Window.of(same)], margins[1:3])
    if margins.any() and not is_same:
        x = b.add("PAD", x, margins)
    padding = "SAME" if margins.any() and is_same else conv.options["padding"]
    return b.add("RESHAPE", b.clone(same, x, padding=padding), op.output.shape)


def _unwrapped(b: Rewriter, tensor: Tensor) -> Tensor:
    wrapper = b.uses.producer(tensor, "RESHAPE")
    return wrapper.input() if wrapper else tensor


def _as_image(shape: Shape, axes: list[int]) -> Shape:
    space = dict(zip(axes, shape[1:-1], strict=True))
    return shape[0], space.get(1, 1), space.get(2, 1), shape[-1]


def _dilated_axes(spread: Operator, conv: Operator, gather: Operator) -> list[int] | None:
    """The axes of the convolution that the blocks are for, if the three make one layer."""
    is_dense = conv.options["padding"] == "VALID"
    is_dense &= all(axis.stride == axis.dilation == 1 for axis in Window.of(conv))
    keeps_scales = (
        spread.input().quantization == spread.output.quantization == conv.input().quantization
        and conv.output.quantization == gather.output.quantization
    )
    if not (
        is_dense
        and keeps_scales
        and np.array_equal(spread.constant("blocks"), gather.constant("blocks"))
    ):
        return None
    for axes in ([1, 2],) if gather.input("blocks").size == 2 else ([2], [1]):
        shapes = _as_image(spread.output.shape, axes), _as_image(gather.input().shape, axes)
        if shapes == (conv.input().shape, conv.output.shape):
            return axes
    return None

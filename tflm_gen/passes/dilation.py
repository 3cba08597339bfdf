"""Turns SPACE_TO_BATCH_ND, a convolution and BATCH_TO_SPACE_ND back into a dilated convolution."""

import numpy as np

from tflm_gen.ir.graph import Array, Operator, Shape, Tensor, integers
from tflm_gen.ir.operators.windows import sweeps
from tflm_gen.ir.rewriter import Replacement, Rewriter, like, make, reshape, rewired, rule


@rule("Turned SPACE_TO_BATCH sandwiches back into dilated convolutions.", "BATCH_TO_SPACE_ND")
def restore_dilation(sweep: Rewriter, op: Operator) -> Replacement:
    conv = sweep.sole_writer(_unwrapped(sweep, op.input()), "CONV_2D", "DEPTHWISE_CONV_2D")
    spread = conv and sweep.writer(_unwrapped(sweep, conv.input()), "SPACE_TO_BATCH_ND")
    if not (conv and spread) or (axes := _dilated_axes(spread, conv, op)) is None:
        return None
    dilation, margins = np.ones(4, int), np.zeros((4, 2), int)
    dilation[axes] = op.constant(1)
    # What would be cropped from the output need not be padded onto the input.
    margins[axes] = spread.constant(2) - op.constant(2)
    if margins.min() < 0:
        return None
    source = like(spread.input(), _as_image(spread.input().shape, axes))
    result = like(op.output, _as_image(op.output.shape, axes))
    factors = {"dilation_h_factor": int(dilation[1]), "dilation_w_factor": int(dilation[2])}
    return [
        reshape(spread.input(), source),
        *_with_margins(rewired(conv, source, result, **factors), margins),
        reshape(result, op.output),
    ]


def _unwrapped(sweep: Rewriter, tensor: Tensor) -> Tensor:
    wrapper = sweep.writer(tensor, "RESHAPE")
    return wrapper.input() if wrapper else tensor


def _as_image(shape: Shape, axes: list[int]) -> Shape:
    space = dict(zip(axes, shape[1:-1], strict=True))
    return shape[0], space.get(1, 1), space.get(2, 1), shape[-1]


def _dilated_axes(spread: Operator, conv: Operator, gather: Operator) -> list[int] | None:
    """The axes of the convolution that the blocks are for, if the three make one layer."""
    is_dense = all(each.stride == each.dilation == 1 and not each.padded for each in sweeps(conv))
    keeps_scales = (
        spread.input().quantization == spread.output.quantization == conv.input().quantization
        and conv.output.quantization == gather.output.quantization
    )
    if not (is_dense and keeps_scales and np.array_equal(spread.constant(1), gather.constant(1))):
        return None
    for axes in ([1, 2],) if gather.input(1).size == 2 else ([2], [1]):
        shapes = _as_image(spread.output.shape, axes), _as_image(gather.input().shape, axes)
        if shapes == (conv.input().shape, conv.output.shape):
            return axes
    return None


def _with_margins(conv: Operator, margins: Array) -> list[Operator]:
    if not margins.any():
        return [conv]
    same = rewired(conv, conv.input(), conv.output, padding="SAME")
    if np.array_equal([each.margins for each in sweeps(same)], margins[1:3]):
        return [same]
    padded = like(conv.input(), tuple((conv.input().shape + margins.sum(1)).tolist()))
    padding = make("PAD", [conv.input(), integers("margins", margins)], padded)
    return [padding, rewired(conv, padded, conv.output)]

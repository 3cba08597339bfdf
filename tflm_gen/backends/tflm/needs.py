"""What each kernel takes from the arena when it is prepared, in bytes on a 32-bit chip."""

from dataclasses import dataclass

import numpy as np

from tflm_gen.backends.target import Target
from tflm_gen.backends.tflm.esp_nn import scratch_bytes
from tflm_gen.ir.graph import Operator, Tensor
from tflm_gen.ir.operators.matrices import LSTM_STATES

WORD = 4
EVAL_TENSOR = 12


@dataclass(frozen=True)
class Needs:
    persistent: tuple[int, ...] = ()
    """The sizes of its persistent buffers."""
    scratch: tuple[int, ...] = ()
    """The sizes of its scratch buffers, which live only while it runs."""
    reopened: tuple[Tensor, ...] = ()
    """The tensors for which Prepare() allocates a second temporary TfLiteTensor."""


def nothing(op: Operator, target: Target) -> Needs:
    return Needs()


def output_shape(op: Operator, target: Target) -> Needs:
    return Needs((_shape(op.output),))


def second_look(op: Operator, target: Target) -> Needs:
    return Needs(reopened=(op.input(),))


def convolution(op: Operator, target: Target) -> Needs:
    scratch = scratch_bytes(op, target)
    return Needs(
        _multipliers(op.output.shape[-1]),
        (scratch,) if scratch else (),
        (op.source, op.weights, op.output),
    )


def transposed_convolution(op: Operator, target: Target) -> Needs:
    multipliers = _multipliers(op.weights.shape[0])
    if op.output.dtype == "float32":
        return Needs(multipliers)
    return Needs(multipliers, (4 * op.output.nbytes,), (op.weights, op.source, op.output))


def dense(op: Operator, target: Target) -> Needs:
    quantization = op.weights.quantization
    scales = len(quantization.scales) if quantization else 0
    return Needs(_multipliers(scales) if scales > 1 else ())


def matrix_product(op: Operator, target: Target) -> Needs:
    blocks = [] if op.output.dtype == "float32" else [28]
    transposed = (op.options["adj_x"], not op.options["adj_y"])
    for index in np.flatnonzero(transposed).tolist():
        blocks += [EVAL_TENSOR, _shape(op.input(index)), op.input(index).nbytes]
    return Needs((*blocks, _shape(op.output)))


def softmax(op: Operator, target: Target) -> Needs:
    if op.input().dtype == "int16":
        return Needs((2 * 513, 2 * 513))
    widths = op.input().shape[1:2] if op.output.dtype == "int8" else ()
    return Needs(scratch=tuple(WORD * width for width in widths))


def reduction(op: Operator, target: Target) -> Needs:
    source, axes = op.source, op.input("axes")
    has_sums = op.kind in ("MEAN", "SUM") and source.dtype != "float32"
    sums = (WORD * op.output.size,) if has_sums else ()
    scratch = (*sums, WORD * len(source.shape), WORD * axes.size)
    return Needs(scratch=scratch, reopened=(source, axes, op.output))


def add_many(op: Operator, target: Target) -> Needs:
    return Needs((40,) if op.output.dtype == "int8" else (), (WORD * len(op.inputs),))


def cumulative_sum(op: Operator, target: Target) -> Needs:
    return Needs((36,) if op.output.dtype == "int8" else ())


def log_softmax(op: Operator, target: Target) -> Needs:
    return Needs((28,) if op.output.dtype == "int8" else ())


def embedding(op: Operator, target: Target) -> Needs:
    return Needs((_shape(op.output), 8))


def mirror_pad(op: Operator, target: Target) -> Needs:
    return Needs(scratch=(WORD * len(op.output.shape),) * 2)


def lstm(op: Operator, target: Target) -> Needs:
    cell_state = op.input(LSTM_STATES[1])
    return Needs(scratch=(cell_state.nbytes,) * 4)


def svdf(op: Operator, target: Target) -> Needs:
    features = WORD * op.input(0).shape[0] * op.input(1).shape[0]
    sums = (WORD * op.output.size,) if op.output.dtype == "int8" else ()
    return Needs(scratch=(features, *sums))


def _multipliers(channels: int) -> tuple[int, int]:
    """The bytes of the per-channel multipliers and shifts."""
    return WORD * channels, WORD * channels


def _shape(tensor: Tensor) -> int:
    return WORD * (1 + len(tensor.shape))

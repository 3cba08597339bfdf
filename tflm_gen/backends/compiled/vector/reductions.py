"""Pools, means and maxima over pixels, sixteen channels at a time."""

from dataclasses import replace

from tflm_gen.backends.compiled.program import Call, Kernel, Routine
from tflm_gen.backends.compiled.program_builder import ProgramBuilder
from tflm_gen.backends.compiled.vector.layout import SUMS_BYTES, VECTOR, can_load
from tflm_gen.ir.graph import Tensor

_MOST_TERMS = 4095
"""The most bytes whose sum is sure to fit in a lane's 20 bits."""
_FEWEST_VALUES = {True: 96, False: 24}
"""The values that one call must combine to pay, for a sum (True) and a maximum (False)."""


def vectorized(
    builder: ProgramBuilder, call: Call, source: Tensor, channels: int, terms: int, is_sum: bool
) -> Call:
    """Replaces the scalar kernel's call with its vector form, where that pays.

    Each output combines `terms` pixels, and `channels` neighbouring outputs share those.
    """
    pays = min(channels, VECTOR) * terms >= _FEWEST_VALUES[is_sum] and terms >= 2 + 4 * is_sum
    fits = channels >= 4 and not (is_sum and terms > _MOST_TERMS)
    if not (pays and fits and can_load(builder, source)):
        return call
    routine = Routine("pixels", "_sum" if is_sum else "_max", {"is_sum": is_sum}, 60)
    kernel = Kernel(call.kernel.function.replace("tg_", "tg_vector_"), 300, routines=(routine,))
    lanes = builder.allocate("uint32", SUMS_BYTES // 4, "lanes")
    return replace(call, kernel=kernel, arguments=(*call.arguments, routine.name, lanes))

"""Raises the lowest exponent of each convolution's input, as far as accuracy allows.

Sliding windows share a layer's results only while its exponent stays the same. Under a high floor
it does so for all but the loudest signals. It still depends on the window alone, so incremental
inference gives the same bits as the whole model.
"""

from collections.abc import Callable
from dataclasses import replace

from tflm_gen.backends.compiled.precision.check import Check
from tflm_gen.backends.compiled.precision.precision import Precision
from tflm_gen.ir.definition import Trait

_BITS_BELOW = (0, 1, 2, 3)
"""How far a floor may lie below the highest exponent that any probe has given."""


def with_raised_floors(
    precision: Precision, check: Check, is_accurate: Callable[[Precision], bool]
) -> Precision:
    """Raises the floors as far as is accurate, if the model starts from a sensor's counts."""
    layers = [
        x for x in precision.layers if x.has(Trait.CONVOLUTION) and not precision.is_fitted(x)
    ]
    if not (precision.of_input and layers):
        return precision
    highest = check.highest_exponents(precision)
    for bits in _BITS_BELOW:
        raised = dict(precision.layers)
        for op in filter(highest.__contains__, layers):
            floor = max(highest[op] - raised[op].rise - bits, raised[op].lowest_input_exponent)
            raised[op] = replace(raised[op], lowest_input_exponent=floor)
        if is_accurate(found := replace(precision, layers=raised)):
            return found
    return precision

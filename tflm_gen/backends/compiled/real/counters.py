"""Nested loops inside one step, and pointers that move with them."""

from tflm_gen.backends.compiled.copying import Level
from tflm_gen.backends.compiled.program import Index, Place


def counters(levels: list[Level], unrolled: bool = False) -> tuple[Index, ...]:
    """i, j, k and so on. Only the innermost may be unrolled."""
    return tuple(
        Index(chr(ord("i") + depth), level[0], unrolled and depth == len(levels) - 1)
        for depth, level in enumerate(levels)
    )


def moving(place: Place, loops: tuple[Index, ...], levels: list[Level], array: int) -> Place:
    """The pointer into the array with this number among the levels' strides."""
    for index, (_, *strides) in zip(loops, levels, strict=True):
        place = place.moving(index, strides[array]) if strides[array] else place
    return place

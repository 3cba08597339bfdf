"""Every operator of the compiled engine. The first row that takes an operator lowers it."""

from tflm_gen.backends.compiled import movement, positions, substitutes, variables
from tflm_gen.backends.compiled.int8 import table as int8
from tflm_gen.backends.compiled.real import table as floating

LOWERINGS = (
    *floating.LOWERINGS,
    *int8.LOWERINGS,
    *movement.LOWERINGS,
    *positions.LOWERINGS,
    *substitutes.LOWERINGS,
    *variables.LOWERINGS,
)

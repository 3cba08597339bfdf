"""Every operator that tflm-gen knows: its operands, traits, shape rule and values in NumPy."""

from tflm_gen.ir.definition import DEFINITIONS
from tflm_gen.ir.operators import control, elementwise, matrices, movement, reductions, sliding

for _family in (elementwise, reductions, movement, sliding, matrices, control):
    DEFINITIONS.update(_family.OPERATORS)

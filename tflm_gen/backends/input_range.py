"""What an engine is told about the values that a model will be given."""

from dataclasses import dataclass

from tflm_gen.ir.graph import Array


@dataclass(frozen=True, eq=False)
class InputRange:
    """The bounds of each input value, in the pipeline's shape, such as [samples, channels]."""

    low: Array
    high: Array
    resolution: Array
    """The step between two neighbouring values, or 0 if there is none."""
    fixed_channels: int = 0
    """The period of the input's scales in elements, if the pipeline can give fixed point in place
    of floats. Otherwise 0."""

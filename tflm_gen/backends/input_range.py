"""What an engine is told about the values that a model will be given."""

from dataclasses import dataclass

from tflm_gen.ir.graph import Array


@dataclass(frozen=True, eq=False)
class InputRange:
    """The arrays have the input's shape as the pipeline sees it, such as [samples, channels]."""

    low: Array
    high: Array
    resolution: Array
    """The step between two neighbouring values, or 0 if there is none."""
    fixed_channels: int = 0
    """If the pipeline can give fixed point in place of floats: after how many elements its
    scales may repeat."""

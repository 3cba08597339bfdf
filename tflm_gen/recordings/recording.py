"""A recording, whatever file it came from."""

import re
from dataclasses import dataclass, field
from typing import Literal

from tflm_gen.ir.graph import Array

Split = Literal["training", "validation", "testing", ""]

BACKGROUND = "background"
"""The label of ordinary life, whether or not the model has such a class."""


@dataclass(frozen=True)
class Span:
    """Samples `start` up to, but not including, `end` show this label."""

    label: str
    start: int
    end: int


@dataclass(frozen=True, eq=False)
class Recording:
    """One unbroken stretch of samples, at the spec's rate."""

    label: str
    """One of the spec's labels, "background", or "" when `spans` gives several."""
    values: Array = field(repr=False)
    """[samples, channels] in the spec's order and units; a camera's are [frames, H, W, 3] uint8."""
    source: str = ""
    """Where it was read, such as "data/circle.csv:32"."""
    split: Split = ""
    spans: tuple[Span, ...] = ()
    """In order. No gesture is known for the samples between them."""
    follows_loss: bool = False
    """Samples were lost just before it, so a movement at its start sets off no trigger."""
    precedes_loss: bool = False
    """Samples were lost just after it, so a take that is open at its end is incomplete."""
    is_calibrated: bool = False
    """The firmware has subtracted its offsets, whatever `recordings.calibrated` says."""
    person: str = ""
    """Who made the movements, if the file or its name says."""

    @property
    def labelled(self) -> tuple[Span, ...]:
        """The spans, or one for the whole recording."""
        return self.spans or (Span(self.label, 0, len(self.values)),)

    @property
    def file(self) -> str:
        """`source` without the place in the file."""
        return re.sub(r"(:\d+|\[\d+\])$", "", self.source)

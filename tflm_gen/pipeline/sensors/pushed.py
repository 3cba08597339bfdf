"""Sensors whose samples come from outside the firmware."""

from collections.abc import Iterator

from tflm_gen.pipeline.constants import Constant
from tflm_gen.pipeline.sensors.source import Source


class Serial(Source):
    """Rows of numbers on the console."""

    name = "serial"
    common_keys = ("range",)
    is_driven = False
    console_bytes = 8192
    sources = ("tg_number.c",)

    def constants(self) -> Iterator[Constant]:
        yield from super().constants()
        if self.sample.kind == "channel":
            gap = self.spec.vote.release * self.spec.window.step
            yield Constant("EMPTY_LINE_GAP", gap, "samples: enough to end a gesture")
        else:
            yield Constant("EMPTY_LINE_GAP", 1, "samples: one frame with no hand")


class Custom(Source):
    """The application calls `tg_firmware_push`."""

    name = "custom"
    common_keys = ("range",)
    is_driven = False
    sources = ("include/tg_push.h", "tg_push.c")

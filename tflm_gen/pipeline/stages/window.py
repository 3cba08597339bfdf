"""The ring buffer, which cuts the rows that the stages before it give into windows."""

from collections.abc import Iterator, Mapping

import numpy as np
from pydantic import Field

from tflm_gen.errors import Problem
from tflm_gen.frontend.section import Section
from tflm_gen.ir.graph import Array, Graph, Tensor
from tflm_gen.pipeline.constants import Constant, CType
from tflm_gen.pipeline.part import Part
from tflm_gen.pipeline.signal import Signal
from tflm_gen.pipeline.spec import Spec
from tflm_gen.pipeline.stage import shown, sides
from tflm_gen.pipeline.stages.trigger import Trigger, trigger_constants, trigger_problems

_MOST_VALUES = 1 << 21


class WindowSettings(Section):
    size: int = Field(ge=1, le=16_384)
    """Samples in a window."""
    hop: int | None = Field(default=None, ge=1, le=65_535)
    """Samples between one sliding window and the next. By default, half a window."""
    trigger: Trigger | None = None
    """Take one window for each burst of motion, instead of sliding."""
    channels_first: bool = False
    """The model takes [channels, samples], as PyTorch's do, instead of [samples, channels]."""

    @property
    def step(self) -> int:
        """The hop, with its default."""
        return self.hop or max(1, self.size // 2)

    @property
    def slides(self) -> bool:
        """Whether windows come at every hop, and not one for each gesture."""
        return not self.trigger

    def trigger_at(self, threshold: float | None) -> Trigger | None:
        """The trigger with another threshold, if one is given."""
        if threshold is None:
            return self.trigger
        trigger = self.trigger or Trigger(threshold=threshold)
        return trigger.model_copy(update={"threshold": threshold})


class WindowKeys(Section):
    window: WindowSettings = Field(default_factory=lambda: WindowSettings(size=1))
    """The stretch of samples that the model sees. Without it, each sample or frame on its own."""


class RingBuffer(Part):
    name = "window"
    keys: WindowKeys
    sources = ("include/tg_window.h", "tg_window.c")

    def __init__(self, spec: Spec, sample: Signal, row: Signal, is_copied: bool) -> None:
        """`is_copied` if the model takes the rows themselves, and no stage reduces them."""
        super().__init__(spec, spec)
        self.sample, self.row, self.is_copied = sample, row, is_copied

    def ends(self, samples: Array, is_take: bool = False) -> Array:
        """How many samples, which are as the chip holds them, have come at each window's end."""
        window = self.keys.window
        if window.trigger:
            return window.trigger.window_ends(self.sample, samples, window.size, is_take)
        return np.arange(window.size, len(samples) + 1, window.step)

    def ram_bytes(self) -> int:
        return self.keys.window.size * self.row.nbytes

    def switches(self) -> Mapping[str, object]:
        window = self.keys.window
        return {
            "trigger": window.trigger,
            "activity": self.spec.capture_trigger,
            "raw_window": self.is_copied,
            "channels_first": window.channels_first,
        }

    def constants(self) -> Iterator[Constant]:
        window = self.keys.window
        yield Constant("WINDOW_SIZE", window.size, "samples", is_public=True)
        if not window.trigger:
            yield Constant("WINDOW_HOP", window.step, "samples", is_public=True)
        yield Constant("value_t", CType(self.row.dtype), "as the ring buffer holds it")
        yield Constant("ROW_SIZE", self.row.size, "values for each sample")
        yield from trigger_constants(self.spec, self.sample)

    def problems(self) -> Iterator[Problem]:
        window, most = self.keys.window, _MOST_VALUES // max(1, self.sample.size)
        if max(window.size, window.step) > most:
            cause = f"a window and a hop can each hold {most} of these samples at most"
            yield Problem(cause, "make them smaller", ("window",))
        if window.channels_first and (self.row.pixels or not self.is_copied):
            cause = "the model takes no window of channels"
            yield Problem(cause, "remove `channels_first`", ("window", "channels_first"))
        yield from trigger_problems(self.spec, self.sample)

    def state_problems(self, model: Graph) -> Iterator[Problem]:
        window = self.keys.window
        if model.has_state and window.size > 1 and not (window.hop or window.trigger):
            cause = "the model remembers earlier windows, and the default hop would repeat samples"
            yield Problem(cause, f"set `window.hop: {window.size}`, or as in training", ("window",))

    def input_problems(self, tensor: Tensor, size_cure: str | None) -> Iterator[Problem]:
        """Checks the window's shape against a model that takes the rows themselves."""
        size, width, found = self.keys.window.size, self.row.size, sides(tensor.shape)
        is_turned = self.keys.window.channels_first
        given = [width, size] if is_turned else [size, width]
        cause = f"the window is {size} samples x {width} {self.row.kind}s = {size * width} values, "
        cause += f"but the model takes {shown(found)}"
        if tensor.size != size * width:
            yield Problem(cause, size_cure or self._size_cure(tensor), ("window", "size"))
        elif len(found) < 2 or 1 in given or found[0] == given[0] or found[-1] == given[-1]:
            return
        elif found == given[::-1]:
            cure = f"set `window.channels_first: {str(not is_turned).lower()}`"
            yield Problem(f"{cause}, which is the other way round", cure, ("window",))
        else:
            yield Problem(cause, "use the window and channels of training", ("window", "size"))

    def _size_cure(self, tensor: Tensor) -> str:
        found, size = sides(tensor.shape), self.keys.window.size
        if len(found) > 1 and self.row.size in found:
            return f"set `window.size: {tensor.size // self.row.size}`"
        if len(found) > 1 and size in found and self.row.kind == "channel":
            return f"list the {tensor.size // size} channels of training in `sensor.channels`"
        return "use the window, the channels and any `features` of training"

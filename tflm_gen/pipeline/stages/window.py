"""The ring buffer, which cuts the rows that the stages before it give into windows."""

from collections.abc import Iterator, Mapping

import numpy as np

from tflm_gen.errors import Problem
from tflm_gen.ir.graph import Array, Graph, Tensor
from tflm_gen.pipeline.constants import Constant, CType
from tflm_gen.pipeline.part import Part
from tflm_gen.pipeline.signal import Signal
from tflm_gen.pipeline.spec import Spec
from tflm_gen.pipeline.stage import shown, sides
from tflm_gen.pipeline.stages.fit import Fitting
from tflm_gen.pipeline.stages.trigger import Takes
from tflm_gen.pipeline.stages.window_keys import WindowKeys

_MOST_VALUES = 1 << 21


class RingBuffer(Part):
    name = "window"
    keys: WindowKeys
    sources = ("include/tg_window.h", "tg_window.c")

    def __init__(self, spec: Spec, sample: Signal, row: Signal, is_copied: bool) -> None:
        """`is_copied` if the model takes the rows as they are stored."""
        super().__init__(spec, spec)
        self.sample, self.row, self.is_copied = sample, row, is_copied
        self.takes = Takes(spec, sample)
        self.fit = Fitting(spec, row) if spec.window.fit else None

    def spans(self, samples: Array, is_take: bool = False) -> Array:
        """[windows, 2]: where each window starts and ends in samples as the chip holds them."""
        window = self.keys.window
        if window.slides:
            ends = np.arange(window.first, len(samples) + 1, window.step)
            return np.stack([ends - window.size, ends], 1)
        takes = self.takes.find(samples, is_take)
        lengths = takes[:, 1] - takes[:, 0]
        is_sound = (lengths >= window.shortest) & (lengths <= self.takes.longest)
        return np.asarray(takes[is_sound & (takes[:, 1] <= len(samples))])

    def gather(self, rows: Array, spans: Array) -> Array:
        """The windows of rows, [windows, size, ...]. Zeros stand before the first row."""
        if self.fit:
            return self.fit.apply(rows, spans)
        size = self.keys.window.size
        zeros = size - int(spans[:, 1].min(initial=size if len(spans) else 0))
        if zeros:
            rows = np.concatenate(
                [np.zeros_like(rows, shape=(zeros, *rows.shape[1:])), rows[: spans.max(initial=0)]]
            )
        every = np.moveaxis(np.lib.stride_tricks.sliding_window_view(rows, size, 0), -1, 1)
        return np.asarray(every[spans[:, 1] + zeros - size])

    def ram_bytes(self) -> int:
        return (self.keys.window.size + self.takes.longest * bool(self.fit)) * self.row.nbytes

    def switches(self) -> Mapping[str, object]:
        window = self.keys.window
        return {
            **self.takes.switches(),
            "fit": self.fit,
            "calibration": self.spec.calibration,
            "zero_start": window.zero_start,
            "float_rows": self.row.dtype == "float32",
            "raw_window": self.is_copied,
            "channels_first": window.channels_first,
        }

    def constants(self) -> Iterator[Constant]:
        window = self.keys.window
        yield Constant("WINDOW_SIZE", window.size, "samples", is_public=True)
        yield Constant("FIRST_WINDOW", window.first, "samples after a start")
        if window.slides:
            yield Constant("WINDOW_HOP", window.step, "samples", is_public=True)
        yield Constant("value_t", CType(self.row.dtype), "as the ring buffer holds it")
        yield Constant("ROW_SIZE", self.row.size, "values for each sample")
        yield from self.takes.constants()

    def problems(self) -> Iterator[Problem]:
        window, most = self.keys.window, _MOST_VALUES // max(1, self.sample.size)
        if max(window.size, window.step, window.length or 0, window.longest or 0) > most:
            cause = f"a window and a hop can each hold {most} of these samples at most"
            yield Problem(cause, "make them smaller", ("window",))
        if window.zero_start and self.sample.kind != "channel":
            cause = "only a sensor's channels have a zero to start from"
            yield Problem(cause, "remove this key", ("window", "zero_start"))
        elif window.zero_start and window.zero_start >= window.size:
            cause = f"after {window.zero_start} samples, a window of {window.size} holds no zeros"
            yield Problem(
                cause, "make it smaller than `size`, or remove it", ("window", "zero_start")
            )

    def state_problems(self, model: Graph) -> Iterator[Problem]:
        window = self.keys.window
        if model.has_state and window.size > 1 and window.slides and not window.hop:
            cause = "the model remembers earlier windows, and the default hop would repeat samples"
            yield Problem(cause, f"set `window.hop: {window.size}`, or as in training", ("window",))
        if model.has_state and self.spec.decision.clear_window:
            cause = "the model remembers earlier windows, so clearing this one forgets nothing"
            yield Problem(cause, "remove this key", ("decision", "clear_window"))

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

"""Puts the parts that a spec names in order, and runs their reference.

sample -> stages -> ring buffer -> stages -> scaling -> model -> decision -> sinks
"""

import math
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise

import numpy as np

from tflm_gen.backends.input_range import InputRange
from tflm_gen.errors import refuse
from tflm_gen.ir.graph import Array
from tflm_gen.pipeline.calibration import Calibration
from tflm_gen.pipeline.collection import Collection
from tflm_gen.pipeline.device import Connection, Device
from tflm_gen.pipeline.marks import Marks
from tflm_gen.pipeline.part import Part
from tflm_gen.pipeline.power import Power
from tflm_gen.pipeline.schema import SINKS, SOURCES, STAGES
from tflm_gen.pipeline.signal import Windows, batches
from tflm_gen.pipeline.spec import Spec
from tflm_gen.pipeline.stage import Models, Stage
from tflm_gen.pipeline.stages.decision import Decision
from tflm_gen.pipeline.stages.frame import Frame
from tflm_gen.pipeline.stages.scaling import Scaling
from tflm_gen.pipeline.stages.window import RingBuffer

_UNKNOWN = Models()


class Pipeline:
    def __init__(self, spec: Spec, models: Models = _UNKNOWN) -> None:
        """A stage with problems is left out, so that those after it can still be checked."""
        assert spec.sensor
        self.spec = spec
        samples = filter(None, (stage.sample(spec) for stage in STAGES))
        self.source = SOURCES[spec.sensor.type](spec, next(samples, None))
        self.sample = signal = self.source.sample
        self.signal_problems = list(self.source.sample_problems())
        self.sample_stages: list[Stage] = []
        self.window_stages: list[Stage] = []
        row, self.is_reduced = signal, False
        for stage in (kind(spec, signal, models) for kind in STAGES if kind is not Scaling):
            if not stage.is_used:
                continue
            self.is_reduced |= stage.runs_per_window() and stage.is_chosen and not stage.keeps_rows
            if problems := list(stage.problems()):
                self.signal_problems += problems
                continue
            (self.window_stages if stage.runs_per_window() else self.sample_stages).append(stage)
            signal = stage.output
            row = row if self.is_reduced or self.window_stages else signal
        rows_follow = (self.window_stages or spec.window.fit) and not self.is_reduced
        self.scaling = Scaling(spec, signal, models, spec.window.size if rows_follow else 0)
        is_copied = not self.chip_stages()[1]
        row = self.scaling.output if is_copied else row
        self.window = RingBuffer(spec, self.sample, row, is_copied)
        self.decision = Decision(spec, models.model)
        self.calibration = Calibration(spec, self.sample) if spec.calibration else None
        self.marks = Marks(spec, self.source)
        self.collection = Collection(spec, self.source, self.marks.button)
        self.power = Power(spec, self.source, self.marks, self.collection)
        sinks = (kind(spec, spec.sinks) for kind in SINKS)
        self.sinks = [sink for sink in sinks if sink.is_used]

    def chip_stages(self) -> tuple[list[Stage], list[Stage]]:
        """What the chip runs for each sample, and for each window."""
        if self.is_reduced:  # Scaling is what writes the model's input, even if it changes nothing.
            return self.sample_stages, [*self.window_stages, self.scaling]
        if self.scaling.rows:  # It also turns the rows that a stage gives into channels.
            turns = bool(self.window_stages) and self.spec.window.channels_first
            scaling = [self.scaling] * (self.scaling.is_used or turns)
            return self.sample_stages, [*self.window_stages, *scaling]
        return [*self.sample_stages, *[self.scaling] * self.scaling.is_used], []

    @property
    def signal_parts(self) -> list[Part]:
        """The parts of the portable component, in order."""
        per_sample, per_window = self.chip_stages()
        after = filter(None, (self.window.fit, *per_window, self.decision, self.calibration))
        return [*per_sample, self.window, *after]

    @property
    def controls(self) -> list[Device]:
        """The parts of the firmware between the sensor and the pipeline."""
        return [
            *[self.marks] * self.marks.is_used,
            self.collection,
            *[self.power] * self.power.is_used,
        ]

    @property
    def devices(self) -> list[Device]:
        return [self.source, *self.controls, *self.sinks]

    @cached_property
    def connections(self) -> list[Connection]:
        """Every pin that the firmware uses, the board's first."""
        held = self.spec.preset.held_pins if self.spec.preset else ()
        found = [Connection(h.purpose, h.pin, ("board",), start_level=bool(h.level)) for h in held]
        found += [connection for device in self.devices for connection in device.connections()]
        return sorted(found, key=lambda connection: connection.key != ("board",))

    @property
    def takes_uart_pins(self) -> bool:
        """Whether a connection uses the UART's pins, which leaves the console on USB alone."""
        return any(connection.pin in self.spec.chip.pins.uart for connection in self.connections)

    @property
    def buffered(self) -> list[Stage]:
        """The stages whose output needs a buffer of its own."""
        pairs = (pair for stages in self.chip_stages() for pair in pairwise(stages))
        return [a for a, b in pairs if not (a.output_buffer or b.input_buffer)]

    @property
    def input_size(self) -> int:
        return self.scaling.output.size * (1 if self.is_reduced else self.spec.window.size)

    def input_ranges(self) -> list[InputRange | None]:
        """That of the model's input, and then that of any encoder's."""
        window, first = self.spec.window, next(iter(self.sample_stages), None)
        frame = first.input_range() if isinstance(first, Frame) else None
        row = frame if self.window.row.pixels else self.scaling.input_range()
        if row and not self.is_reduced:
            axis = int(window.channels_first)
            sides = (
                np.stack([side] * window.size, axis) for side in (row.low, row.high, row.resolution)
            )
            channels = (1 if axis else row.low.size) * self.scaling.source.is_counts
            row = InputRange(next(sides), next(sides), next(sides), channels)
        return [row, frame] if self.spec.encoder else [row]

    def ram_bytes(self) -> int:
        """At most what the ring buffer and the stages take, with the buffers between stages."""
        own = sum(part.ram_bytes() for part in self.signal_parts)
        return own + sum(s.output_count * np.dtype(s.output.dtype).itemsize for s in self.buffered)

    def instructions(self) -> tuple[float, float]:
        """About what each sample and each window take on the chip, without the models."""
        per_sample, per_window = (sum(s.instructions() for s in run) for run in self.chip_stages())
        per_window += 300 + 2.8 * self.input_size * self.window.is_copied
        per_window += self.window.fit.instructions() if self.window.fit else 0
        factor = self.spec.chip.target.instruction_factor
        storing = 0 if self.sample.pixels else 10 * self.window.row.size
        return factor * (per_sample + storing), factor * per_window

    def rows(self, streams: Array) -> tuple[Array, Array, Array]:
        """For [streams, samples, ...] in the spec's units: the samples as the chip holds them, the
        rows that its stages make of them, and which samples those reject."""
        count, length, *shape = streams.shape
        flat = streams.reshape(1, count * length, *shape)
        parts = batches(count * length, math.prod(shape))
        is_stored = streams.dtype == self.sample.dtype and not self.sample.is_counts
        held = flat if is_stored else np.hstack([self.sample.stored(flat[:, p]) for p in parts])
        samples = held.reshape(streams.shape)
        if not self.sample_stages:
            return samples, samples, np.zeros((count, length), bool)
        is_batched = all(stage.is_stateless for stage in self.sample_stages)
        pieces = [
            self._apply(x) for x in ([held[:, p] for p in parts] if is_batched else [samples])
        ]
        rows, rejected = (np.concatenate(each, 1) for each in zip(*pieces, strict=True))
        return (
            samples,
            rows.reshape(count, length, *rows.shape[2:]),
            rejected.reshape(count, length),
        )

    def _apply(self, values: Array) -> tuple[Array, Array]:
        rejected = np.zeros(values.shape[:2], bool)
        for stage in self.sample_stages:
            values, spoilt = stage.apply_and_reject(values)
            rejected |= spoilt
        return values, rejected

    def inputs(self, windows: Array) -> Array:
        """The model's real inputs for [windows, size, ...] of rows."""
        return self._laid_out(self._scaled(windows))

    def _scaled(self, windows: Array) -> Array:
        refuse(self.signal_problems)
        for stage in (*self.window_stages, self.scaling):
            windows = stage.apply(windows)
        return np.asarray(windows, np.float32)

    def _laid_out(self, windows: Array) -> Array:
        is_turned = self.spec.window.channels_first
        return np.ascontiguousarray(windows.swapaxes(1, 2) if is_turned else windows)

    def _inputs_at(self, spans: Array, rows: Array) -> Array:
        """Where it can, it scales each row once, and not in each window that holds it."""
        if self.window_stages or self.window.fit or not len(spans) or spans.min() < 0:
            return self.inputs(self.window.gather(rows, spans))
        scaled = self._scaled(rows[None, spans.min() : spans.max()])[0]
        return self._laid_out(self.window.gather(scaled, spans - spans.min()))

    def windows(self, values: Array, is_take: bool = False) -> Iterator[Windows]:
        """The windows of one unbroken stretch of samples, in pieces. The first may be empty."""
        (samples,), (rows,), (rejected,) = self.rows(values[None])
        return self.windows_at(self.window.spans(samples, is_take), rows, rejected)

    def windows_at(self, spans: Array, rows: Array, rejected: Array) -> Iterator[Windows]:
        """The windows that start and end at `spans`, in pieces."""
        counts = np.searchsorted(np.flatnonzero(rejected), spans)
        for part in batches(len(spans), self.spec.window.size * math.prod(rows.shape[1:])):
            inputs = self._inputs_at(spans[part], rows)
            yield Windows(inputs, spans[part, 1], counts[part, 0] < counts[part, 1])

    def cut_windows(self, windows: Array) -> Windows:
        """The model's inputs for windows that are already cut, [N, size, ...], each on its own."""
        inputs, rejected = [], []
        for part in batches(len(windows), math.prod(windows.shape[1:])):
            _, rows, spoilt = self.rows(windows[part])
            inputs.append(self.inputs(rows))
            rejected.append(spoilt.any(1))
        ends = (np.arange(len(windows)) + 1) * self.spec.window.size
        return Windows(np.concatenate(inputs), ends, np.concatenate(rejected))

"""Tells whether a model that fails on recordings would know them if they were turned."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from os.path import commonpath
from pathlib import Path

import numpy as np

from tflm_gen.commands.evaluation.scores import Confusion
from tflm_gen.ir.graph import Array
from tflm_gen.pipeline.pipeline import Pipeline
from tflm_gen.recordings.notes import Notes
from tflm_gen.recordings.recording import Recording
from tflm_gen.recordings.rotations import axes_cure, mountings, turned
from tflm_gen.recordings.windows import Piece
from tflm_gen.verify.recognizer import Recognizer

_TRIED = 48
"""Windows, shared out between the labels."""
_FEWEST = 8
_POOR = 0.7
_GAIN = 0.3
_TIE = 0.03


@dataclass
class MountingCheck:
    recognizer: Recognizer
    _kept: defaultdict[int, list[Recording]] = field(default_factory=lambda: defaultdict(list))
    """By class, an even sample of the windows' own samples."""
    _offered: defaultdict[int, int] = field(default_factory=lambda: defaultdict(int))

    @cached_property
    def _channels(self) -> tuple[str, ...]:
        assert self.recognizer.spec.sensor
        return self.recognizer.spec.sensor.channels

    @cached_property
    def _ways(self) -> list[Array]:
        return mountings(self._channels)

    @cached_property
    def _gestures(self) -> list[int]:
        spec = self.recognizer.spec
        return list(map(spec.labels.index, spec.gestures))

    @cached_property
    def _random(self) -> "np.random.Generator":
        return np.random.default_rng(0)

    def add(self, piece: Piece) -> None:
        """Keeps some of its gestures, by reservoir sampling."""
        if len(self._ways) < 2:
            return
        room = max(2, _TRIED // len(self._gestures))
        for label in self._gestures:
            kept, indices = self._kept[label], np.flatnonzero(piece.labels == label)
            counts = self._offered[label] + np.arange(len(indices))
            places = np.where(counts < room, counts, self._random.integers(counts + 1))
            self._offered[label] += len(indices)
            for index, place in zip(indices[places < room], places[places < room], strict=True):
                kept[place : place + 1] = [_excerpt(piece, index)]

    def conclude(self, confusion: Confusion, notes: Notes) -> bool:
        """Whether another mounting would do much better, which is then noted."""
        takes = [(label, take) for label, kept in self._kept.items() for take in kept]
        rows = confusion.counts[self._gestures]
        if (
            len(takes) < _FEWEST
            or confusion.counts.diagonal()[self._gestures].sum() > _POOR * rows.sum()
        ):
            return False
        pipeline, labels = Pipeline(self.recognizer.spec), [label for label, _ in takes]
        inputs = np.stack([self._inputs(pipeline, take.values) for _, take in takes], axis=1)
        scores = self.recognizer.probabilities(inputs.reshape(-1, *inputs.shape[2:]))
        scores = scores.reshape(len(self._ways), len(takes), -1)
        found = scores.argmax(axis=2)
        right, raised = (found == labels).sum(axis=1), np.isin(found, self._gestures).sum(axis=1)
        # Where it sees a gesture, it must mostly see the right one.
        if right.max() < max(right[0] + _GAIN * len(takes), _POOR * raised[right.argmax()]):
            return False
        sureness = scores[:, np.arange(len(takes)), labels].mean(axis=1)
        best = compress(self._ways, sureness > sureness.max() - _TIE)
        cause = f"of {len(takes)} windows of gestures, the model knows {right[0]} as they are and "
        cause += f"{right.max()} with their axes turned"
        files = [Path(take.file).absolute() for _, take in takes]
        notes.add(commonpath(files), cause, axes_cure(self.recognizer.spec, files[0], [*best]))
        return True

    def _inputs(self, pipeline: Pipeline, values: Array) -> Array:
        """The model's input for one window's samples, under each mounting."""
        _, rows, _ = pipeline.rows(
            np.stack([turned(values, self._channels, w) for w in self._ways])
        )
        whole = np.array([[0, len(values)]])
        return pipeline.inputs(np.concatenate([pipeline.window.gather(x, whole) for x in rows]))


def _excerpt(piece: Piece, index: int) -> Recording:
    if not piece.recording or piece.starts is None:
        return replace(piece.takes[index], values=piece.takes[index].values.copy())
    values = piece.recording.values[max(0, piece.starts[index]) : piece.windows.ends[index]]
    return replace(piece.recording, values=values.copy(), spans=())

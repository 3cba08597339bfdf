"""Reads NumPy's .npz: samples and labels in a pair of arrays, or an array for each label."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tflm_gen.ir.graph import Array
from tflm_gen.recordings.channels import channel_order
from tflm_gen.recordings.clock import Clock, read_clock
from tflm_gen.recordings.contents import Contents, Declared, Run, bad_file
from tflm_gen.recordings.expected import Expected
from tflm_gen.recordings.labels import named_label
from tflm_gen.recordings.notes import Notes
from tflm_gen.recordings.npz import StoredArray, list_arrays
from tflm_gen.recordings.recording import Split
from tflm_gen.recordings.spelling import Name, last_split, parse_name, parse_split, words

_SAMPLES = ("x", "data", "values", "windows", "samples", "inputs", "clips", "frames", "arr0")
_LABELS = ("y", "label", "labels", "target", "targets", "arr1")
_CLASS_NAMES = ("classes", "classnames", "labelnames", "names", "labels")
_RATES = ("ratehz", "rate", "fs", "samplerate", "samplingrate")


@dataclass(frozen=True)
class _Set:
    """Samples, and the arrays that go with them."""

    samples: StoredArray
    labels: Array
    split: Split
    beside: dict[str, StoredArray]


def read_arrays(path: Path, expected: Expected, notes: Notes) -> Iterator[Contents]:
    for one in _sets(path, expected):
        names: dict[int, Name] = {}
        width = expected.width
        if "channels" in one.beside and not expected.is_camera:
            headings = list(map(parse_name, _texts(one.beside["channels"].read())))
            names, width = channel_order(path, headings, expected), len(headings)
        lists = (one.beside[key].read() for key in _CLASS_NAMES if key in one.beside)
        class_names = dict(enumerate(_texts(next(lists, np.array([])))))
        count, length, pieces = _takes(path, one.samples, width, expected)
        marks = _marks(path, one, count, length, expected, notes)
        first = 0
        for takes in pieces:
            values = takes.reshape(-1, *takes.shape[2:])
            values = values[:, list(names)] if names else values
            runs = list(marks.runs(first, len(takes), length))
            values = values[::-1] if marks.is_reversed else values
            yield Contents(values, runs, Declared(tuple(names.values())), class_names)
            first += len(takes)


def _sets(path: Path, expected: Expected) -> list[_Set]:
    arrays = list_arrays(path)
    by_split: dict[Split, dict[str, StoredArray]] = {"": {}}
    for key, array in arrays.items():
        name = "".join(word for word in words(key) if not parse_split(word))
        by_split.setdefault(last_split(words(key)), {})[name] = array
    sets = []
    for split, named in by_split.items():
        found = [key for key in _SAMPLES if key in named and named[key].shape]
        if len(found) > 1:
            cause = f"both {found[0]!r} and {found[1]!r} could hold the samples"
            raise bad_file(path, cause, "keep one of them")
        if found:
            labels = next((key for key in _LABELS if key in named), "")
            beside = {key: array for key, array in (by_split[""] | named).items() if key != labels}
            own = named[labels].read() if labels else np.array("")
            sets.append(_Set(named[found[0]], own, split, beside))
    if any(named_label(key, expected.labels) for key in arrays) and not sets:
        tables = {key: array for key, array in arrays.items() if len(array.shape) > 1}
        sets = [_Set(array, np.array(key), "", by_split[""]) for key, array in tables.items()]
    if not sets:
        cause = f"none of its arrays ({', '.join(arrays)}) is known to hold the samples"
        raise bad_file(path, cause, "save it with np.savez(file, x=windows, y=labels)")
    shapes = {one.samples.shape[1:] for one in sets}
    for key, array in arrays.items():
        is_alike = array.shape[1:] in shapes and array.size > math.prod(array.shape[1:]) > 1
        is_read = (
            any(array is one.samples for one in sets)
            or set(words(key)) & set(_LABELS)
            or key == "arr_1"
        )
        if is_alike and not is_read:
            cause = f"{key!r} has the shape of samples too, and would be left out"
            raise bad_file(path, cause, "join it to them, or save it in a file of its own")
    return sets


def _takes(
    path: Path, samples: StoredArray, width: int, expected: Expected
) -> tuple[int, int, Iterator[Array]]:
    """The number and length of the takes, and pieces of [takes, samples, ...]."""
    found, shape, size = (
        f"its samples are {list(samples.shape)} of {samples.dtype}",
        samples.shape,
        expected.size,
    )
    if expected.is_camera:
        is_rgb = shape[-3:] == expected.sample_shape and samples.dtype == np.uint8
        if not is_rgb or len(shape) not in (4, 5) or not samples.size:
            frame = ", ".join(map(str, expected.sample_shape))
            raise bad_file(path, found, f"save [clips, frames, {frame}] of RGB uint8")
        if len(shape) == 4:
            return 1, shape[0], iter([samples.read()[None]])
        return shape[0], shape[1], samples.pieces()
    if expected.is_landmarks and shape[-2:] == (width // 2, 2):
        shape = (*shape[:-2], width)
    elif len(shape) == 4 and shape[3] == 1:
        shape = shape[:3]
    pieces = map(_as_float, samples.pieces())
    if samples.dtype.kind in "iuf" and samples.size:
        if (len(shape) == 3 and shape[2] == width) or shape[1:] == (size * width,):
            length = math.prod(shape[1:]) // width
            return shape[0], length, (piece.reshape(-1, length, width) for piece in pieces)
        if len(shape) < 3 and math.prod(shape[1:]) == width:
            return 1, shape[0], iter([_joined(pieces, samples.size).reshape(1, -1, width)])
        if shape[1:] == (width, size):
            return (
                shape[0],
                size,
                (piece.reshape(-1, width, size).swapaxes(1, 2) for piece in pieces),
            )
    cure = f"save [takes, samples, {width}], [windows, {size * width}] or [samples, {width}]"
    raise bad_file(path, found, cure)


def _as_float(piece: Array) -> Array:
    with np.errstate(over="ignore"):
        return piece.astype(np.float32, order="C")


def _joined(pieces: Iterator[Array], size: int) -> Array:
    """Concatenates pieces without holding them and the whole at once."""
    whole, start = np.empty(size, np.float32), 0
    for piece in pieces:
        whole[start : start + piece.size] = piece.ravel()
        start += piece.size
    return whole


@dataclass(frozen=True)
class _Marks:
    """What the other arrays say of the takes."""

    labels: Array
    """[takes, 1] or [takes, samples]."""
    splits: list[Split]
    """One for all, or one for each take."""
    rate_hz: float | None
    breaks: dict[int, float | None]
    """The samples at which the clock of a single take starts anew, and its rate from there."""
    is_reversed: bool

    def runs(self, first: int, count: int, length: int) -> Iterator[Run]:
        for take in range(first, first + count):
            row, split = self.labels[take], self.splits[take % len(self.splits)]
            changes = (np.flatnonzero(row[1:] != row[:-1]) + 1).tolist() if len(row) > 1 else []
            for start in sorted({0, *changes, *self.breaks}):
                yield Run(
                    (take - first) * length + start,
                    f"[{take or start}]" if self.breaks else f"[{take}]",
                    _text(row[start % len(row)].item()),
                    split,
                    continues=start > 0 and start not in self.breaks,
                    rate_hz=self.breaks.get(start) or self.rate_hz,
                )


def _marks(
    path: Path, one: _Set, count: int, length: int, expected: Expected, notes: Notes
) -> _Marks:
    labels = one.labels
    if labels.ndim > 1 and labels.shape[-1] == len(expected.labels) and _is_one_hot(labels):
        labels = labels.argmax(axis=-1)
    if labels.size not in (1, count, count * length):
        cause = f"it has {labels.size} labels for {count} takes of {length} samples"
        raise bad_file(path, cause, "give one label a take or one a sample, in an array `y`")
    labels = labels.reshape(count if labels.size > 1 else 1, -1)
    labels = np.broadcast_to(labels, (count, labels.shape[1]))
    splits = [one.split]
    if "split" in one.beside and not one.split:
        splits = list(map(parse_split, _texts(one.beside["split"].read())))
    if len(splits) not in (1, count):
        raise bad_file(
            path, f"it has {len(splits)} splits for {count} takes", "give one, or one a take"
        )
    rates = (one.beside[key] for key in _RATES if key in one.beside)
    rate = next(
        (float(r.read().item()) for r in rates if r.size == 1 and r.dtype.kind in "iuf"), None
    )
    clock = _clock(one, length) if count == 1 else None
    if not clock:
        return _Marks(labels, splits, rate, {}, False)
    if is_reversed := clock.runs_backwards:
        clock, labels = clock.reversed(), labels[:, ::-1]
    timing = read_clock(path, clock, np.zeros(length, bool), expected, notes)
    return _Marks(labels, splits, rate, timing, is_reversed)


def _clock(one: _Set, length: int) -> Clock | None:
    for array in one.beside.values():
        name = parse_name(array.member.removesuffix(".npy"))
        if name.role == "time" and array.size == length and array.dtype.kind in "iuf":
            return Clock(array.read().ravel().astype(np.float64), name.unit)
    return None


def _is_one_hot(labels: Array) -> bool:
    is_binary = labels.dtype.kind in "biuf" and np.isin(labels, (0, 1)).all()
    return bool(is_binary and (labels.sum(axis=-1) == 1).all())


def _text(item: object) -> str:
    return item.decode(errors="replace") if isinstance(item, bytes) else str(item)


def _texts(array: Array) -> list[str]:
    return list(map(_text, array.ravel().tolist()))

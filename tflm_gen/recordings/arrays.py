"""Reads NumPy's .npz: samples and labels in a pair of arrays, or an array for each label."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tflm_gen.errors import bad_file
from tflm_gen.ir.graph import Array
from tflm_gen.recordings.channels import channel_order
from tflm_gen.recordings.clock import Clock, read_clock
from tflm_gen.recordings.contents import Contents, Declared, Run
from tflm_gen.recordings.expected import Expected
from tflm_gen.recordings.notes import Notes
from tflm_gen.recordings.npz import StoredArray, list_arrays
from tflm_gen.recordings.recording import Split
from tflm_gen.recordings.spelling import Name, last_split, parse_name, parse_split, words
from tflm_gen.recordings.take_numbers import changes, spare_role, unclear_change

_SAMPLES = ("x", "data", "values", "windows", "samples", "inputs", "clips", "frames", "arr0")
_LABELS = ("y", "label", "labels", "target", "targets", "arr1")
_CLASS_NAMES = ("classes", "classnames", "labelnames", "names", "labels")
_RATES = ("ratehz", "rate", "fs", "samplerate", "samplingrate")
_LENGTHS = re.compile(
    r"(?:x|seq|sequence|take|true|valid|orig|original)?len(?:gth)?s?|(?:n|num)samples"
)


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
            spans = [slice(0, length)] * len(takes)
            if marks.lengths:
                spans = [
                    _unpadded(path, x, marks.lengths[i], i) for i, x in enumerate(takes, first)
                ]
                values = np.concatenate([x[span] for x, span in zip(takes, spans, strict=True)])
            values = values[:, list(names)] if names else values
            runs = list(marks.runs(first, spans))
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
    if any(expected.label_named(key) for key in arrays) and not sets:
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
        is_flat = len(shape) == 2 and expected.is_flat_take(shape[1] / width)
        if (len(shape) == 3 and shape[2] == width) or is_flat:
            length = math.prod(shape[1:]) // width
            return shape[0], length, (piece.reshape(-1, length, width) for piece in pieces)
        if len(shape) < 3 and math.prod(shape[1:]) == width:
            return 1, shape[0], iter([_joined(pieces, samples.size).reshape(1, -1, width)])
        if len(shape) == 3 and shape[1] == width and expected.is_flat_take(length := shape[2]):
            takes = (piece.reshape(-1, width, length).swapaxes(1, 2) for piece in pieces)
            return shape[0], length, takes
    cure = f"save [takes, samples, {width}], [windows, {size * width}] or [samples, {width}]"
    raise bad_file(path, found, cure)


def _unpadded(path: Path, take: Array, length: int, index: int) -> slice:
    """The take's own samples. Padding follows them or, as Keras has it, comes first."""
    spare = len(take) - length
    if spare <= 0:
        return slice(0, len(take))
    sides = ((slice(0, length), take[length:]), (slice(spare, len(take)), take[:spare]))
    blank = (own for own, padding in sides if not np.nan_to_num(padding).any())
    constant = (own for own, padding in sides if (padding == padding[0]).all())
    if own := next(blank, None) or next(constant, None):
        return own
    cause = f"take {index} is said to have {length} of its {len(take)} samples, but is not padded"
    raise bad_file(path, cause, "correct the array of lengths, or leave it out")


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
    """Where takes start in one array of samples, each with the rate that a clock gives it."""
    is_reversed: bool
    lengths: list[int]
    """Of each take without its padding. Empty if all of its samples count."""

    def runs(self, first: int, spans: list[slice]) -> Iterator[Run]:
        """The runs of these parts of the takes from `first` on, put end to end."""
        offset = 0
        for take, span in enumerate(spans, first):
            row, split = self.labels[take], self.splits[take % len(self.splits)]
            row = row[span] if len(row) > 1 else row
            changed = np.flatnonzero(changes(row)).tolist() if len(row) > 1 else [0]
            for start in sorted({*changed, *self.breaks}):
                yield Run(
                    offset + start,
                    f"[{take or start}]" if self.breaks else f"[{take}]",
                    _text(row[start % len(row)].item()),
                    split,
                    continues=start > 0 and start not in self.breaks,
                    rate_hz=self.breaks.get(start) or self.rate_hz,
                )
            offset += span.stop - span.start


def _marks(
    path: Path, one: _Set, count: int, length: int, expected: Expected, notes: Notes
) -> _Marks:
    labels = one.labels
    if labels.ndim > 1 and labels.shape[-1] == len(expected.labels) and _is_one_hot(labels):
        labels = labels.argmax(axis=-1)
    lengths = _lengths(path, one, count, length, expected)
    is_start, unknown = _starts(one, length, expected) if count == 1 else (np.ones(1, bool), {})
    if count == 1 and len(lengths) > 1:
        is_start[np.cumsum(lengths[:-1])], lengths = True, []
    starts = np.flatnonzero(is_start)
    if labels.size == len(starts) > 1:
        labels = labels.ravel()[np.cumsum(is_start) - 1]
    if labels.size not in (1, count, count * length):
        takes = (
            f"{count} takes of {length}"
            if len(starts) == 1
            else f"{len(starts)} takes with {length}"
        )
        cause = f"it has {labels.size} labels for {takes} samples"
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
    clock = _clock(one, length) if count == 1 and not lengths else None
    is_reversed = False
    if clock and (is_reversed := clock.runs_backwards):
        clock, labels = clock.reversed(), labels[:, ::-1]
        is_start = np.append(True, is_start[:0:-1])
        unknown = {key: values[::-1] for key, values in unknown.items()}
    breaks: dict[int, float | None] = dict.fromkeys((np.flatnonzero(is_start[1:]) + 1).tolist())
    if clock:
        breaks |= read_clock(path, clock, is_start, expected, notes)
    for key, values in unknown.items():
        explained = {*np.flatnonzero(changes(labels[0])).tolist(), *breaks}
        if not explained.issuperset(np.flatnonzero(changes(values)).tolist()):
            raise bad_file(
                path, unclear_change(key), "call it `take` if it does, and `skip` if not"
            )
    return _Marks(labels, splits, rate, breaks, is_reversed, lengths)


def _lengths(path: Path, one: _Set, count: int, length: int, expected: Expected) -> list[int]:
    """The stated lengths of takes that are padded, or that are put end to end."""
    key = next(filter(_LENGTHS.fullmatch, one.beside), None)
    if not key or not expected.fits_takes:
        return []
    lengths = one.beside[key].read().ravel()
    if len(lengths) == 1 < one.samples.shape[0]:
        return []  # A setting, such as the window's size.
    is_whole = lengths.dtype.kind in "iuf" and ((lengths >= 1) & (lengths == lengths.round())).all()
    if not is_whole or not (len(lengths) == count or (count == 1 and lengths.sum() == length)):
        cause = f"{key!r} does not give the lengths of its {count} takes of {length} samples"
        raise bad_file(path, cause, "give a whole number above 0 for each take, or leave it out")
    return [int(min(value, length)) for value in lengths.tolist()]


def _starts(one: _Set, length: int, expected: Expected) -> tuple[Array, dict[str, Array]]:
    """Whether each sample starts a take by the other arrays, and those that may say so too."""
    is_start, unknown = np.arange(length) == 0, {}
    for key, array in one.beside.items():
        if array is one.samples or array.shape not in ((length,), (length, 1)) or length < 2:
            continue
        name, values = parse_name(key), array.read().ravel()
        is_number = name.role == "counter" and values[0] == values[1]
        is_known = is_number or name.role in ("take", "group")
        role = "group" if is_known else spare_role(name, values, expected)
        if role == "group":
            is_start |= changes(values)
        elif role and name.role != "time":
            unknown[key] = values
    return is_start, unknown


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

"""Picks the spec's sensor out of a set that has a file or folder for each, as phone apps write."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from tflm_gen.errors import InputError, bad_file
from tflm_gen.recordings.contents import Declared
from tflm_gen.recordings.expected import Expected
from tflm_gen.recordings.files import TEXT_SUFFIXES, DataFile
from tflm_gen.recordings.notes import Notes
from tflm_gen.recordings.sensors import as_source, choose_sensors, is_asked_for, several_sensors
from tflm_gen.recordings.spelling import (
    MOTION,
    NO_NAME,
    VARIANTS,
    Name,
    parse_name,
    parse_split,
    sensors_in,
    spaced,
    words,
)

_UNKNOWN = "an unknown sensor"
"""Such a file is read, and refused unless its header names the spec's sensor."""


def of_spec_sensor(files: Sequence[DataFile], expected: Expected, notes: Notes) -> list[DataFile]:
    """Leaves out the files that are named after another sensor, and refuses two of one kind."""
    names = {file.path: _named_after(file, expected) for file in files}
    # Beside Accelerometer.csv, or one that the spec asks for, every table is some sensor's.
    exports = {
        path.parent
        for path, name in names.items()
        if name.text == path.stem and (_is_sensor(path.stem) or is_asked_for(name, expected))
    }
    for path, name in names.items():
        is_table = path.suffix.lower() in TEXT_SUFFIXES
        is_take = any(set(words(label)) <= set(words(path.stem)) for label in expected.labels)
        if path.parent in exports and is_table and not (name.text or is_take):
            is_known = parse_name(path.stem).sensor or expected.given.sensor
            names[path] = replace(name, text=path.stem, sensor="other" if is_known else _UNKNOWN)
    named = [
        name for name in dict.fromkeys(names.values()) if name.text and name.sensor != _UNKNOWN
    ]
    chosen = choose_sensors(named, expected)
    tables = [f.path for f in files if f.path.suffix.lower() in TEXT_SUFFIXES and not f.entry]
    kept = set(names.values()).difference(named).union(chosen)
    places = _places({path: names[path] for path in tables if names[path] in kept}, expected)
    if rivals := next(chain(_rivals(chosen, expected), places), None):
        raise InputError(
            several_sensors(rivals, next(p for p in names if names[p] in rivals).parent)
        )
    for path in (path for path, name in names.items() if name not in kept):
        cause = "passed over, as it is named after another sensor"
        notes.add(path, cause, "`recordings.sensor` chooses among them")
    sourced = [
        replace(file, source=as_source(names[file.path], expected))
        for file in files
        if names[file.path] in kept
    ]
    return _paired(sourced) if expected.kinds == {"accel", "gyro"} else sourced


def _paired(files: list[DataFile]) -> list[DataFile]:
    """Gives each accelerometer's table the gyroscope's whose path differs only in that."""
    groups: dict[tuple[str, ...], list[DataFile]] = {}
    for file in files:
        if file.source.sensor and file.path.suffix.lower() in TEXT_SUFFIXES:
            all_words = words(spaced(str(file.path.with_suffix(""))))
            rest = tuple(word for word in all_words if not (sensors_in(word) or word in VARIANTS))
            groups.setdefault(rest, []).append(file)
    pairs = [sorted(group, key=lambda file: file.source.sensor) for group in groups.values()]
    pairs = [pair for pair in pairs if [file.source.sensor for file in pair] == ["accel", "gyro"]]
    partners, taken = {a.path: b for a, b in pairs}, {b.path for _, b in pairs}
    return [replace(f, partner=partners.get(f.path)) for f in files if f.path not in taken]


def check_asked_sensor(file: DataFile, declared: Declared, expected: Expected) -> None:
    """Refuses a file if neither it nor its path names `recordings.sensor`. Our own need not."""
    asked = expected.given.sensor
    if not asked or declared.writer == "tflm-gen":
        return
    top, *folders = file.folders
    # The top folder holds every sensor of a set, unless it has one's name and no more.
    folders += [top] if words(top) in map(words, asked) else []
    names = (*map(parse_name, (file.path.stem, *folders)), *declared.channels, *declared.sources)
    if not any(is_asked_for(name, expected) for name in (file.source, *names)):
        cause = f"`recordings.sensor` is {', '.join(asked)}, but nothing in it or its path says so"
        cure = "correct the key, name the file after it, or list it in `recordings.ignore`"
        raise bad_file(file.path, cause, cure)


def _named_after(file: DataFile, expected: Expected) -> Name:
    """The sensor in a file's name, apart from its label, or else that of its folder."""
    labels = {word for label in expected.labels for word in words(label)}
    stem = file.path.stem
    folders = [name for name in reversed(file.folders) if _is_sensor(name)]
    for text in (stem, *folders):
        own = [s for s in sensors_in(text) if not any(s in sensors_in(word) for word in labels)]
        name = parse_name(text)
        if len(own) == 1 or is_asked_for(name, expected):
            sensor = own[0] if len(own) == 1 else ""
            # In a longer name, `user` is as likely a person.
            is_bare = _is_sensor(text) and name.number is None
            variants = name.qualifiers & (VARIANTS if is_bare else VARIANTS - labels - {"user"})
            return replace(NO_NAME, text=text, sensor=sensor, qualifiers=variants)
    return NO_NAME


def _is_sensor(text: str) -> bool:
    """Whether it is a sensor's name and no more."""
    name = parse_name(text)
    return bool(sensors_in(text)) and name.sensor in MOTION and name.qualifiers <= VARIANTS


def _places(names: dict[Path, Name], expected: Expected) -> Iterator[list[Name]]:
    """Groups of one folder's files, such as wrist_acc and ankle_acc, that may be two sensors'.

    Their names differ in more than labels, splits and numbers, and the spec asks for neither.
    """
    labels = {word for label in expected.labels for word in words(label)}
    groups: dict[tuple[Path, str], dict[frozenset[str], Name]] = {}
    for path, name in names.items():
        if name.text == path.stem and name.sensor in MOTION and not expected.given.sensor:
            own = parse_name(name.text).qualifiers - labels
            place = frozenset(word for word in own if not (word.isdecimal() or parse_split(word)))
            groups.setdefault((path.parent, name.sensor), {})[place] = name
    return (list(group.values()) for group in groups.values() if len(group) > 1)


def _rivals(names: list[Name], expected: Expected) -> Iterator[list[Name]]:
    """Groups of different sensors that could each supply the same channels."""
    for kind in expected.kinds or [""]:
        outputs = {(n.sensor, n.qualifiers): n for n in names if n.sensor == kind or not kind}
        if len(outputs) > 1:
            yield list(outputs.values())

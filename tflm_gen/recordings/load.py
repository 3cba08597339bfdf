"""Loads recordings from files and folders, in whichever form they are."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from pathlib import Path

import numpy as np

from tflm_gen.errors import InputError, Problem, bad_file, refuse
from tflm_gen.pipeline.spec import Spec
from tflm_gen.recordings.agreement import check_landmarks, check_values
from tflm_gen.recordings.console import is_console_log, read_console_log
from tflm_gen.recordings.contents import Contents
from tflm_gen.recordings.edge_impulse import read_sample
from tflm_gen.recordings.expected import Expected, expected_by
from tflm_gen.recordings.files import DataFile, find_files, ignore_cure, lacks_numbers
from tflm_gen.recordings.gravity_check import GravityCheck
from tflm_gen.recordings.label_files import labelled_runs
from tflm_gen.recordings.notes import Notes
from tflm_gen.recordings.pauses import PauseFinder
from tflm_gen.recordings.recording import Recording, Split
from tflm_gen.recordings.rotations import pattern_for, turned_by_axes
from tflm_gen.recordings.sensor_files import check_asked_sensor, of_spec_sensor
from tflm_gen.recordings.spelling import last_split
from tflm_gen.recordings.takes import check_place, cut_takes, spec_labels
from tflm_gen.recordings.text.lines import read_blocks
from tflm_gen.recordings.text.table import Text, read_pair, read_table
from tflm_gen.recordings.units import UnitConverter


def load_recordings(
    spec: Spec, *paths: str | Path, label: str | None = None, split: Split | None = None
) -> list[Recording]:
    """Every take in these files and folders, in the spec's channel order, units and rate.

    `label` is for files that do not hold their own, and `split` keeps only that part of a set.
    Raises InputError for what cannot be read without a guess, and warns of what looks faulty.
    """
    loader = Loader(spec, [Path(path) for path in paths], label, split)
    recordings = list(loader.recordings(loader.files()))
    loader.notes.warn()
    return recordings


@dataclass
class Loader:
    """Reads one file at a time, for callers that need not hold them all."""

    spec: Spec
    paths: Sequence[Path]
    label: str | None = None
    split: Split | None = None
    notes: Notes = field(default_factory=Notes)
    samples_read: int = 0
    _splits: set[Split] = field(default_factory=set)

    @cached_property
    def expected(self) -> Expected:
        return expected_by(self.spec)

    @cached_property
    def _units(self) -> UnitConverter:
        return UnitConverter(self.expected, self.notes)

    @cached_property
    def _gravity(self) -> GravityCheck:
        return GravityCheck(self.spec)

    @cached_property
    def pauses(self) -> PauseFinder:
        return PauseFinder(self.spec)

    def files(self) -> list[DataFile]:
        """The files under the paths, each once."""
        found: dict[Path, DataFile] = {}
        for path in self.paths:
            try:
                files = find_files(path, self.expected, self.notes)
            except OSError as error:
                raise InputError(_unreadable(path, error)) from None
            found |= {file.path.resolve(): file for file in files}
        return of_spec_sensor(list(found.values()), self.expected, self.notes)

    def recordings(
        self, files: list[DataFile], advance: Callable[[int], None] = lambda _: None
    ) -> Iterator[Recording]:
        """Reads every file, and raises the problems of all the bad ones at the end."""
        label = self.label and known_label(self.label, self.expected)
        problems = Notes()
        for file in files:
            try:
                yield from self._read(file, label, advance)
            except (InputError, OSError, MemoryError) as error:
                for problem in (
                    error.problems
                    if isinstance(error, InputError)
                    else [_unreadable(file.path, error)]
                ):
                    place = f"{problem.file}:{problem.line}" if problem.line else problem.file
                    problems.add(place or file.path, problem.cause, problem.cure)
        refuse(problems.problems())
        place = ", ".join(map(str, self.paths))
        self._units.conclude(place)
        self._gravity.conclude(self.notes)
        self.notes.include(self.pauses.undivided)
        if not self._splits:
            nothing = Problem("no recordings are here", "name CSV, text, .npz or JSON files")
            raise InputError(replace(nothing, file=place), *self.notes.problems())
        if self.split and self.split not in self._splits:
            cause = f"no recording is in the {self.split} split"
            raise InputError(Problem(cause, f"put them in a folder `{self.split}`", file=place))

    def _read(
        self, file: DataFile, label: str | None, advance: Callable[[int], None]
    ) -> Iterator[Recording]:
        own_labels: set[str] = set()
        own_splits: set[Split] = set()
        for contents in self._contents(file, advance):
            check_asked_sensor(file, contents.declared, self.expected)
            labels = spec_labels(file, contents, self.expected)
            own_labels |= set(labels.values()) - {""}
            if contents.declared.writer == "tflm-gen":
                own_splits |= {run.split for run in contents.runs if run.split}
            default_split = last_split((*file.folders, file.path.stem))
            splits = {run.split or default_split for run in contents.runs}
            self._splits |= splits
            if self.split and self.split not in splits:
                continue
            self._prepare(file.path, contents)
            for take in cut_takes(file, contents, labels, self.expected, label, self.notes):
                if self.split in (None, take.split):
                    self.samples_read += len(take.values)
                    self._gravity.add(take := self.pauses.divided(take))
                    yield take
        # Edge Impulse keeps a sample's name when it is given another label.
        if not file.entry:
            check_place(file, own_labels, own_splits, self.spec)

    def _prepare(self, path: Path, contents: Contents) -> None:
        """Converts the values to the spec's units, and checks them."""
        values = contents.values
        if not np.isfinite([values.min(), values.max()]).all():
            sample = int(np.argmin(np.isfinite(values).all(axis=1)))
            run = contents.runs[bisect_right([run.start for run in contents.runs], sample) - 1]
            cause = f"sample {sample - run.start} from here on is not a finite number"
            raise InputError(Problem(cause, "correct or remove it", file=f"{path}{run.place}"))
        self._units.convert(path, contents)
        if (pattern := pattern_for(self.spec, path)) is not None:
            axes = self.spec.recordings.axes[pattern]
            contents.values = turned_by_axes(path, values, self.expected.channels, axes)
        check_values(path, contents, self.expected, self.notes)
        if self.spec.landmarks and self.spec.landmarks.clip:
            check_landmarks(path, values)

    def _contents(self, file: DataFile, advance: Callable[[int], None]) -> Iterator[Contents]:
        path, suffix = file.path, file.path.suffix.lower()
        if suffix == ".npz":
            from tflm_gen.recordings.arrays import read_arrays

            advance(path.stat().st_size)
            yield from read_arrays(path, self.expected, self.notes)
        elif self.expected.is_camera:
            raise bad_file(path, "the spec's sensor is a camera", "give its clips as .npz files")
        elif suffix == ".json":
            advance(path.stat().st_size)
            yield read_sample(path, file.entry, self.expected)
        elif contents := self._text(file, advance):
            if file.entry and not any(run.label for run in contents.runs):
                contents.runs = file.entry.label_runs(contents.runs, len(contents.values))
            elif file.labels and not any(run.label for run in contents.runs):
                contents.runs = labelled_runs(contents.runs, file.labels, self.expected.labels)
            yield contents
        elif lacks_numbers(path, self.expected):
            self.notes.add(path, "it has no rows of numbers", ignore_cure(path.name))
        else:
            cure = f"write one sample or one window a line or, {ignore_cure(path.name)}"
            raise bad_file(path, "its numbers are in no known form of row", cure)

    def _text(self, file: DataFile, advance: Callable[[int], None]) -> Contents | None:
        blocks = read_blocks(file.path, advance)
        if not (head := next(blocks, None)):
            return None
        if is_console_log(head.text):
            lines = chain.from_iterable(block.lines for block in chain([head], blocks))
            return read_console_log(file.path, lines, self.spec, self.notes)
        text = Text(file.path, head, blocks, file.source)
        if not (partner := file.partner):
            return read_table(text, self.expected, self.notes)
        blocks = read_blocks(partner.path)
        if not (head := next(blocks, None)):
            raise bad_file(partner.path, "it is empty", "record both sensors again")
        texts = [text, Text(partner.path, head, blocks, partner.source)]
        return read_pair(texts, self.expected, self.notes)


def known_label(label: str, expected: Expected) -> str:
    """A label that the user typed, as the spec spells it."""
    if found := expected.label_named(label):
        return found
    cause = f"{label!r} is not one of the spec's labels"
    raise InputError(Problem(cause, expected.label_cure(label)))


def _unreadable(path: Path, error: OSError | MemoryError) -> Problem:
    if isinstance(error, MemoryError):
        return Problem(
            "it does not fit in the memory", "split it into several files", file=str(path)
        )
    cause = f"it cannot be read ({error.strerror})"
    return Problem(cause, "check the path and its permissions", file=str(error.filename or path))

"""Cuts a file's contents into recordings, each with its labels as the spec spells them."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache

from tflm_gen.errors import Problem, bad_file, refuse
from tflm_gen.pipeline.spec import Spec
from tflm_gen.recordings.contents import Contents, Run
from tflm_gen.recordings.expected import Expected
from tflm_gen.recordings.files import DataFile
from tflm_gen.recordings.labels import (
    cell_label,
    class_number,
    dated_folder_label,
    name_labels,
    named_label,
    path_label,
)
from tflm_gen.recordings.notes import Notes
from tflm_gen.recordings.recording import BACKGROUND, Recording, Span, Split
from tflm_gen.recordings.resampling import at_spec_rate
from tflm_gen.recordings.spelling import last_split, named_person

_SHOWN_LABELS = 5


def cut_takes(
    file: DataFile,
    contents: Contents,
    labels: dict[str, str],
    expected: Expected,
    label: str | None,
    notes: Notes,
) -> Iterator[Recording]:
    """Cuts a file into recordings. `label` is for takes that the file does not label."""

    @cache
    def default_label() -> str:
        found = label or path_label(file.path, file.folders, expected.labels, notes)
        found = found or path_label(file.path, file.folders, expected.background, notes)
        found = found or dated_folder_label(file.folders, expected.known_labels)
        if not found:
            cause = "neither its name, its folder nor a column gives one of the spec's labels"
            cure = f"name one after its label ({', '.join(expected.labels[:12])}), "
            raise bad_file(
                file.path, cause, f"{cure}or `{BACKGROUND}` if it holds no gesture, or pass --label"
            )
        return found

    split = last_split((*file.folders, file.path.stem))
    person = named_person((*file.folders, file.path.stem))
    for first, last, spans in _streams(contents, labels, expected.size):
        start, end = spans[0].start, spans[-1].end
        source = f"{file.path}{first.place}"
        values, own_split = contents.values[start:end], first.split or split
        take = Recording(
            "",
            values,
            source,
            own_split,
            (),
            first.follows_loss,
            last.precedes_loss,
            first.is_calibrated,
            first.person or person,
        )
        spans = [Span(span.label, span.start - start, span.end - start) for span in spans]
        yield at_spec_rate(_recording(take, spans, default_label), first.rate_hz, expected, notes)


def check_place(file: DataFile, labels: set[str], splits: set[Split], spec: Spec) -> None:
    """Refuses a file whose own label or split is not the one that its folder or name gives.

    One of the two is out of date, as when a file was moved to correct it.
    """
    gestures = set(filter(spec.is_gesture, labels)) or labels
    # `collect` saves every label to a folder that is named after the spec.
    folders = (name for name in reversed(file.folders) if name != spec.name)
    claims = {
        "folder": next(filter(None, (named_label(name, spec.labels) for name in folders)), None),
        "name": next(iter(name_labels(file.path, spec.labels)), None),
    }
    for place, claim in claims.items():
        if claim and len(gestures) == 1 and claim not in labels:
            cause = f"it labels itself {min(gestures)!r}, but its {place} says {claim!r}"
            raise bad_file(file.path, cause, f"correct the label in the file, or its {place}")
    if len(splits) == 1 and (claim := last_split(file.folders)) not in ("", *splits):
        cause = f"it says that it is for {min(splits)}, but its folder is for {claim}"
        raise bad_file(file.path, cause, "correct or remove its line `# split:`, or move it back")


def _recording(take: Recording, spans: list[Span], default: Callable[[], str]) -> Recording:
    labelled = tuple(span for span in spans if span.label)
    # A spreadsheet's merged cell labels only the first row of its take.
    is_merged = len(spans) == 2 and labelled == (Span(spans[0].label, 0, 1),)
    if len(spans) == 1 or is_merged:
        return replace(take, label=spans[0].label or default())
    return replace(take, spans=labelled)


def _streams(
    contents: Contents, labels: dict[str, str], size: int
) -> Iterator[tuple[Run, Run, list[Span]]]:
    """Each unbroken stretch: its first and last run, and a span for each change of label."""
    streams: list[list[tuple[Run, Run, Span]]] = []
    ends = [*(run.start for run in contents.runs[1:]), len(contents.values)]
    for run, end in zip(contents.runs, ends, strict=True):
        span = Span(labels[run.label], run.start, end)
        if not run.continues or not streams:
            streams.append([(run, run, span)])
        elif streams[-1][-1][2].label == span.label:
            first = streams[-1][-1][0]
            streams[-1][-1] = (first, run, replace(span, start=first.start))
        else:
            streams[-1].append((run, run, span))
    for stream in streams:
        # Windows that were put end to end were never one movement.
        if all(span.label and span.end - span.start == size for *_, span in stream):
            yield from ((first, last, [span]) for first, last, span in stream)
        else:
            yield stream[0][0], stream[-1][1], [span for *_, span in stream]


def spec_labels(file: DataFile, contents: Contents, expected: Expected) -> dict[str, str]:
    """The spec's label for each label in the file."""
    places = {run.label: run.place for run in reversed(contents.runs) if run.label}
    has_numbers = any(class_number(text) is not None for text in places)
    names = _class_names(file, contents, expected) if has_numbers else {}
    labels = {text: _cell_label(text, expected, names) for text in reversed(places)}
    unknown = [text for text, label in labels.items() if not label]
    refuse(
        _unknown(f"{file.path}{places[text]}", text, expected, names)
        for text in unknown[:_SHOWN_LABELS]
    )
    if contents.labels_are_guessed:
        named = path_label(file.path, file.folders, expected.labels, Notes())
        if named and set(labels.values()) != {named}:
            cause = f"its name says {named!r}, but a column without a heading gives other classes"
            cure = "call that column `label` or `take`, in a header row or in `recordings.columns`"
            raise bad_file(file.path, cause, cure)
    return labels | {"": ""}


def _cell_label(text: str, expected: Expected, names: dict[int, str]) -> str:
    number = class_number(text)
    spelt = text if number is None else names.get(number, text)
    return cell_label(text, expected.labels, names) or named_label(spelt, expected.background) or ""


def _class_names(file: DataFile, contents: Contents, expected: Expected) -> dict[int, str]:
    names, *others = [contents.class_names] if contents.class_names else file.class_lists or [{}]
    if any(other != names for other in others):
        cause = "the lists of classes beside it differ"
        raise bad_file(file.path, cause, "keep one, or name the others in `recordings.ignore`")
    if expected.is_model_only and all(label.isdecimal() for label in expected.labels):
        return {}
    if names and not any(named_label(name, expected.labels) for name in names.values()):
        cause = (
            f"its classes are called {', '.join([*names.values()][:12])}, unlike the spec's labels"
        )
        raise bad_file(file.path, cause, "give them the same names in both")
    return names


def _unknown(place: str, text: str, expected: Expected, names: dict[int, str]) -> Problem:
    number = class_number(text)
    if number is not None and number in names:
        text = names[number]
    elif number is not None:
        cause = f"class {number} is not one of the spec's {len(expected.labels)} labels"
        return Problem(cause, "count them from 0, or write their names", file=place)
    cause = f"{text[:63]!r} is not one of the spec's labels"
    return Problem(cause, expected.label_cure(text[:63]), file=place)

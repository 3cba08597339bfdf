"""Which of a spec's labels a cell, a class number or a file's name means."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path

from tflm_gen.errors import bad_file
from tflm_gen.recordings.notes import Notes
from tflm_gen.recordings.spelling import sensors_in, words

_FILLER = re.compile(
    r"\d+|output|data|dataset|log|raw|imu|gesture|class|label|recordings?|samples?|take|session"
    r"|person|user|subject|copy|train|training|test|testing|val|validation"
)
"""Words of a file's name that say nothing about its class."""

_CLASS_NUMBER = re.compile(r"\d{1,9}(?:[.,]0*|(?:[.,]\d*)?[eE]\+?0?\d)?", re.ASCII)


@lru_cache(maxsize=4096)
def named_label(text: str, labels: tuple[str, ...]) -> str | None:
    """The label that `text` spells, if need be in another case or with other separators."""
    if text in labels:
        return text
    alike = [label for label in labels if _folded(label) == _folded(text)]
    return alike[0] if len(alike) == 1 else None


def cell_label(text: str, labels: tuple[str, ...], class_names: Mapping[int, str]) -> str | None:
    """The label that a cell means. A number counts from 0, unless the labels are numbers."""
    if label := named_label(text, labels):
        return label
    if (number := class_number(text)) is None:
        return None
    if class_names:
        return named_label(class_names[number], labels) if number in class_names else None
    if any(label.isdecimal() for label in labels):
        return named_label(str(number), labels)
    return labels[number] if number < len(labels) else None


def class_number(text: str) -> int | None:
    if not _CLASS_NUMBER.fullmatch(text):
        return None
    number = float(text.replace(",", "."))
    return int(number) if number.is_integer() else None


def path_label(path: Path, folders: Sequence[str], labels: tuple[str, ...], notes: Notes) -> str:
    """The label of the nearest folder that has one, or else of the file's name, or ""."""
    for name in (*reversed(folders), path.stem, path.name.partition(".")[0]):
        if label := named_label(name, labels):
            _check_folder(path, label, labels)
            return label
    name_words = words(path.stem)
    while name_words:
        starting = [label for label in labels if _starts(name_words, words(label))]
        if starting:
            label = max(starting, key=lambda label: len(words(label)))
            _check_rest(path, label, name_words[len(words(label)) :], labels, notes)
            return label
        # `double_tap` is not `tap`, but `output_tap` is.
        name_words = name_words[1:] if _FILLER.fullmatch(name_words[0]) else ()
    return ""


def dated_folder_label(folders: Sequence[str], labels: tuple[str, ...]) -> str:
    """The label of the nearest folder such as `circle-2024-05-01`, as phone apps name them."""
    found = (name_labels(Path(f"{name}.csv"), labels) for name in reversed(folders))
    return next((named[0] for named in found if len(named) == 1), "")


def name_labels(path: Path, labels: tuple[str, ...]) -> list[str]:
    """The labels that a file's name spells, if it has nothing else but numbers and filler words."""
    telling = tuple(word for word in words(path.stem) if not _FILLER.fullmatch(word))
    return [label for label in labels if telling and words(label) == telling]


def _check_folder(path: Path, label: str, labels: tuple[str, ...]) -> None:
    """Refuses a file whose name gives another label than its folder does."""
    named = name_labels(path, labels)
    if named and label not in named and words(label) != words(path.stem):
        cause = f"its folder says {label!r}, but its name says {named[0]!r}"
        raise bad_file(path, cause, "rename the one that is wrong")


def _starts(name: tuple[str, ...], label: tuple[str, ...]) -> bool:
    return bool(label) and name[: len(label)] == label


def _check_rest(
    path: Path, label: str, rest: tuple[str, ...], labels: tuple[str, ...], notes: Notes
) -> None:
    telling = [word for word in rest if not (_FILLER.fullmatch(word) or sensors_in(word))]
    twins = [other for other in labels if other != label and words(other) == words(label)]
    if others := twins + [other for other in labels if other.casefold() in telling]:
        cause = f"its name could mean {label!r} or {others[0]!r}"
        raise bad_file(path, cause, "put it in a folder named after its label")
    if telling:
        cause = f"read as {label!r}, since the name starts so"
        notes.add(path, cause, "move it away if it holds another gesture")


def _folded(text: str) -> str:
    return re.sub(
        r"(?<=\w)[\s_-]+(?=\w)", "", unicodedata.normalize("NFKC", text).casefold().strip()
    )

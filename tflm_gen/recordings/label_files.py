"""Labels in a file of their own, as in X_train.csv and y_train.csv."""

import re
from dataclasses import replace
from pathlib import Path

from tflm_gen.recordings.contents import Run, bad_file
from tflm_gen.recordings.labels import class_number, named_label
from tflm_gen.recordings.text.lines import read_blocks

_LONE_X = re.compile(r"(?<![^\W_])x(?![^\W_])", re.IGNORECASE)


def label_file(path: Path, labels: tuple[str, ...]) -> Path | None:
    """The file beside it with a y for the x in its name, if that starts with a column of labels."""
    for letter in "yY" if _LONE_X.search(path.stem) else ():
        other = path.with_stem(_LONE_X.sub(letter, path.stem))
        head = next(read_blocks(other), None) if other.is_file() else None
        cells = _cells(head.lines, labels) if head else []
        if cells and all(_is_label(cell, labels) for cell in cells):
            return other
    return None


def labelled_runs(runs: list[Run], path: Path, labels: tuple[str, ...]) -> list[Run]:
    """The runs, each with its line of the label file."""
    cells = _cells([line for block in read_blocks(path) for line in block.lines], labels)
    if len(cells) != len(runs):
        cause = f"it has {len(cells)} labels, and the file of samples has {len(runs)} takes"
        raise bad_file(path, cause, "give each window or take one line here")
    return [replace(run, label=cell) for run, cell in zip(runs, cells, strict=True)]


def _cells(lines: list[str], labels: tuple[str, ...]) -> list[str]:
    """Without any heading."""
    cells = [cell for line in lines if (cell := line.strip(' \t,;"'))]
    return cells[1:] if cells and not _is_label(cells[0], labels) else cells


def _is_label(cell: str, labels: tuple[str, ...]) -> bool:
    return class_number(cell) is not None or bool(named_label(cell, labels))

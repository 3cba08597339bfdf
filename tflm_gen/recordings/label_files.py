"""Labels in a file of their own, as in X_train.csv and y_train.csv."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby, islice
from pathlib import Path

from tflm_gen.errors import bad_file, suggest
from tflm_gen.recordings.contents import Run
from tflm_gen.recordings.labels import class_number, named_label
from tflm_gen.recordings.spelling import parse_name, parse_split, words
from tflm_gen.recordings.text.dialect import DELIMITERS, is_counted, split_line, trimmed
from tflm_gen.recordings.text.lines import read_blocks

_LONE_X = re.compile(r"(?<![^\W_])x(?![^\W_])", re.IGNORECASE)
_BITS = {"false": 0, "true": 1}


@dataclass(frozen=True)
class LabelFile:
    path: Path
    samples: Path
    """The file that it labels."""


@dataclass(frozen=True)
class _Column:
    cells: list[str]
    """Without any heading that is plainly one."""
    may_be_headed: bool = False
    """The first cell is from a line such as `0`, which is how pandas heads an unnamed column."""


def label_file(path: Path, labels: tuple[str, ...]) -> LabelFile | None:
    """The file beside it with a y for the x in its name, if that holds labels or is named so."""
    for letter in "yY" if _LONE_X.search(path.stem) else ():
        other = path.with_stem(_LONE_X.sub(letter, path.stem))
        head = next(read_blocks(other), None) if other.is_file() else None
        column = _column(head.lines, labels) if head else None
        holds_labels = column and column.cells and _are_labels(column.cells, labels)
        if holds_labels or (head and _is_training_set(path)):
            return LabelFile(other, path)
    return None


def _is_training_set(path: Path) -> bool:
    """Whether it is named like X_train.csv, and is not one of three axes."""
    name = words(path.stem)
    has_z = any(path.with_stem(_LONE_X.sub(letter, path.stem)).exists() for letter in "zZ")
    return len(name) == 2 and any(map(parse_split, name)) and not has_z


def labelled_runs(runs: list[Run], file: LabelFile, labels: tuple[str, ...]) -> list[Run]:
    """The runs with their labels, of which the file has one a take or one a sample."""
    lines = [line for block in read_blocks(file.path) for line in block.lines]
    column = _column(lines, labels)
    if not column:
        cause = "its rows are neither one label each, nor one-hot with a column for each label"
        raise bad_file(file.path, cause, "write one label a line, under at most a header")
    for cell in (cell for cell in dict.fromkeys(column.cells) if not _are_labels([cell], labels)):
        line = next((number for number, text in enumerate(lines, 1) if cell in text), 0)
        cause = f"{cell[:63]!r} is not one of the spec's labels"
        raise bad_file(file.path, cause, suggest(cell[:63], labels), line)
    cells, samples = column.cells, sum(run.samples for run in runs)
    has_spare_line = column.may_be_headed and len(cells) - 1 in (len(runs), samples)
    if has_spare_line and len(cells) not in (len(runs), samples):
        # A take may as well be missing, and then every label after it would be another's.
        is_unlike = not all(map(str.isdecimal, cells))
        if not is_unlike and not _has_counted_header(file.samples):
            cause = "it has one line too many, and the first may be a label or pandas' header"
            cure = f"remove a header, or else find the take that {file.samples.name} lacks"
            raise bad_file(file.path, cause, cure, 1)
        cells = cells[1:]
    cells = cells[::-1] if runs[0].is_reversed else cells
    if len(cells) == len(runs):
        return [replace(run, label=cell) for run, cell in zip(runs, cells, strict=True)]
    if len(cells) == samples:
        return [part for run in runs for part in _by_sample(run, cells)]
    takes = "one unbroken take" if len(runs) == 1 else f"{len(runs)} takes"
    cause = f"it has {len(cells)} labels, and {file.samples.name} has {takes}"
    cause += f" of {samples} samples in all" if samples else ""
    cure = "give each take or each sample one line here"
    cure += ", or put a blank line between the takes there" if len(runs) == 1 else ""
    raise bad_file(file.path, cause, cure)


def _by_sample(run: Run, cells: list[str]) -> Iterator[Run]:
    end = run.start + run.samples
    for label, alike in groupby(cells[run.start : end]):
        count = len(list(alike))
        precedes_loss = run.precedes_loss and run.start + count == end
        yield replace(run, label=label, samples=count, precedes_loss=precedes_loss)
        run = replace(run, start=run.start + count, continues=True, follows_loss=False)


def _has_counted_header(path: Path) -> bool:
    lines = (line for block in islice(read_blocks(path), 1) for line in block.lines)
    return is_counted(re.findall(r'[^\s,;|"]+', next(lines, "")))


def _column(lines: list[str], labels: tuple[str, ...]) -> _Column | None:
    """Reads a label on each line, perhaps after an index, or one-hot rows. None for other rows."""
    lines = [line for line in lines if line.strip(' \t,;"')]
    if not lines:
        return _Column([])
    delimiter = next((one for one in DELIMITERS if one in lines[-1].strip()), ",")
    rows = [trimmed(split_line(line, delimiter)) for line in lines]
    if len(rows) > 1 and not rows[0][0] and all(row[0].isdecimal() for row in rows[1:]):
        # pandas gives its index no heading.
        return _table([row[1:] for row in rows[1:]], rows[0][1:], labels)
    cells = [line.strip(' \t,;"') for line in lines]
    body = cells if _are_labels(cells[:1], labels) else cells[1:]
    is_wide = len(rows[-1]) > 1 and delimiter != " "
    if _are_labels(body, labels) or not (is_wide or _bits(rows[-1])[1:]):
        return _Column(body, cells[0] == "0")
    is_headed = not _bits(rows[0]) and not (rows[0][0].isdecimal() and len(rows[0]) == 2)
    header, rows = (rows[0], rows[1:]) if is_headed else ([], rows)
    if column := _table(rows, header, labels):
        return replace(column, may_be_headed=not header and is_counted(rows[0]))
    roles = [parse_name(cell).role for cell in header]
    # Rows that have a key of their own may be in another order than the samples.
    if roles.count("label") == 1 and not {"counter", "take"} & set(roles):
        place = roles.index("label")
        return _table([row[place : place + 1] for row in rows], [], labels)
    index = [row[0] for row in rows]
    if is_counted(index) or is_counted(["0", *index]):
        return _table([row[1:] for row in rows], header[1:], labels)
    return None


def _table(rows: list[list[str]], header: list[str], labels: tuple[str, ...]) -> _Column | None:
    if all(len(row) == 1 for row in rows):
        return _Column([row[0] for row in rows])
    # One-hot columns are in the order of the classes, unless the header names them.
    names = header or [str(number) for number in range(len(labels))]
    bits = list(map(_bits, rows))
    if all(len(row) == len(names) and sum(row) == 1 for row in bits):
        return _Column([names[row.index(1)] for row in bits])
    return None


def _bits(cells: list[str]) -> list[int]:
    """The cells as numbers. Empty unless each is 0 or 1."""
    bits = [_BITS.get(cell.lower(), class_number(cell)) for cell in cells]
    return [bit or 0 for bit in bits] if set(bits) <= {0, 1} else []


def _are_labels(cells: list[str], labels: tuple[str, ...]) -> bool:
    return all(class_number(cell) is not None or named_label(cell, labels) for cell in set(cells))

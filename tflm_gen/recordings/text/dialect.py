"""How a table separates its cells, and what its first rows look like."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress, zip_longest

DELIMITERS = ";\t,| "
_SAMPLED_ROWS = 100
_SAMPLED_CELLS = 5000

_NUMBER = re.compile(r"[-+]?+(?:\d++(?:\.\d*+|,\d++)?+|[.,]\d++)(?:[eE][-+]?+\d++)?+")
_TOKEN = re.compile(r'[^\s,;|"]+')
_NUMBER_TOKEN = re.compile(
    r'(?<![^\s,;|"])[-+]?(?:\.?\d[\d.]*+(?:e[-+]?\d+)?|nan|inf|ovf)(?![^\s,;|"])', re.IGNORECASE
)


@dataclass(frozen=True)
class Sample:
    """The first rows of a table. They only suggest its form, to which every row is then held."""

    delimiter: str
    rows: dict[int, list[str]]
    """By the index of their lines."""
    numeric: tuple[int, ...]
    """The columns that hold numbers."""

    @property
    def first(self) -> int:
        return min(self.rows)

    @cached_property
    def width(self) -> int:
        """The count of columns, without the empty cells that spreadsheets pad with."""
        return max((n for n, cells in enumerate(self._columns, 1) if cells), default=0)

    def column(self, index: int) -> list[str]:
        """Its cells that are not empty."""
        return self._columns[index] if index < len(self._columns) else []

    @cached_property
    def _columns(self) -> list[list[str]]:
        return [[*filter(None, cells)] for cells in zip_longest(*self.rows.values())]


def split_lines(lines: Sequence[str], delimiter: str) -> list[list[str]]:
    """The cells of each line. A space stands for any run of white space."""
    if delimiter == " ":
        lines = [line.replace("\t", " ").strip() for line in lines]
    if delimiter != ";" and ";" in "".join(lines):
        lines = [line.rstrip("; ") for line in lines]
    try:
        rows = list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
    except csv.Error:
        rows = []
    if len(rows) == len(lines):
        return rows
    # An open quote has swallowed the lines after it, or a cell is longer than any number or name.
    return [split_lines([line], delimiter)[0] for line in lines] if lines[1:] else [list(lines)]


def split_line(line: str, delimiter: str) -> list[str]:
    return [cell.strip() for cell in split_lines([line], delimiter)[0]]


def trimmed(cells: list[str]) -> list[str]:
    """A row without the empty cells at its end."""
    count = len(cells)
    while count and not cells[count - 1].strip():
        count -= 1
    return cells[:count]


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def is_counted(cells: list[str]) -> bool:
    """Whether the cells are 0, 1 and so on."""
    return cells == [str(index) for index in range(max(2, len(cells)))]


def to_number(cell: str) -> float:
    return float(cell.replace(",", "."))


def count_numbers(line: str) -> tuple[int, int]:
    """How many of a line's words are numbers, of how many, whatever its delimiter."""
    return len(_NUMBER_TOKEN.findall(line)), len(_TOKEN.findall(line))


def sample_rows(lines: Iterable[tuple[int, str]], least: int) -> Sample | None:
    """The commonest form of row among these numbered lines, if any has `least` numbers."""
    candidates: dict[int, str] = {}
    cells = 0
    for index, line in lines:
        numbers, words = count_numbers(line)
        if numbers >= least:
            candidates[index] = line
            cells += words
        if len(candidates) >= _SAMPLED_ROWS or (len(candidates) > 8 and cells > _SAMPLED_CELLS):
            break
    text = "".join(candidates.values())
    delimiters = [delimiter for delimiter in DELIMITERS if delimiter in text] or [","]
    samples = (_commonest(delimiter, candidates) for delimiter in delimiters)
    return max(filter(None, samples), key=lambda s: len(s.rows) * len(s.numeric), default=None)


def _commonest(delimiter: str, lines: dict[int, str]) -> Sample | None:
    cells = split_lines(list(lines.values()), delimiter)
    rows = {index: [*map(str.strip, row)] for index, row in zip(lines, cells, strict=True)}
    forms = {
        index: tuple(compress(range(len(row)), map(_NUMBER.fullmatch, row)))
        for index, row in rows.items()
    }
    counts = Counter(forms.values())
    if not (best := max(counts, key=lambda form: counts[form] * len(form), default=())):
        return None
    return Sample(delimiter, {i: row for i, row in rows.items() if forms[i] == best}, best)

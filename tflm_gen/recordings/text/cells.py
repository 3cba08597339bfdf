"""Turns the rows of a table into columns of numbers and of text."""

import math
from array import array
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain

import numpy as np

from tflm_gen.ir.graph import Array
from tflm_gen.recordings.text.dialect import split_lines, trimmed

_OTHER_MARK = str.maketrans(".,", ",.")


@dataclass(frozen=True)
class Cells:
    numbers: Array
    """[rows, columns]. NaN where a cell is no finite number, or its row does not fit the table."""
    texts: dict[int, Array]
    """Of `str` objects."""


@dataclass
class CellParser:
    delimiter: str
    count: int
    """Cells in a row."""
    fewest: int
    """A shorter row lacks a number, and may have the others in the wrong columns."""
    number_columns: Sequence[int]
    text_columns: Sequence[int]
    decimal: str = ""
    """The mark that the first fractions have. A number with the other one is damaged."""

    def parse(self, rows: Sequence[str]) -> Cells:
        cells = self._regular(rows) or self._irregular(rows)
        cells.numbers[~np.isfinite(cells.numbers)] = np.nan
        return cells

    def _regular(self, rows: Sequence[str]) -> Cells | None:
        """Parses flawless rows with NumPy, which is four times as fast as the csv module."""
        text = "".join(rows)
        if (
            not text.strip()
            or self.decimal == ","
            or '"' in text
            or (";" in text) != (self.delimiter == ";")
        ):
            return None
        kinds = dict.fromkeys(range(self.count), "U1") | dict.fromkeys(self.text_columns, "O")
        kinds |= dict.fromkeys(self.number_columns, "f8")
        with suppress(ValueError):
            delimiter = self.delimiter.strip(" ") or None
            table = np.loadtxt(
                rows, np.dtype(",".join(kinds.values()) + ","), None, delimiter, ndmin=1
            )
            if len(table) == len(rows):
                numbers = np.stack([table[f"f{column}"] for column in self.number_columns], axis=1)
                self.decimal = "." if (numbers != numbers.round()).any() else self.decimal
                return Cells(numbers, {c: table[f"f{c}"] for c in self.text_columns})
        return None

    def _irregular(self, lines: Sequence[str]) -> Cells:
        count, rows = self.count, split_lines(lines, self.delimiter)
        cells = list(chain.from_iterable(x if len(x) == count else self._fitted(x) for x in rows))
        numbers = list(chain.from_iterable(cells[column::count] for column in self.number_columns))
        text = "\n".join(numbers)
        if not self.decimal and ("." in text or "," in text):
            self.decimal = max(".,", key=text.count)
        if self.decimal == ",":
            numbers = text.translate(_OTHER_MARK).split("\n")[: len(numbers)]
        return Cells(
            floats(numbers).reshape(len(self.number_columns), -1).T,
            {column: np.array(cells[column::count], object) for column in self.text_columns},
        )

    def _fitted(self, cells: list[str]) -> list[str]:
        """A row cut or padded to the table's width, or empty if that would lose or shift a
        number."""
        fits = self.fewest <= len(cells) and len(trimmed(cells)) <= self.count
        return ((cells if fits else []) + [""] * self.count)[: self.count]


def floats(cells: Sequence[str]) -> Array:
    """Parses cells as floats, with NaN for one that is no number."""
    numbers, parsed = array("d"), map(float, cells)
    while len(numbers) < len(cells):
        try:
            numbers.extend(parsed)
        except ValueError:
            numbers.append(math.nan)
    return np.array(numbers)

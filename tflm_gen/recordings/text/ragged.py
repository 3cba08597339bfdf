"""Tables with a take in each row, whose rows differ in length.

Each row is stretched to the longest by repeating a sample in its middle. The table is then read
like any other, whatever stands at the ends of its rows, and the repeats are dropped.
"""

from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from tflm_gen.errors import bad_file
from tflm_gen.ir.graph import Array
from tflm_gen.recordings.expected import Expected
from tflm_gen.recordings.text.dialect import is_number, sample_rows, split_line
from tflm_gen.recordings.text.lines import COMMENT, LineBlock, read_blocks
from tflm_gen.recordings.text.printed import LineForm, take_apart

_SURVEYED_LINES = 100
_PADDING = ("", "nan", "na")


@dataclass
class RaggedRows:
    path: Path
    delimiter: str
    width: int
    """Channels in a sample."""
    longest: int
    """In cells."""
    _repeats: dict[int, range] = field(default_factory=dict)
    """The cells that were added to each line."""

    def stretched(self, block: LineBlock) -> LineBlock:
        numbered = enumerate(block.lines, block.start)
        lines = [self._stretched(line, text) for line, text in numbered]
        return replace(block, lines=lines, text="\n".join(lines))

    def _stretched(self, line: int, text: str) -> str:
        if not (cells := _row(text, self.delimiter, self.width)):
            return text
        count, odd = divmod(self.longest - len(cells), self.width)
        if odd:
            cause = f"this row has {len(cells)} cells and the longest has {self.longest}"
            cause += f", which is no whole number of samples of {self.width} channels more"
            raise bad_file(self.path, cause, "correct or remove the one that is damaged", line)
        middle = (len(cells) + self.width) // 2
        self._repeats[line] = range(middle, middle + count * self.width)
        cells[middle:middle] = cells[middle - self.width : middle] * count
        return self.delimiter.join(f'"{x}"' if self.delimiter in x else x for x in cells)

    def own_values(self, lines: Array, columns: tuple[int, ...]) -> Array:
        """[rows, values]: whether each value stood in the file."""
        first, end = columns[0], columns[0] + len(columns)
        is_own = np.ones((len(lines), len(columns)), bool)
        for row, line in zip(is_own, lines.tolist(), strict=True):
            added = self._repeats.get(line, range(0))
            is_within = first + self.width <= added.start and added.stop <= end
            if added and not (is_within and columns == tuple(range(first, end))):
                cause = "its rows differ in length, and are not just one sample after another"
                cure = "write the channels in the spec's order, or write one sample a row"
                raise bad_file(self.path, cause, cure, line)
            row[added.start - first : added.stop - first] = not added
        return is_own


def find_ragged(path: Path, head: LineBlock, expected: Expected) -> RaggedRows | None:
    """None unless too many of the first rows differ in length for that to be damage."""
    lines, width = head.lines[:_SURVEYED_LINES], expected.width
    sample = sample_rows(enumerate(lines), 2 * width) if expected.fits_takes else None
    if not sample or take_apart(lines[sample.first]).form != LineForm():
        return None
    counts = Counter(len(row) for line in lines if (row := _row(line, sample.delimiter, width)))
    others = counts.total() - max(counts.values(), default=0)
    if others <= min(2, counts.total() / 4) or not expected.is_flat_take(max(counts) // width):
        return None
    texts = (line for block in read_blocks(path) for line in block.lines)
    longest = max(len(_row(text, sample.delimiter, width)) for text in texts)
    # A header may have room for longer takes than there are.
    headed = len(split_line(lines[0], sample.delimiter))
    longest = max(longest, headed) if (headed - longest) % width == 0 else longest
    return RaggedRows(path, sample.delimiter, width, longest)


def _row(text: str, delimiter: str, width: int) -> list[str]:
    """A take's cells, without padding at its end or before its label. Empty for another line."""
    cells = [] if COMMENT.match(text) else split_line(text, delimiter)
    for place in (-1, -2):
        while len(cells) > 1 and cells[place].lower() in _PADDING:
            del cells[place]
    return cells if sum(map(is_number, cells)) >= max(2 * width, len(cells) / 2) else []

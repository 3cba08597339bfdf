"""The layout of a table: what each column holds."""

from dataclasses import dataclass, field
from pathlib import Path

from tflm_gen.errors import InputError, bad_file
from tflm_gen.recordings.channels import Names, columns_cure
from tflm_gen.recordings.expected import Expected
from tflm_gen.recordings.spelling import Name
from tflm_gen.recordings.text.dialect import Sample


@dataclass(frozen=True)
class Columns:
    count: int
    values: tuple[int, ...]
    """One sample or one flattened window, in the model's order."""
    channels: tuple[Name, ...]
    """What the first sample's columns are called."""
    roles: dict[int, str] = field(default_factory=dict)
    clock: Name | None = None
    """The heading of the column whose role is "time" or "counter"."""
    label_is_guessed: bool = False
    names: Names = field(default_factory=dict)
    """The headings of the columns that hold no channel."""

    def having(self, *roles: str) -> list[int]:
        return [column for column, role in self.roles.items() if role in roles]


@dataclass(frozen=True)
class TableLayout:
    """What a table's header, its first rows and the spec say about its columns."""

    path: Path
    sample: Sample
    names: Names
    """Its headings."""
    source: Name
    """The sensor that the file or the rows are named after."""
    expected: Expected

    def refusal(self, cause: str, cure: str = "") -> InputError:
        key = columns_cure(self.sample.width, self.expected)
        cure = f"{cure or 'add a header row'}, or {key}"
        return bad_file(self.path, cause, cure, self.sample.first + 1)

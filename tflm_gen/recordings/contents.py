"""What every reader gives: a file's samples and what it says about them, not yet interpreted."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from tflm_gen.ir.graph import Array
from tflm_gen.recordings.recording import Split
from tflm_gen.recordings.spelling import Name


@dataclass(frozen=True, slots=True)
class Run:
    """The samples from `start` to the next run."""

    start: int
    place: str
    """Follows the file's name in messages: ":12" or "[3]"."""
    label: str = ""
    """As the file spells it."""
    split: Split = ""
    continues: bool = False
    """It follows the run before it without a gap."""
    rate_hz: float | None = None
    """As the file states it, or its clock shows it."""
    follows_loss: bool = False
    precedes_loss: bool = False
    is_calibrated: bool = False
    samples: int = 0
    """How many it has, in a table."""
    is_reversed: bool = False
    """The file has its newest row first, and was turned round."""
    person: str = ""


@dataclass
class Declared:
    """How a file says that it was recorded."""

    channels: tuple[Name, ...] = ()
    """What it calls each of the spec's channels, with their units."""
    ranges: dict[str, float] = field(default_factory=dict)
    """By the keys of `sensor_ranges`."""
    writer: Literal["tflm-gen", "Edge Impulse", ""] = ""
    sources: tuple[Name, ...] = ()
    """The sensors that the rows which were read are named after."""
    paths: dict[str, Path] = field(default_factory=dict)
    """Each sensor's file, where two were joined."""


@dataclass
class Contents:
    values: Array
    """Every sample, with its channels in the spec's order."""
    runs: list[Run]
    declared: Declared = field(default_factory=Declared)
    class_names: dict[int, str] = field(default_factory=dict)
    """What labels that are numbers stand for."""
    labels_are_guessed: bool = False
    """No header says that the labels are labels."""


def spec_key(key: str, value: object) -> str:
    """A `recordings` key as it stands in a spec, for a cure."""
    return f"`recordings: {{{key}: {value}}}`"

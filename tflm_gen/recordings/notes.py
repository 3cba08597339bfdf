"""What a user should know about their recordings, though the work can go on."""

import warnings
from collections import defaultdict
from dataclasses import dataclass, field

from tflm_gen.errors import Problem

_SHOWN_PLACES = 3


class RecordingWarning(UserWarning):
    """A recording was converted or looks faulty, or part of it could not be used."""


@dataclass
class _Places:
    first: list[str] = field(default_factory=list)
    last: str = ""
    count: int = 0

    def add(self, place: str) -> None:
        self.count += place != self.last and place not in self.first
        self.last = place
        if len(self.first) < min(self.count, _SHOWN_PLACES):
            self.first.append(place)

    def __str__(self) -> str:
        if self.count <= _SHOWN_PLACES:
            return ", ".join(self.first)
        return f"{self.first[0]} and {self.count - 1:,} more"


class Notes:
    """Collects warnings, and gives each once however many files it holds for."""

    def __init__(self) -> None:
        self._places: defaultdict[tuple[str, str], _Places] = defaultdict(_Places)

    def add(self, place: object, cause: str, cure: str) -> None:
        self._places[cause, cure].add(str(place))

    def include(self, other: "Notes") -> None:
        self._places.update(other._places)

    def problems(self) -> list[Problem]:
        return [Problem(*note, file=str(places)) for note, places in self._places.items()]

    def warn(self) -> None:
        for problem in self.problems():
            warnings.warn(str(problem), RecordingWarning, stacklevel=3)

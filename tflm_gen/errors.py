"""What goes wrong for a user: every error carries its cause and its cure."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

Key = tuple[str | int, ...]
"""A place in a spec, such as ("sensor", "channels", 2)."""

# Cures that many problems with a model share.
FULL_INT8 = "convert it again as float32 or as full int8, as `tflm-gen convert` does"
REPLACE_LAYER = "replace the layer, or do its work outside the model"
EXPORT_AGAIN = "the file is damaged or was not made by a TFLite converter, so export it again"


@dataclass(frozen=True)
class Problem:
    """One fault in a user's input. Both sentences start in lower case and have no full stop."""

    cause: str
    cure: str
    key: Key = ()
    file: str = ""
    line: int = 0

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.line else self.file
        key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in self.key)
        heading = [part for part in (place, key.removeprefix(".")) if part]
        return ": ".join([*heading, f"{self.cause}; {self.cure}"])


class InputError(Exception):
    """Bad input. The command line prints one line a problem and exits with status 2."""

    def __init__(self, *problems: Problem) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


class CheckFailed(Exception):
    """The input was fine, but a check of it failed. The command line exits with status 1."""


def refuse(problems: Iterable[Problem]) -> None:
    """Raise all the problems at once, if there are any."""
    if found := tuple(problems):
        raise InputError(*found)


def suggest(word: str, choices: Iterable[str]) -> str:
    """The cure for an unknown name: the nearest known one, or else all of them."""
    known = {choice.casefold(): choice for choice in choices}
    if nearest := get_close_matches(word.casefold(), known, n=1):
        return f"did you mean {known[nearest[0]]!r}?"
    return f"use one of: {', '.join(known.values())}"


def bad_file(path: Path, cause: str, cure: str, line: int = 0) -> InputError:
    return InputError(Problem(cause, cure, file=str(path), line=line))

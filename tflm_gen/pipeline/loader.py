"""Validates a YAML document as a spec, and words each fault for the person who typed it."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from tflm_gen.errors import InputError, Key, Problem, bad_file, refuse, suggest
from tflm_gen.frontend.document import YamlValue, read_document
from tflm_gen.frontend.keys import KeyInfo, spec_keys
from tflm_gen.pipeline.boards import BOARDS
from tflm_gen.pipeline.checks import spec_problems
from tflm_gen.pipeline.chips import CHIPS
from tflm_gen.pipeline.salvage import independent, salvaged
from tflm_gen.pipeline.schema import FullSpec
from tflm_gen.pipeline.spec import Origin, Spec

# Other tools' words for our keys, where the nearest spelling would be a wrong guess.
_SYNONYMS = {
    "labels": ("classes", "class_names", "gestures"),
    "target": ("chip", "mcu"),
    "rate_hz": ("sample_rate", "sampling_rate", "frequency", "odr"),
    "sda": ("pins", "i2c"),
    "size": ("length", "samples"),
    "hop": ("stride", "step", "shift"),
    "range_g": ("range",),
    "range_dps": ("range",),
    "min_confidence": ("threshold",),
}

_NULLABLE = (("button",), ("power", "interrupt"))

_SHAPES = {
    "tuple_type": "a list, such as [a, b]",
    "dict_type": "keys and values, such as {key: value}",
    "string_type": "one piece of text, in quotes if it has a colon or brackets",
    "float_parsing": "a number with a decimal point and no unit",
    "float_type": "a number",
    "int_parsing": "a whole number with no unit",
    "int_type": "a whole number",
    "bool_parsing": "true or false",
    "string_pattern_mismatch": "lower-case letters, digits and _, starting with a letter",
}


def load_spec(path: str | Path) -> Spec:
    """A spec, checked as far as it can be before its model is trained."""
    spec, problems = read_checked(Path(path))
    refuse_in(spec, problems)
    return spec


def read_checked(path: Path) -> tuple[Spec, list[Problem]]:
    spec, problems = read_spec(path)
    return spec, problems + independent(spec_problems(spec), problems)


def refuse_in(spec: Spec, problems: Iterable[Problem]) -> None:
    """Raise problems with the lines of their keys, in the order of the file."""
    refuse(sorted(map(spec.origin.locate, problems), key=lambda problem: problem.line))


def read_spec(path: Path) -> tuple[Spec, list[Problem]]:
    """As much of a spec as is valid, with stand-ins for the rest, and the problems with that.

    Raises InputError when too little is valid for it to be checked any further.
    """
    document = read_document(path)
    origin = Origin(path, document.lines)
    if not isinstance(document.value, dict):
        cause = "a spec is a set of keys, starting with `name:` and `model:`"
        raise bad_file(path, cause, "write one with `tflm-gen init MODEL`")
    values = _without_empty_keys(document.value)
    hardware = list(_hardware_problems(values))
    details: list[ErrorDetails] = []
    try:
        FullSpec.model_validate(values)
    except ValidationError as error:
        details = _root_causes(error.errors())
    problems = [*document.problems, *hardware, *map(_problem, details)]
    located = sorted(map(origin.locate, problems), key=lambda problem: problem.line)

    unknown = [detail["loc"] for detail in details if detail["type"] == "extra_forbidden"]
    faulty = [p.key for p in hardware] + [d["loc"] for d in details if d["loc"] not in unknown]
    for meant in ({key: _meant(key) for key in unknown}, dict.fromkeys(unknown)):
        with suppress(ValidationError):
            spec = FullSpec.model_validate(salvaged(values, faulty, meant))
            spec._origin = origin
            if (spec.board or spec.target) in BOARDS | CHIPS:
                return spec, located
    raise InputError(*located)


def _without_empty_keys(section: Any, path: tuple[str, ...] = ()) -> Any:
    """A known key with nothing under it, as when its lines are commented out, counts as absent.

    A pin of `null` is kept, since it says that there is none, whatever the board has.
    """
    if not isinstance(section, dict):
        return section
    return {
        name: _without_empty_keys(value, (*path, name))
        for name, value in section.items()
        if value is not None or (*path, name) in _NULLABLE or (*path, name) not in _keys()
    }


def _hardware_problems(values: dict[str, YamlValue]) -> Iterator[Problem]:
    board, target = values.get("board"), values.get("target")
    is_misspelt = any(_meant((name,)) in ("board", "target") for name in values)
    if board is None and target is None and not is_misspelt:
        cure = f"add `target:` ({', '.join(CHIPS)}) or `board:` ({', '.join(BOARDS)})"
        yield Problem("the spec names no chip", cure, ("target",))
    if isinstance(target, str) and target not in CHIPS:
        yield Problem(f"unknown chip {target!r}", suggest(target, CHIPS), ("target",))
    if isinstance(board, str) and board not in BOARDS:
        cure = f"write `target: {board}`" if board in CHIPS else suggest(board, BOARDS)
        yield Problem(f"unknown board {board!r}", cure, ("board",))
    elif isinstance(board, str) and target not in (None, BOARDS[board].chip):
        cause = f"the {board} has an {BOARDS[board].chip}, not an {target}"
        yield Problem(cause, "remove `target`", ("target",))


def _root_causes(details: list[ErrorDetails]) -> list[ErrorDetails]:
    """The validation errors, less any missing key that is there but misspelt."""
    meant = {(*d["loc"][:-1], _meant(d["loc"])) for d in details if d["type"] == "extra_forbidden"}
    return [d for d in details if d["type"] != "missing" or d["loc"] not in meant]


def _problem(detail: ErrorDetails) -> Problem:
    key: Key = tuple(part for part in detail["loc"] if part != "[key]")
    kind, found = detail["type"], detail["input"]
    if kind == "extra_forbidden":
        return Problem("unknown key", _unknown_key_cure(key), key)
    if kind == "missing":
        info = _keys().get(_names(key))
        return Problem("this key is missing", f"add it ({info.hint})" if info else "add it", key)
    if kind == "literal_error" and isinstance(found, str):
        choices = re.findall(r"'([^']*)'", detail["ctx"]["expected"])
        cure = suggest(found, choices or [found])
        if key[-1] == "unit":  # The nearest spelling may be another unit: rad/s for deg/s.
            cure = f"use {', '.join(choices[:-1])} or {choices[-1]}; "
            cure += "for any other, scale with `normalize` as well"
        return Problem(f"unknown value {found!r}", cure, key)
    shown = {"list": "a list", "dict": "a set of keys"}.get(type(found).__name__, repr(found))
    if kind == "value_error":
        return Problem(f"found {shown}", str(detail["ctx"]["error"]), key)
    if kind == "model_type":
        example = ", ".join(f"{name}: ..." for name in _names_beside((*key, ""))[:2])
        return Problem(f"found {shown}", f"write keys and values, such as {{{example}}}", key)
    if kind == "float_parsing" and isinstance(key[-1], int) and len(found.split()) > 1:
        return Problem(f"found {shown}", "put commas between the numbers, and no units", key)
    if kind == "less_than_equal" and detail["ctx"]["le"] == 1:
        return Problem(f"found {shown}", "write a share from 0 to 1, such as 0.85", key)
    if key in _NULLABLE and kind in _SHAPES:
        return Problem(f"found {shown}", f"write its GPIO number, or null for no {key[-1]}", key)
    if kind in _SHAPES:
        return Problem(f"found {shown}", f"write {_SHAPES[kind]}", key)
    return Problem(f"found {shown}", re.sub(r"^\w+ should", "it should", detail["msg"]), key)


def _unknown_key_cure(key: Key) -> str:
    name, beside = str(key[-1]), _names_beside(key)
    if ":" in name:
        return "put a space after the colon"
    if name.isdigit():
        return "a comma ends a value here, so write numbers as 2000 and 0.85"
    if meant := _meant(key):
        return f"did you mean {meant!r}?"
    if home := _only_home(name):
        return f"move it under `{'.'.join(home[:-1])}`" if home[1:] else "remove its indentation"
    return f"use one of: {', '.join(beside)}"


def _meant(key: Key) -> str | None:
    """The key beside it that an unknown one stands for, unless it belongs in another section."""
    name, beside = str(key[-1]).casefold(), _names_beside(key)
    synonyms = [known for known in beside if name in _SYNONYMS.get(known, ())]
    nearest = [] if _only_home(str(key[-1])) else get_close_matches(name, beside, n=1)
    return next(iter(synonyms + nearest), None)


def _only_home(name: str) -> tuple[str, ...] | None:
    homes = [path for path in _keys() if path[-1] == name]
    return homes[0] if len(homes) == 1 else None


def _names_beside(key: Key) -> list[str]:
    return [path[-1] for path in _keys() if path[:-1] == _names(key[:-1])]


def _names(key: Key) -> tuple[str, ...]:
    return tuple(part for part in key if isinstance(part, str))


@cache
def _keys() -> dict[tuple[str, ...], KeyInfo]:
    return {info.path: info for info in spec_keys(FullSpec)}

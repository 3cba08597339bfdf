"""Takes apart the lines of a serial log, such as `Accel X: 0.5 Y: -0.3 Z: 1.0 g`."""

import re
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

from tflm_gen.recordings.spelling import MOTION, Name, parse_name, parse_unit
from tflm_gen.recordings.text.lines import COMMENT, LOG_PREFIX

_NUMBER = re.compile(
    r"(?<![\w.^])([-+]?+(?:\d++\.?+\d*+|\.\d++)(?:[eE][-+]?+\d++)?+)(?![a-z]*+\d|\) *[:=])"
)
MARKS = ":=([{<"
"""A line with none of these is a table's row."""
_MARK = re.compile(f"[{re.escape(MARKS)}]")
_OPENING = re.compile(
    r"[^\d,;]{0,40}?(?:[A-Za-z]\d{1,4} ?)?[:=]\s*[-+.\d([]"
    r"|[^\d,;]{0,20}\d+:\s+[-+.\d]|[^\d,;]{0,40}?[([{<]\s*[-+.\d][][+\-.\deE,;\s(){}>]*$"
)
_NAMED_VALUE = re.compile(r'\b[A-Za-z]\w*+"? ?[:=]\s*[-+.\d]')
_DECIMAL_COMMA = re.compile(r"(?<=\d),(?=\d)")
_PARTED_OTHERWISE = re.compile(r";[^;\d]*+\d|[xyzXYZ] ?[:=]\s*[-+]?\d+,\d")
_PARTED_BY_COMMAS = re.compile(r"\d\.\d|\d,[-+]?\d++,[-+]?\d")
_PUNCTUATION = re.compile(r'[][\s,;|:=(){}"<>]+')


@dataclass(frozen=True)
class LineForm:
    """All that lines of one kind have in common."""

    tag: str = ""
    """Of ESP-IDF's log."""
    is_alert: bool = False
    """ESP-IDF marks it as a warning or an error."""
    texts: tuple[str, ...] = ()
    """The words before each number, and after the last. Empty for the rows of a table."""

    @property
    def opening(self) -> str:
        return self.texts[0] if self.texts else ""

    @cached_property
    def unit(self) -> str:
        """The unit at the end of the line."""
        return parse_unit(self.texts[-1]) if self.texts else ""

    @cached_property
    def source(self) -> Name:
        """Whose values the line holds, by its first words or else its tag."""
        opening, tag = parse_name(self.opening), parse_name(self.tag)
        name = opening if opening.sensor or not tag.sensor else tag
        return replace(name, text=f"{self.tag} {self.opening}".strip(), unit=name.unit or self.unit)


class Printed(NamedTuple):
    form: LineForm
    row: str
    """As a table would hold it."""
    stamp: str = ""
    """When it was logged."""


def take_apart(line: str) -> Printed:
    """Splits a line into its words, its numbers and its log stamp. A table's row stays whole."""
    tag, stamp, is_alert = "", "", False
    if prefix := LOG_PREFIX.match(line):
        tag, stamp, is_alert = prefix["tag"], prefix["time"], prefix["level"] in "EW"
        line = line[prefix.end() :]
    is_worded = _MARK.search(line) and (_OPENING.match(line) or _NAMED_VALUE.findall(line)[1:])
    if is_worded and not COMMENT.match(line) and (parts := _NUMBER.split(_with_points(line)))[1:]:
        return Printed(_form(tag, is_alert, *parts[::2]), ",".join(parts[1::2]), stamp)
    return Printed(_form(tag, is_alert), line, stamp)


def _with_points(line: str) -> str:
    """Turns decimal commas into points, where semicolons or the axes' names part the values."""
    if "," in line and _PARTED_OTHERWISE.search(line) and not _PARTED_BY_COMMAS.search(line):
        return _DECIMAL_COMMA.sub(".", line)
    return line


@lru_cache(maxsize=256)
def _form(tag: str, is_alert: bool, *texts: str) -> LineForm:
    return LineForm(tag, is_alert, tuple(_PUNCTUATION.sub(" ", text).strip() for text in texts))


def value_names(form: LineForm) -> tuple[Name, ...]:
    """The name of each value. A sensor holds for the axes after it, a unit for those before it."""
    names: list[Name] = []
    source, axes = parse_name(form.tag), ""
    for text in form.texts:
        first, _, rest = text.partition(" ")
        if names and form.unit and (unit := parse_unit(first)):
            sensor, text = names[-1].sensor, rest
            names = [name.measured_in(unit) if name.sensor == sensor else name for name in names]
        name = parse_name(text)
        if name.sensor in MOTION:
            source, axes = name, "" if name.axis else "xyz"
        if axes and (name is source or not text):
            name, axes = replace(source, text=f"{source.text} {axes[0]}", axis=axes[0]), axes[1:]
        names.append(name.within(source))
    return tuple(names[:-1])

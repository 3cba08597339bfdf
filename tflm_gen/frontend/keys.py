"""Descriptions of a spec's keys, for error messages, the reference page and editors."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import get_args

from pydantic.fields import FieldInfo

from tflm_gen.frontend.section import Section, key_description


@dataclass(frozen=True)
class KeyInfo:
    path: tuple[str, ...]
    section: type[Section]
    name: str

    @property
    def field(self) -> FieldInfo:
        return self.section.model_fields[self.name]

    @property
    def description(self) -> str:
        return " ".join(key_description(self.section, self.name).split())

    @property
    def hint(self) -> str:
        """The description, to go inside a sentence."""
        return self.description[:1].lower() + self.description[1:].rstrip(".")


def spec_keys(section: type[Section], path: tuple[str, ...] = ()) -> Iterator[KeyInfo]:
    for name, field in section.model_fields.items():
        info = KeyInfo((*path, field.alias or name), section, name)
        yield info
        for inner in _sections_in(field.annotation):
            yield from spec_keys(inner, info.path)


def _sections_in(annotation: object) -> Iterator[type[Section]]:
    if isinstance(annotation, type) and issubclass(annotation, Section):
        yield annotation
    for argument in get_args(annotation):
        yield from _sections_in(argument)

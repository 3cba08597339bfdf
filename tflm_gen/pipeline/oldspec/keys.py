"""Descriptions of a spec's keys, for error messages, the reference page and editors."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import get_args

from pydantic.fields import FieldInfo

from tflm_gen.frontend.section import Section
from tflm_gen.pipeline.boards import BOARDS
from tflm_gen.pipeline.chips import CHIPS
from tflm_gen.pipeline.oldspec.schema import Spec

SCHEMA_FILE = "tflm-gen.schema.json"


@dataclass(frozen=True)
class KeyInfo:
    path: tuple[str, ...]
    field: FieldInfo

    @property
    def description(self) -> str:
        return " ".join((self.field.description or "").split())

    @property
    def hint(self) -> str:
        """The description, to go inside a sentence."""
        return self.description[:1].lower() + self.description[1:].rstrip(".")


def spec_keys(section: type[Section] = Spec, path: tuple[str, ...] = ()) -> Iterator[KeyInfo]:
    for name, field in section.model_fields.items():
        info = KeyInfo((*path, field.alias or name), field)
        yield info
        for inner in _sections_in(field.annotation):
            yield from spec_keys(inner, info.path)


def json_schema() -> str:
    schema = Spec.model_json_schema()
    for key, choices in (("board", BOARDS), ("target", CHIPS)):
        schema["properties"][key]["enum"] = list(choices)
    return json.dumps(schema, indent=2) + "\n"


def _sections_in(annotation: object) -> Iterator[type[Section]]:
    if isinstance(annotation, type) and issubclass(annotation, Section):
        yield annotation
    for argument in get_args(annotation):
        yield from _sections_in(argument)

"""What the sections of a spec have in common.

The reader hands every YAML scalar over as text, so a label `no` stays "no", and a field's own type
decides what `1e-3` means. An attribute's docstring is its entry in the reference and the editor.
"""

import ast
import inspect
import sys
from functools import cache
from itertools import pairwise
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, WithJsonSchema

Label = Annotated[
    str,
    Field(min_length=1, max_length=63),
    # An editor's YAML reader takes `1` for a number, and `on` perhaps for true.
    WithJsonSchema({"type": ["string", "number", "boolean", "null"]}),
]
Pin = Annotated[int, Field(ge=0, le=63)]
Positive = Annotated[float, Field(gt=0, le=1e30)]
Share = Annotated[float, Field(ge=0, le=1)]
Milliseconds = Annotated[int, Field(ge=0, le=3_600_000)]
ONE_OR_MORE = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
"""Lets a list of one be written without its brackets."""
SignedAxis = Literal["x", "y", "z", "-x", "-y", "-z"]


def _each_axis_once(axes: tuple[SignedAxis, ...]) -> tuple[SignedAxis, ...]:
    if sorted(axis[-1] for axis in axes) != ["x", "y", "z"]:
        raise ValueError("name each of x, y and z once, such as [y, -x, z]")
    return axes


Axes = Annotated[tuple[SignedAxis, ...], AfterValidator(_each_axis_once)]
"""The axes of a sensor that serve as the model's x, y and z."""


def key_description(section: type[BaseModel], name: str) -> str:
    """Pydantic can read the docstrings too, but would do so for every section at each start."""
    found = (
        _docstrings(base.__module__).get((base.__name__, name)) for base in section.__mro__[:-2]
    )
    return section.model_fields[name].description or next(filter(None, found), "")


@cache
def _docstrings(module: str) -> dict[tuple[str, str], str]:
    """The docstrings of a module's attributes, by class and attribute."""
    nodes = ast.walk(ast.parse(inspect.getsource(sys.modules[module])))
    found = {}
    for section in (node for node in nodes if isinstance(node, ast.ClassDef)):
        for pair in pairwise(section.body):
            match pair:
                case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                    found[section.name, name] = inspect.cleandoc(text)
    return found


def _describe(schema: dict[str, Any], section: type[BaseModel]) -> None:
    for name, field in section.model_fields.items():
        if text := key_description(section, name):
            schema["properties"][field.alias or name]["description"] = text


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        json_schema_extra=_describe,
        defer_build=True,
    )

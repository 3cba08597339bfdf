"""What the sections of a spec have in common.

The reader hands every YAML scalar over as text, so a label `no` stays "no", and a field's own type
decides what `1e-3` means. An attribute's docstring is its entry in the reference and the editor.
"""

from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, WithJsonSchema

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


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        defer_build=True,
    )

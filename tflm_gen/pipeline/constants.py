"""The constants that a part hands to its C. Each is printed as a macro with the spec's prefix."""

from typing import Literal, NamedTuple


class Code(str):
    """A C expression of our own, in which `tg_` is the prefix. Any other text becomes a string."""


class CType(str):
    """A NumPy type name, which makes its constant a typedef."""


class Enumerators(tuple[str, ...]):
    """Names that make an enumeration, each after its constant's name."""


class Row(NamedTuple):
    """One line of a table."""

    value: object
    comment: str = ""


class Constant(NamedTuple):
    name: str
    value: object
    """A number, text, `Code` or an array; a list, or a dict of fields, for an initializer."""
    comment: str = ""
    """Its unit or meaning."""
    header: Literal["config", "trained", "tables"] = "config"
    """`trained` for what retraining may change, and `tables` for long tables."""
    is_public: bool = False
    """Applications may use it, so it is printed in `tg_pipeline.h`, used or not."""

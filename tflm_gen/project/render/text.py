"""Numbers and users' words as literals of the languages that we write. Each is a Jinja filter."""

import json
import re
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tflm_gen.ir.graph import Array

_LINE_WIDTH = 100
_NOT_FINITE = {"inf": "INFINITY", "-inf": "-INFINITY", "nan": "NAN"}


def c_type(dtype: str) -> str:
    return {"float32": "float", "bool": "bool"}.get(dtype, f"{dtype}_t")


def c_string(text: str) -> str:
    """A string literal in plain ASCII, with no trigraph in it."""
    printable = re.sub(r'["\\]|(?<=\?)\?', r"\\\g<0>", text)
    escaped = (chr(b) if 0x20 <= b < 0x7F else f"\\{b:03o}" for b in printable.encode())
    return f'"{"".join(escaped)}"'


def c_comment(text: str) -> str:
    """Text that neither ends nor opens a /* comment */, on one line."""
    visible = "".join(c if c.isprintable() else " " for c in text)
    return re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", " ", visible)


def c_float(value: float) -> str:
    """The shortest literal that gives this float32 back. The infinite ones need <math.h>."""
    return _c_floats(np.array([value]))[0]


def _c_floats(values: Array) -> list[str]:
    digits = values.astype(np.float32).astype(str).tolist()
    return [_NOT_FINITE.get(text) or f"{text}f" for text in digits]


def c_table(values: ArrayLike, per_line: int = 0, indent: int = 4) -> str:
    """The lines between the braces of an array's initializer, in aligned columns."""
    flat = np.asarray(values).ravel()
    if flat.dtype.kind == "f":
        items = _c_floats(flat)
    else:
        items = [str(value) for value in flat.astype(np.int64).tolist()]
    width = max(map(len, items), default=1)
    # A power of two keeps the rows of most tensors under one another.
    per_line = per_line or 1 << ((_LINE_WIDTH - indent + 1) // (width + 2)).bit_length() - 1
    return _lines([item.rjust(width) for item in items], per_line, indent)


def c_bytes(content: bytes) -> str:
    """The lines between the braces of a byte array's initializer."""
    rows = (content[start : start + 16].hex(" ") for start in range(0, len(content), 16))
    return "\n".join(f"    0x{row.replace(' ', ', 0x')}," for row in rows)


def _lines(items: list[str], per_line: int, indent: int) -> str:
    rows = (items[start : start + per_line] for start in range(0, len(items), per_line))
    return "\n".join(f"{' ' * indent}{', '.join(row)}," for row in rows)


def json_text(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def yaml_text(text: str) -> str:
    """A scalar that a spec reads back as this text."""
    is_plain = re.fullmatch(r"[\w./][\w./-]*", text) and text.lower() != "null"
    return text if is_plain else json_text(text)


def markdown(text: str) -> str:
    """Text that shows as itself in a paragraph or a table cell."""
    return re.sub(
        r"[\\`*\[\]<>|&~$#@]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split())
    )


def dimensions(shape: Iterable[int]) -> str:
    return " x ".join(map(str, shape)) or "1"


FILTERS: dict[str, Callable[..., Any]] = {
    function.__name__: function
    for function in (
        *(c_type, c_string, c_comment, c_float, c_table, c_bytes),
        *(json_text, yaml_text, markdown, dimensions),
    )
}

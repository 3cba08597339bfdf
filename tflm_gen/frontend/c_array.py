"""Takes a .tflite file's bytes out of a C array, as `xxd -i` and the common exporters write it."""

import re
from pathlib import Path

from tflm_gen.errors import bad_file
from tflm_gen.ir.schema import IDENTIFIER

SUFFIXES = (".h", ".hh", ".hpp", ".c", ".cc", ".cpp", ".cxx", ".inc", ".ino")

_STRING = r'"(?:[^"\\\n]++|\\.)*+"?'
_TOKENS = re.compile(rf"({_STRING})|//[^\n]*+|/\*.*?(?:\*/|\Z)", re.DOTALL)
"""Comments, and the strings that may hold what looks like one."""
_DECLARATION = r"\b(\w++)\s*+\[([^][]{0,99})\][^][=;{}]{0,200}=\s*+"
_ARRAY = re.compile(_DECLARATION + r"(?:\{([^{}]*+)(\}?)|" + rf"((?:{_STRING}\s*+)++))")
_DECORATION = re.compile(r"\([a-z_0-9 ]++\)|(?<=[0-9a-fA-F])[uU]\b|\\\n")
"""Casts, suffixes and line continuations."""
_AGAIN = "make it again with `xxd -i model.tflite`, or use the .tflite file"


def array_bytes(content: bytes, path: Path) -> bytes:
    """The bytes of the one array in this source that holds a model."""
    # Only ASCII matters here, so dropping the zero bytes reads UTF-16 too, as PowerShell writes it.
    text = content.replace(b"\0", b"").replace(b"\r", b"").decode("ascii", "ignore")
    text = _TOKENS.sub(lambda token: token[1] or " ", text)
    models = [found for found in _ARRAY.finditer(text) if _holds_model(found)]
    if len(models) > 1:
        cause = f"it holds several models: {', '.join(found[1] for found in models[:8])}"
        raise bad_file(path, cause, "copy the one that you mean into a file of its own")
    if not models and re.search(r"\bextern\b[^;=]{0,200}\[", text):
        raise bad_file(
            path, "it only declares an array", "name the .c, .cc or .cpp that defines it"
        )
    if not models:
        cause = "none of its arrays holds the bytes of a .tflite model"
        cure = "export a .tflite file: bare weights, such as EON's, do not say what they compute"
        raise bad_file(path, cause, cure)
    name, length, numbers, closing, strings = models[0].groups()
    if numbers and not closing:
        raise bad_file(path, f"the array {name} is cut off before its closing brace", _AGAIN)
    try:
        found = _string_bytes(strings) if strings else _number_bytes(numbers)
    except ValueError:
        raise bad_file(path, f"the array {name} holds something other than bytes", _AGAIN) from None
    if length.strip().isdecimal() and int(length) - len(found) not in (0, bool(strings)):
        cause = f"the array {name} is declared with {int(length)} bytes, but holds {len(found)}"
        raise bad_file(path, cause, _AGAIN)
    return found


def _holds_model(array: re.Match[str]) -> bool:
    try:
        if array[5]:
            return _string_bytes(array[5])[4:8] == IDENTIFIER
        return _number_bytes(",".join(array[3].split(",", 8)[:8]))[4:] == IDENTIFIER
    except ValueError:
        return False


def _number_bytes(body: str) -> bytes:
    words = _DECORATION.sub("", body).strip().removesuffix(",").split(",")
    values = {word: _byte(word.strip()) for word in set(words)}
    return bytes(map(values.__getitem__, words))


def _byte(word: str) -> int:
    value = int(word, 8 if re.fullmatch(r"-?0[0-9]+", word) else 0)
    return value + 256 if -128 <= value < 0 else value


def _string_bytes(literals: str) -> bytes:
    """Python's escapes are C's, as far as exporters use them."""
    parts = (literal[1:-1] for literal in re.findall(_STRING, literals))
    return b"".join(part.encode().decode("unicode_escape").encode("latin-1") for part in parts)

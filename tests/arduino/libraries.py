"""The firmware tests' specs as Arduino libraries. Each is built once."""

from functools import cache
from pathlib import Path

from tests.firmware.boards import FOLDER, spec_path
from tests.support.sketches import build_library


def arduino_spec(name, *changes):
    """A spec that names no engine. `changes` are pairs of old and new text."""
    source = spec_path(name)
    text = source.read_text(encoding="utf-8").replace("engine: compiled", "framework: arduino")
    for old, new in changes:
        assert old in text
        text = text.replace(old, new)
    path = source.with_suffix(".arduino.yaml")
    path.write_text(text, encoding="utf-8")
    return path


@cache
def library(name, *changes):
    return build_library(arduino_spec(name, *changes), Path(FOLDER.name, f"{name}-library"))


@cache
def example(name, *changes):
    return library(name, *changes).board()

"""Writes a tuned decision into its spec's file."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from tflm_gen.commands.store import store
from tflm_gen.commands.tuning.report import decision_keys
from tflm_gen.errors import InputError, bad_file
from tflm_gen.frontend.editing import with_keys
from tflm_gen.pipeline.loader import load_spec
from tflm_gen.pipeline.spec import Spec


def write_decision(old: Spec, new: Spec) -> bool:
    """Changes only the values that differ, and returns whether any does."""
    if not (changes := _changes(decision_keys(old), decision_keys(new))):
        return False
    path = old.origin.path
    try:
        content = with_keys(path.read_bytes().decode(), {"decision": changes}).encode()
        is_right = _read(content).model_dump() == new.model_dump()
    except (UnicodeDecodeError, yaml.YAMLError, InputError):
        is_right = False
    if not is_right:
        cause = "the decision cannot be changed here alone, as when it uses aliases or is in UTF-16"
        raise bad_file(path, cause, "copy the printed section into it")
    store({path: content}, "spec")
    return True


def _changes(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: _changes(old[key], value) if isinstance(old.get(key), dict) else value
        for key, value in new.items()
        if value != old.get(key)
    }


def _read(content: bytes) -> Spec:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "spec.yaml")
        path.write_bytes(content)
        return load_spec(path)

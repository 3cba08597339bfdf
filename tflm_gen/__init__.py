"""Compiles a .tflite gesture model and a YAML spec into a complete ESP-IDF project.

The names below are the API for training scripts. They are imported on first use, so that the
command line starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.2.0"

if TYPE_CHECKING:
    from tflm_gen.api import (
        Recording,
        load_recordings,
        load_spec,
        model_inputs,
        predict,
        save_recordings,
        splice,
        split_recordings,
        training_windows,
    )
    from tflm_gen.commands.conversion.convert import convert
    from tflm_gen.errors import CheckFailed, InputError
    from tflm_gen.pipeline.spec import Spec

__all__ = [
    "CheckFailed",
    "InputError",
    "Recording",
    "Spec",
    "convert",
    "load_recordings",
    "load_spec",
    "model_inputs",
    "predict",
    "save_recordings",
    "splice",
    "split_recordings",
    "training_windows",
]

_HOMES = {
    "CheckFailed": "errors",
    "InputError": "errors",
    "Spec": "pipeline.schema",
    "convert": "commands.conversion.convert",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'tflm_gen' has no attribute {name!r}")
        module = import_module(f"tflm_gen.{_HOMES.get(name, 'api')}")
        return getattr(module, "FullSpec" if name == "Spec" else name)

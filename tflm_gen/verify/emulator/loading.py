"""Builds sources for an instruction set, and loads them into its emulator."""

from collections.abc import Iterable
from pathlib import Path

from tflm_gen.backends.target import Target
from tflm_gen.verify.emulator.compiler import build_image
from tflm_gen.verify.emulator.emulator import Emulator
from tflm_gen.verify.emulator.machine import Machine
from tflm_gen.verify.emulator.xtensa.compiler import build_xtensa_image, xtensa_compiler
from tflm_gen.verify.emulator.xtensa.machine import XtensaMachine


def emulated_isa(target: Target) -> str:
    """The target's own instruction set if there is a compiler for it, or else its stand-in."""
    return target.name if xtensa_compiler(target.name) else target.isa


def load_folder(folder: Path, isa: str, flags: Iterable[str] = (), pattern: str = "*") -> Emulator:
    """Builds the sources under a folder that match `pattern`, and loads them into an emulator.

    `isa` is a RISC-V `-march`, or an Xtensa core.
    """
    sources = sorted(folder.rglob(f"{pattern}.c"))
    includes = [folder, *sorted(folder.rglob("include"))]
    if isa.startswith("rv"):
        return Machine(build_image(sources, includes, isa, flags))
    sources += sorted(folder.rglob(f"{pattern}.S"))
    return XtensaMachine(build_xtensa_image(sources, includes, isa, flags))

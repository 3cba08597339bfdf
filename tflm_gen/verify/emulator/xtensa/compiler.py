"""Compiles sources to assembly text with ESP-IDF's Xtensa GCC, and lays that out."""

import shutil
import subprocess
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tflm_gen.errors import InputError, Problem
from tflm_gen.verify.emulator.xtensa.assembler import XtensaImage, assemble


def xtensa_compiler(core: str) -> str | None:
    """The GCC for a core such as "esp32s3", if it and a `cc` for the interpreter are found."""
    return shutil.which("cc") and shutil.which(f"xtensa-{core}-elf-gcc")


def build_xtensa_image(
    sources: Iterable[Path], includes: Iterable[Path], core: str, flags: Iterable[str] = ()
) -> XtensaImage:
    """Compiles with -O2, then `flags`. No `main` is needed."""
    compiler = xtensa_compiler(core)
    assert compiler
    options = ["-O2", f"-DCONFIG_IDF_TARGET_{core.upper()}=1", *flags]
    options += [f"-I{include}" for include in includes]

    def text(source: Path) -> str:
        command = [compiler, "-E" if source.suffix == ".S" else "-S", *options, str(source), "-o-"]
        done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace")
        if done.returncode:
            cause = f"{compiler} could not build {source.name}:\n{done.stderr.strip()}"
            raise InputError(Problem(cause, "run `tflm-gen build`, or check the compiler"))
        return done.stdout

    with ThreadPoolExecutor() as pool:
        return assemble(pool.map(text, sources))

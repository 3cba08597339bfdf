"""Builds C sources into an image for the emulator, with the RISC-V GCC on the PATH."""

import shutil
import subprocess
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

from tflm_gen.errors import InputError, Problem

_COMPILERS = {
    "riscv64-unknown-elf-gcc": ["-march={isa}", "--specs=picolibc.specs"],
    "riscv32-esp-elf-gcc": ["-march={isa}_zicsr_zifencei"],  # as ESP-IDF spells it
}
_ABIS = {"rv32imc": "ilp32", "rv32imac": "ilp32", "rv32imafc": "ilp32f"}
_LINKER_SCRIPT = Path(__file__).with_name("image.ld")


@dataclass(frozen=True)
class Symbol:
    name: str
    address: int
    size: int
    is_function: bool


@dataclass(frozen=True)
class Image:
    """A linked program: the given sources, and what they use of the C library."""

    sections: dict[int, bytes] = field(repr=False)
    """The contents of each section, by its address."""
    symbols: tuple[Symbol, ...] = field(repr=False)
    flash_bytes: int
    """Code, constants and the first values of variables."""
    ram_bytes: int
    """Variables. The stack is measured for each call."""


def build_image(
    sources: Iterable[Path],
    includes: Iterable[Path] = (),
    isa: str = "rv32imac",
    flags: Iterable[str] = (),
) -> Image:
    """Compile with -O2, then `flags`. There is no start-up code, and no `main` is needed."""
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder) / "image.elf"
        command = [
            *_compiler(isa),
            *(f"-mabi={_ABIS[isa]}", "-O2", *flags),
            *(f"-I{include}" for include in includes),
            *map(str, sources),
            *("-nostartfiles", "-T", str(_LINKER_SCRIPT), "-Wl,--gc-keep-exported"),
            *("-lm", "-o", str(program)),
        ]
        done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace")
        if done.returncode:
            raise InputError(
                Problem(
                    f"{command[0]} could not build for {isa}:\n{done.stderr.strip()}",
                    "check that its C library is installed (on Debian, "
                    "picolibc-riscv64-unknown-elf)",
                )
            )
        with program.open("rb") as stream:
            return _read_image(ELFFile(stream))


def _compiler(isa: str) -> list[str]:
    for name, flags in _COMPILERS.items():
        if path := shutil.which(name):
            return [path, *(flag.format(isa=isa) for flag in flags)]
    raise InputError(
        Problem(
            f"counting instructions needs a RISC-V GCC, and neither {' nor '.join(_COMPILERS)} "
            "is on the PATH",
            "source ESP-IDF's export script, or install Debian's gcc-riscv64-unknown-elf and "
            "picolibc-riscv64-unknown-elf",
        )
    )


def _read_image(elf: ELFFile) -> Image:
    loaded = [s for s in elf.iter_sections() if s["sh_flags"] & SH_FLAGS.SHF_ALLOC]
    stored = [s for s in loaded if s["sh_type"] != "SHT_NOBITS"]
    symbols = [
        Symbol(s.name, s["st_value"], s["st_size"], s["st_info"]["type"] == "STT_FUNC")
        for table in elf.iter_sections()
        if isinstance(table, SymbolTableSection)
        for s in table.iter_symbols()
        if s["st_info"]["type"] in ("STT_FUNC", "STT_OBJECT")
    ]
    return Image(
        sections={s["sh_addr"]: s.data() for s in stored},
        symbols=tuple(symbols),
        flash_bytes=sum(s["sh_size"] for s in stored),
        ram_bytes=sum(s["sh_size"] for s in loaded if s["sh_flags"] & SH_FLAGS.SHF_WRITE),
    )

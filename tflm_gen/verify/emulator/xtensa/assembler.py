"""Lays out GNU assembly text for core.c. Nothing is encoded, so no operand's range is checked."""

import codecs
import re
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from tflm_gen.errors import InputError, Problem
from tflm_gen.ir.graph import Array
from tflm_gen.verify.emulator.xtensa.instructions import LIBRARY, OPCODES

CODE = 0x10000000
_GAP = 64
"""Bytes between variables, which belong to none."""
_REGISTER = re.compile(r"[afbmq](\d+)")
_LABEL = re.compile(r"\s*([\w.$]+)\s*:")
_TERM = re.compile(r"([-+]?)\s*([\w.$]+)")
_STATEMENT = re.compile(r'(?:"(?:\\.|[^"\\])*"|[^;#"])+|#.*')
_SIZES = {".byte": 1, ".short": 2, ".2byte": 2, ".word": 4, ".long": 4, ".4byte": 4}


@dataclass(frozen=True)
class XtensaImage:
    code: Array = field(repr=False)
    """For each instruction, its opcode and seven operands. Instruction 0 returns to the host."""
    data: bytes = field(repr=False)
    is_owned: bytes = field(repr=False)
    """For each byte of `data`, whether a variable holds it."""
    addresses: dict[str, int] = field(repr=False)
    functions: dict[int, str] = field(repr=False)
    """The functions' names, by the index of their first instruction."""
    flash_bytes: int
    """Constants, the first values of variables, and the code by its instructions' usual widths."""
    ram_bytes: int


@dataclass
class _Unit:
    """One file's symbols. A numeric label holds the addresses of all its uses."""

    symbols: dict[str, int] = field(default_factory=dict)
    numbered: dict[str, list[int]] = field(default_factory=dict)
    exported: set[str] = field(default_factory=set)
    aliases: dict[str, str] = field(default_factory=dict)


def assemble(texts: Iterable[str]) -> XtensaImage:
    assembler = _Assembler()
    for text in texts:
        assembler.add(text)
    return assembler.image()


class _Assembler:
    def __init__(self) -> None:
        self._code: list[tuple[_Unit, str, list[str]]] = [(_Unit(), "host return", [])]
        self._data, self._is_owned = bytearray(), bytearray()
        self._fixes: list[tuple[_Unit, int, int, str]] = []
        self._units: list[_Unit] = []
        self._exported: dict[str, int] = {}
        self._functions: dict[int, str] = {}
        self._section, self._alignment = ".text", 1
        self._flash_bytes = self._ram_bytes = 0
        for name in LIBRARY:
            self._exported[name] = self._here
            self._code += [(_Unit(), f"host {name}", []), (_Unit(), "jx", ["a8"])]

    @property
    def _here(self) -> int:
        return CODE + 4 * len(self._code)

    @property
    def _is_code(self) -> bool:
        return self._section.startswith((".text", ".iram"))

    def add(self, text: str) -> None:
        unit, literals, self._section = _Unit(), [], ".text"
        for statement in (s for line in text.splitlines() for s in _STATEMENT.findall(line)):
            while label := _LABEL.match(statement):
                self._define(unit, label[1])
                statement = statement[label.end() :]
            word, rest = (*statement.split(None, 1), "", "")[:2]
            values = [value.strip() for value in rest.split(",") if value.strip()]
            if word == ".literal":
                literals.append(values)
            elif word.startswith("."):
                self._directive(unit, word, rest.strip(), values)
            elif word and not word.startswith("#"):
                self._instruction(unit, word.lower().lstrip("_"), values)
        self._section = ".rodata"
        for name, *values in literals:
            self._alignment = 4
            self._define(unit, name)
            self._directive(unit, ".word", "", values)
        self._units.append(unit)
        self._exported |= {n: unit.symbols[n] for n in unit.exported if n in unit.symbols}

    def _instruction(self, unit: _Unit, word: str, operands: list[str]) -> None:
        name = word.removesuffix(".n")
        if name in ("rsr", "wsr"):
            name = f"{name}.{operands.pop().lower()}"
        if name not in OPCODES:
            raise _unsupported(f"the instruction {name}")
        self._code.append((unit, name, operands))
        self._flash_bytes += 2 if word.endswith(".n") else 4 if ".ld." in name[6:] else 3

    def _define(self, unit: _Unit, name: str) -> None:
        if name.isdigit():
            unit.numbered.setdefault(name, []).append(self._here)
        elif self._is_code:
            unit.symbols[name] = self._here
            if not name.startswith("."):  # GCC names a specialised copy `f.constprop.0`.
                self._functions[len(self._code)] = re.split(r"[.$]", name)[0]
        else:
            # Aligned no further than it asks, so that a missing alignment always faults.
            gap = _GAP + (self._alignment - len(self._data)) % (2 * self._alignment)
            self._data += bytes(gap)
            self._is_owned += bytes(gap)
            unit.symbols[name], self._alignment = len(self._data), 1

    def _store(self, content: bytes) -> None:
        self._data += content
        self._is_owned += b"\1" * len(content)
        self._flash_bytes += len(content) * (not self._section.startswith(".bss"))
        self._ram_bytes += len(content) * self._section.startswith((".bss", ".data"))

    def _directive(self, unit: _Unit, word: str, rest: str, values: list[str]) -> None:
        if word in (".text", ".data", ".bss", ".section"):
            self._section, self._alignment = values[0] if word == ".section" else word, 1
        elif word in (".global", ".globl", ".weak"):
            unit.exported.update(values)
        elif word in (".set", ".equ"):
            unit.aliases[values[0]] = values[1]
        elif word in (".macro", ".rept", ".if", ".irp"):
            raise _unsupported(word)
        elif word in (".comm", ".lcomm"):
            outer, self._section = self._section, ".bss"
            self._alignment = int(values[2]) if values[2:] else 16
            self._define(unit, values[0])
            self._store(bytes(int(values[1])))
            self._section = outer
        elif self._is_code:
            return
        elif word in (".align", ".balign"):
            self._alignment = int(values[0])
        elif word in (".zero", ".space", ".skip"):
            self._store(bytes(int(values[0])))
        elif word in (".ascii", ".string"):
            text = codecs.decode(rest[1:-1], "unicode_escape")
            self._store(text.encode("latin-1") + bytes(word == ".string"))
        elif word in _SIZES:
            for value in values:
                self._fixes.append((unit, len(self._data), _SIZES[word], value))
                self._store(bytes(_SIZES[word]))

    def image(self) -> XtensaImage:
        for unit, at, size, text in self._fixes:
            value = self._value(unit, text, 0) % 256**size
            self._data[at : at + size] = value.to_bytes(size, "little")
        code = np.zeros((len(self._code), 8), np.uint32)
        for index, (unit, name, operands) in enumerate(self._code):
            values = [self._operand(unit, text, CODE + 4 * index) % 2**32 for text in operands]
            code[index, : 1 + len(values)] = OPCODES[name], *values
        addresses = {name: at for unit in self._units for name, at in unit.symbols.items()}
        return XtensaImage(
            code,
            bytes(self._data),
            bytes(self._is_owned),
            addresses | self._exported,
            self._functions,
            self._flash_bytes,
            self._ram_bytes,
        )

    def _operand(self, unit: _Unit, text: str, here: int) -> int:
        register = _REGISTER.fullmatch("a1" if text == "sp" else text)
        return int(register[1]) if register else self._value(unit, text, here)

    def _value(self, unit: _Unit, text: str, here: int) -> int:
        """Evaluates a sum of numbers and symbols."""
        if _TERM.sub("", text).strip():
            raise _unsupported(f"the expression {text}")
        terms = _TERM.findall(text)
        return sum(int(f"{sign}1") * self._term(unit, name, here) for sign, name in terms)

    def _term(self, unit: _Unit, name: str, here: int) -> int:
        if name[:-1].isdigit() and name[-1] == "b":
            return max(place for place in unit.numbered[name[:-1]] if place <= here)
        if name[:-1].isdigit() and name[-1] == "f":
            return min(place for place in unit.numbered[name[:-1]] if place > here)
        if name[0].isdigit():
            return int(name, 0)
        if name in unit.aliases:
            return self._value(unit, unit.aliases[name], here)
        if (address := unit.symbols.get(name, self._exported.get(name))) is None:
            raise _unsupported(f"the symbol {name}")
        return address


class NotEmulated(InputError):
    """The program needs something that the interpreter lacks."""


def _unsupported(what: str) -> NotEmulated:
    return NotEmulated(Problem(f"the Xtensa interpreter does not know {what}", "report this"))

"""Counts retired instructions a basic block at a time, and shares them out among functions."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

from tflm_gen.verify.emulator.compiler import Symbol

# As (mask, value). The compressed forms come second.
_RETURNS = ((0xFFFFFFFF, 0x00008067), (0xFFFF, 0x8082))
_CALLS = ((0xFFF, 0x0EF), (0xFFF, 0x0E7), (0xE003, 0x2001), (0xF07F, 0x9002))


class _Block(NamedTuple):
    instructions: int
    starts: str
    """The function that begins here, if any."""
    calls: bool
    returns: bool


class _Frame(NamedTuple):
    function: str
    start: int
    was_called: bool
    """If not, it was jumped to, and its return is also its caller's."""


class InstructionCounter:
    def __init__(self, symbols: Iterable[Symbol]) -> None:
        # GCC names a specialised copy `f.constprop.0`. The register-saving stubs are no functions.
        self._functions = {
            symbol.address: symbol.name.partition(".")[0]
            for symbol in symbols
            if symbol.is_function
            and not symbol.name.startswith(("__riscv_save", "__riscv_restore"))
        }
        self._blocks: dict[int, _Block] = {}
        self.restart()

    def restart(self) -> None:
        self.total = 0
        self.by_function: Counter[str] = Counter()
        self._frames: list[_Frame] = []
        self._calling = True

    def on_block(self, cpu: Any, address: int, size: int, _: object) -> None:
        if (block := self._blocks.get(address)) is None:
            block = self._blocks[address] = self._decode(address, cpu.mem_read(address, size))
        instructions, starts, calls, returns = block
        if self._calling or (starts and starts != self._frames[-1].function):
            self._frames.append(_Frame(starts, self.total, self._calling))
        self._calling = calls
        self.total += instructions
        while returns:
            frame = self._frames.pop()
            if all(outer.function != frame.function for outer in self._frames):
                self.by_function[frame.function] += self.total - frame.start
            returns = not frame.was_called

    def _decode(self, address: int, code: bytes) -> _Block:
        instructions = offset = last = 0
        while offset < len(code):
            length = 4 if code[offset] & 3 == 3 else 2
            last = int.from_bytes(code[offset : offset + length], "little")
            offset += length
            instructions += 1
        return _Block(
            instructions,
            self._functions.get(address, ""),
            calls=any(last & mask == value for mask, value in _CALLS),
            returns=any(last & mask == value for mask, value in _RETURNS),
        )

"""An emulated RISC-V chip that calls the functions of an image."""

import numpy as np
import unicorn
from numpy.typing import DTypeLike
from unicorn import riscv_const as registers

from tflm_gen.backends.memory import align
from tflm_gen.ir.graph import Array
from tflm_gen.verify.emulator.compiler import Image
from tflm_gen.verify.emulator.counter import InstructionCounter
from tflm_gen.verify.emulator.emulator import Emulator, Measurement

_FLASH = 0x10000000  # as in image.ld
_RAM = 0x20000000
_SPARE = 0x30000000  # the C library's thread-local variables, then the callers' own data
_REGION_BYTES = 64 << 20
_THREAD_LOCAL_BYTES = 4096
_STACK = 0x40000000
_STACK_BYTES = 64 << 10
_STACK_PAINT = b"\xa5"
_RETURN_ADDRESS = _FLASH + _REGION_BYTES - 4
_FPU_ON = 1 << 13


class Machine(Emulator):
    def __init__(self, image: Image) -> None:
        addresses = {symbol.name: symbol.address for symbol in image.symbols}
        spare = _SPARE + _THREAD_LOCAL_BYTES
        super().__init__(addresses, spare, image.flash_bytes, image.ram_bytes)
        self._counter = InstructionCounter(image.symbols)
        self._cpu = cpu = unicorn.Uc(unicorn.UC_ARCH_RISCV, unicorn.UC_MODE_RISCV32)
        cpu.mem_map(_FLASH, _REGION_BYTES, unicorn.UC_PROT_READ | unicorn.UC_PROT_EXEC)
        for start, size in ((_RAM, _REGION_BYTES), (_SPARE, _REGION_BYTES), (_STACK, _STACK_BYTES)):
            cpu.mem_map(start, size, unicorn.UC_PROT_READ | unicorn.UC_PROT_WRITE)
        for address, content in image.sections.items():
            cpu.mem_write(address, content)
        cpu.reg_write(registers.UC_RISCV_REG_MSTATUS, _FPU_ON)
        cpu.reg_write(registers.UC_RISCV_REG_TP, _SPARE)
        self._hook = self._start_counting()

    def write(self, address: int, values: Array) -> None:
        self._cpu.mem_write(address, values.tobytes())

    def read(self, address: int, dtype: DTypeLike, count: int) -> Array:
        return np.frombuffer(self._cpu.mem_read(address, count * np.dtype(dtype).itemsize), dtype)

    def call(self, function: str, *arguments: int) -> Measurement:
        self._cpu.mem_write(_STACK, _STACK_PAINT * _STACK_BYTES)
        self._counter.restart()
        result = self._execute(function, arguments)
        used = len(self._cpu.mem_read(_STACK, _STACK_BYTES).lstrip(_STACK_PAINT))
        return Measurement(
            result, self._counter.total, dict(self._counter.by_function), align(used, 16)
        )

    def run(self, function: str, *arguments: int) -> int:
        # Code that has been translated keeps calling the hook, or not, until it is flushed.
        self._cpu.hook_del(self._hook)
        self._cpu.ctl_flush_tb()
        try:
            return self._execute(function, arguments)
        finally:
            self._hook = self._start_counting()
            self._cpu.ctl_flush_tb()

    def _start_counting(self) -> object:
        on_block = self._counter.on_block
        return self._cpu.hook_add(
            unicorn.UC_HOOK_BLOCK, on_block, None, _FLASH, _RETURN_ADDRESS - 1
        )

    def _execute(self, function: str, arguments: tuple[int, ...]) -> int:
        cpu = self._cpu
        for index, argument in enumerate(arguments):
            cpu.reg_write(registers.UC_RISCV_REG_A0 + index, argument & 0xFFFFFFFF)
        cpu.reg_write(registers.UC_RISCV_REG_SP, _STACK + _STACK_BYTES)
        cpu.reg_write(registers.UC_RISCV_REG_RA, _RETURN_ADDRESS)
        cpu.emu_start(self.address(function), _RETURN_ADDRESS)
        return int(np.uint32(cpu.reg_read(registers.UC_RISCV_REG_A0)).view(np.int32))

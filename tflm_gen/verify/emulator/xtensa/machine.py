"""An interpreted Xtensa chip that calls the functions of an image."""

import ctypes
import hashlib
import subprocess
import tempfile
from collections import Counter
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike
from platformdirs import user_cache_path

from tflm_gen.backends.memory import align
from tflm_gen.errors import CheckFailed
from tflm_gen.ir.graph import Array
from tflm_gen.verify.emulator.emulator import Emulator, Measurement
from tflm_gen.verify.emulator.xtensa.assembler import CODE, XtensaImage
from tflm_gen.verify.emulator.xtensa.instructions import MEANINGS

_SPARE_BYTES = 16 << 20
_STACK_BYTES = 64 << 10
_FAULTS = {
    1: "no variable holds address {:#x}",
    2: "address {:#x} is not aligned",
    3: "an accumulator saturated",
    4: "the program trapped",
}


class _Call(ctypes.Structure):
    """call_t of core.c."""

    _fields_ = (
        *((name, ctypes.c_void_p) for name in ("code", "memory", "is_owned", "inclusive")),
        ("retired", ctypes.c_uint64),
        *((name, ctypes.c_uint32) for name in ("code_length", "memory_bytes", "pc", "address")),
        ("lowest_stack", ctypes.c_uint32),
        ("registers", ctypes.c_uint32 * 16),
    )


class XtensaMachine(Emulator):
    def __init__(self, image: XtensaImage) -> None:
        spare = align(len(image.data), 16) + 64
        super().__init__(image.addresses, spare, image.flash_bytes, image.ram_bytes)
        self._image = image
        self._memory, self._is_owned = np.zeros((2, spare + _SPARE_BYTES + _STACK_BYTES), np.uint8)
        self._memory[: len(image.data)] = np.frombuffer(image.data, np.uint8)
        self._is_owned[: len(image.data)] = np.frombuffer(image.is_owned, np.uint8)
        self._is_owned[spare:] = 1

    def write(self, address: int, values: Array) -> None:
        self._memory[address : address + values.nbytes] = np.frombuffer(values.tobytes(), np.uint8)

    def read(self, address: int, dtype: DTypeLike, count: int) -> Array:
        return np.frombuffer(self._memory, dtype, count, address).copy()

    def call(self, function: str, *arguments: int) -> Measurement:
        code, top = self._image.code, len(self._memory) - 64
        inclusive = np.zeros(len(code), np.uint64)
        arrays = (x.ctypes.data for x in (code, self._memory, self._is_owned, inclusive))
        start = (self.address(function) - CODE) // 4
        call = _Call(*arrays, 0, len(code), len(self._memory), start, 0, top)
        call.registers[1], call.registers[8] = top, CODE
        call.registers[10 : 10 + len(arguments)] = arguments
        if fault := _core().execute(ctypes.byref(call)):
            starts = (index for index in self._image.functions if index <= call.pc)
            where = self._image.functions.get(max(starts, default=0), "the C library")
            raise CheckFailed(f"in {where}, {_FAULTS[fault].format(call.address)}")
        by_function: Counter[str] = Counter()
        for index in np.flatnonzero(inclusive).tolist():
            by_function[self._image.functions[index]] += int(inclusive[index])
        result = ctypes.c_int32(call.registers[10]).value
        return Measurement(result, call.retired, dict(by_function), top - call.lowest_stack)


@cache
def _core() -> ctypes.PyDLL:
    """The interpreter, which is compiled once for each version of its source."""
    source = Path(__file__).with_name("core.c")
    cases = "".join(f"case {n}: {{ {c}; }} break;\n" for n, c in enumerate(MEANINGS.values()))
    digest = hashlib.sha256(source.read_bytes() + cases.encode()).hexdigest()[:16]
    library = user_cache_path("tflm-gen", ensure_exists=True) / f"xtensa-{digest}.so"
    if not library.exists():
        with tempfile.TemporaryDirectory(dir=library.parent) as folder:
            Path(folder, "cases.h").write_text(cases, encoding="utf-8")
            flags = "-O1 -shared -fPIC -fno-strict-aliasing -fwrapv -ffp-contract=off -I. -o core"
            subprocess.run(["cc", source, *flags.split(), "-lm"], cwd=folder, check=True)
            Path(folder, "core").replace(library)
    return ctypes.PyDLL(str(library))  # Its state is static, so it keeps the interpreter's lock.

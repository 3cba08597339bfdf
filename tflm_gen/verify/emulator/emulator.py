"""What every emulated chip offers."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass

from numpy.typing import DTypeLike

from tflm_gen.backends.memory import align
from tflm_gen.ir.graph import Array


@dataclass(frozen=True)
class Measurement:
    result: int
    """The integer or pointer that the function returned, as a signed 32-bit number."""
    instructions: int
    by_function: dict[str, int]
    """Instructions in each function that ran, its callees included. Inlined ones are absent."""
    stack_bytes: int


class Emulator(ABC):
    """A chip with a program on it. Variables keep their values from one call to the next."""

    def __init__(
        self, addresses: Mapping[str, int], spare: int, flash_bytes: int, ram_bytes: int
    ) -> None:
        """`spare` is the address of memory that the program does not use."""
        self._addresses, self._free = addresses, spare
        self.flash_bytes, self.ram_bytes = flash_bytes, ram_bytes

    def address(self, symbol: str) -> int:
        return self._addresses[symbol]

    def place(self, values: Array) -> int:
        """Copy values to spare memory, which counts as neither flash nor RAM. Gives the address."""
        address = self._free
        self._free += align(values.nbytes, 16)
        self.write(address, values)
        return address

    @abstractmethod
    def write(self, address: int, values: Array) -> None: ...

    @abstractmethod
    def read(self, address: int, dtype: DTypeLike, count: int) -> Array: ...

    @abstractmethod
    def call(self, function: str, *arguments: int) -> Measurement:
        """Run a function that takes up to six integers or pointers, and measure it."""

    def run(self, function: str, *arguments: int) -> int:
        """Runs a function without measuring it, which may be much quicker than `call`."""
        return self.call(function, *arguments).result

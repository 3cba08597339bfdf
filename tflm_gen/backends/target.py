"""What each instruction set offers. Lowerings read these fields, and never ask which set it is."""

from dataclasses import dataclass, replace
from typing import Literal


@dataclass(frozen=True)
class Registers:
    """How many values of each kind a kernel's inner loop can keep in registers."""

    integers: int
    """The integer registers for accumulators, operands and pointers."""
    floats: int
    float_tile_side: int
    """The side of the square of accumulators in a float matrix product."""
    int8_tile_side: int
    swar_accumulators: int
    """Pairs of registers in the int8 convolution, each with three lanes."""
    dense_words: int
    """Words of four weights in the int8 dense layer."""
    small_dense_outputs: int
    depthwise_accumulators: int
    depthwise_line: int
    """Weights and open sums together, in a 1-D depthwise convolution."""


@dataclass(frozen=True)
class Target:
    name: str
    """A RISC-V `-march`, or an Xtensa core as ESP-IDF's compilers name it."""
    isa: str
    """The RISC-V `-march` on which its code is counted, unless it has an emulator of its own."""
    registers: Registers
    has_fpu: bool = False
    has_mac16: bool = False
    """Xtensa's 16-bit multiply-accumulate unit, and the zero-overhead loops that feed it."""
    simd: Literal["s3", "p4"] | None = None
    """Its vector extension, by the name of ESP-NN's kernels for it."""
    has_vectors: bool = False
    """Whether the compiled engine has kernels for that extension."""
    instruction_factor: float = 1
    """The ratio of its instruction count to that on `isa`, for the same C."""
    soft_float_factor: float = 2.5
    """The cost of soft float over RVfplib's, from `wand` on an emulated ESP32-C3 with libgcc."""


_RISC_V = Registers(
    integers=27,
    floats=30,
    float_tile_side=4,
    int8_tile_side=4,
    swar_accumulators=8,
    dense_words=6,
    small_dense_outputs=21,
    depthwise_accumulators=6,
    depthwise_line=18,
)
_XTENSA = Registers(
    integers=14,
    floats=16,
    float_tile_side=3,
    int8_tile_side=2,
    swar_accumulators=4,
    dense_words=2,
    small_dense_outputs=12,
    depthwise_accumulators=3,
    depthwise_line=6,
)

RV32IMC = Target("rv32imc", "rv32imc", _RISC_V)
RV32IMAC = Target("rv32imac", "rv32imac", _RISC_V)
RV32IMAC_RVFPLIB = replace(RV32IMAC, soft_float_factor=1)
RV32IMAFC_PIE = Target("rv32imafc", "rv32imafc", _RISC_V, has_fpu=True, simd="p4")
XTENSA = Target("esp32s2", "rv32imac", _XTENSA, instruction_factor=1.25)
XTENSA_FPU = replace(XTENSA, name="esp32", isa="rv32imafc", has_fpu=True, has_mac16=True)
XTENSA_PIE = replace(XTENSA_FPU, name="esp32s3", simd="s3", has_vectors=True)

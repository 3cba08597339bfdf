"""Builds C for RISC-V and runs it in an emulator, counting instructions, stack, flash and RAM."""

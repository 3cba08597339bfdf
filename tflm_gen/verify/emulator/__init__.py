"""Builds C for RISC-V or Xtensa and emulates it, counting instructions, stack, flash and RAM."""

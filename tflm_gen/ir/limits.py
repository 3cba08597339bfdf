"""How large a model may be. No ESP32 comes near these, and they bound our time and memory."""

MIB = 1 << 20

FILE_BYTES = 64 * MIB
TENSOR_VALUES = 32 * MIB
ACTIVATION_BYTES = 32 * MIB
TOTAL_BYTES = 256 * MIB
"""The size of all tensors together, constant or not."""
TENSORS = 12_000
OPERATORS = 6_000
OPERANDS = 48_000
"""Inputs and outputs of all operators together."""
RANK = 8
NESTING = 4
"""The depth of loops and branches inside each other."""
NAME_BYTES = 1024
"""Longer names are cut."""
LOOP_STEPS = 10_000
WORK = 1_000_000_000
"""Multiply-accumulates and values moved in one run, as `costs.work` counts them."""

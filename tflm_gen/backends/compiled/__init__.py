"""The engine with no interpreter: each operator is lowered to calls of C kernels."""

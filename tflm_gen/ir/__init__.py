"""The intermediate representation: a typed graph, with one builder, rewriter and verifier."""

from tflm_gen.ir import operators as operators  # Importing it fills the table of definitions.

"""Canonicalization, fusion and legalization: the passes that both engines share."""

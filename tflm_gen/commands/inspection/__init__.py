"""Describes a model, and what each engine makes of it, with no spec."""

"""Inputs for the golden tests, and what the reference makes of them."""

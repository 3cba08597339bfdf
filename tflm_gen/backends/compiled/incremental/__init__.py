"""Incremental inference: keeps the results that overlapping windows have in common."""

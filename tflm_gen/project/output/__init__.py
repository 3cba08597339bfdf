"""Compares a rendered project with the disk, and writes it."""

"""Turns a plan into the text of every file of a project. Nothing here writes to the disk."""

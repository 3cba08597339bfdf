"""Scores a spec and its model on recordings."""

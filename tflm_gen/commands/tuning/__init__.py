"""Finds the decision that catches the most gestures under a limit on false triggers."""

"""Checks generated C against the reference: golden vectors, a host build and an emulator."""

"""Runs C and assembly for the ESP32, S2 and S3, in an interpreter of GCC's assembly text.

No packaged emulator has these cores. It has no stalls, caches or spills of register windows.
"""

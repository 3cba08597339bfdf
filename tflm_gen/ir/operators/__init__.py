"""What each operator means: its operands, the shapes it gives and its values in NumPy."""

"""Records training data from the firmware."""

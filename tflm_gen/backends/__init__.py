"""The two ways to run a repaired graph on a chip, and the memory planner that they share."""

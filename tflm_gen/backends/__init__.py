"""The two engines that run a graph on a chip, their memory planner, and the targets."""

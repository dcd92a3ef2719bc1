"""Running a plan: ticks, workers, hosts, swaps and saved state."""

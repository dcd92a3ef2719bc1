"""Each board as its firmware behaves, served on a pseudo-terminal with a simulated hand behind it."""

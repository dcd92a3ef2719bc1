"""The compiled loops. Importing them loads Numba, so the networks do that only when they need them."""

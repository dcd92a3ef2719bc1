"""The graphs that ship with flowhand."""

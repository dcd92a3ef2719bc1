"""The modules that ship with flowhand."""

"""The command line: thin front ends over the Python API."""

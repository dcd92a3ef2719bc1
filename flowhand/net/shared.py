"""Memory that processes on one machine share. It is an unlinked file, so no kill can leave it behind."""

import mmap
import os
import tempfile


def create(size: int = 0) -> int:
    """Return the descriptor of a new, zeroed file for children to inherit."""
    with tempfile.TemporaryFile(dir="/dev/shm" if os.access("/dev/shm", os.W_OK) else None) as file:
        descriptor = os.dup(file.fileno())
    grow(descriptor, size)
    return descriptor


def grow(descriptor: int, size: int) -> None:
    """Write the zeros out, so that too little room is an OSError now and not a bus error in the middle of a run."""
    while (have := os.fstat(descriptor).st_size) < size:
        os.pwrite(descriptor, bytes(min(size - have, 2**22)), have)


def attach(descriptor: int) -> memoryview:
    size = os.fstat(descriptor).st_size
    return memoryview(mmap.mmap(descriptor, size) if size else bytearray())

"""Writing files so that a crash or a full disk never leaves a broken one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

PARTIAL = ".partial"


@contextmanager
def replacing(path: Path, durable: bool = True) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is whole and, if `durable`, on the disk."""
    path.parent.mkdir(exist_ok=True)
    partial = path.with_name(path.name + PARTIAL)
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            if durable:
                os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    if durable and os.name == "posix":
        _sync_folder(path.parent)
        _sync_folder(path.parent.parent)  # In case `path.parent` is new.


def write_whole(path: Path, data: bytes, durable: bool = True) -> None:
    with replacing(path, durable) as file:
        file.write(data)


class Journal:
    """A file that only grows. What can't be written waits in memory for the next `flush`."""

    def __init__(self, path: Path, keep: int = 0) -> None:
        """Of what the file already holds, the first `keep` bytes stay."""
        self.path = path
        self.size = min(keep, path.stat().st_size) if path.exists() else 0
        self._waiting = bytearray()

    def write(self, data: bytes) -> None:
        self._waiting += data

    def flush(self, durable: bool = False) -> None:
        with self.path.open("ab") as file:
            file.truncate(self.size)  # Drops whatever a failed write left behind.
            file.write(self._waiting)
            file.flush()
            if durable:
                os.fsync(file.fileno())
        self.size += len(self._waiting)
        self._waiting.clear()


def _sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)

"""Writing a file whole or not at all."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_partial_files: set[Path] = set()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a path to write, which takes the place of `path` once all has gone well."""
    if path.exists() and not path.is_file():
        # A device or a pipe cannot be replaced, and a folder fails by its own name.
        yield path
        return
    path = path.resolve()
    partial_path = path.with_name(f".{uuid.uuid4().hex}.part")
    _partial_files.add(partial_path)
    try:
        try:
            partial_path.touch(exist_ok=False)
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(path)) from None
        if path.exists():
            shutil.copymode(path, partial_path)
        yield partial_path
        with partial_path.open("rb+") as written:
            os.fsync(written.fileno())
        partial_path.replace(path)
    finally:
        if os.path.exists(partial_path):
            partial_path.unlink()
        _partial_files.discard(partial_path)


def remove_partial_files() -> None:
    """For a process that exits without unwinding its calls of `replacing`."""
    for path in list(_partial_files):
        path.unlink(missing_ok=True)

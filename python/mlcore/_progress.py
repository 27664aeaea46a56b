"""What `verbose=True` shows."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Protocol

Report = Callable[[float], None] | None


class ProgressMonitor(Protocol):
    """Connects a call that runs in another process with its caller."""

    def write(self, text: str) -> None:
        """Takes the text that would go to stderr."""

    def check_cancelled(self) -> None:
        """Called at each update, whatever `verbose` is. An exception stops the call."""


PROGRESS_MONITOR = ContextVar[ProgressMonitor | None]("monitor", default=None)


def write_stderr(text: str) -> None:
    print(text, end="", file=sys.stderr, flush=True)


@contextmanager
def status_line(verbose: int, shows_last: bool = True) -> Iterator[Callable[[str], None]]:
    """A function that shows a text on stderr: once a second, or each time if `verbose` is 2."""
    start = last = time.monotonic()
    latest, width = "", 0
    monitor = PROGRESS_MONITOR.get()
    write_text = monitor.write if monitor else write_stderr

    def write(end: str) -> None:
        nonlocal width
        text = f"{latest} after {time.monotonic() - start:.0f} s"
        write_text("\r" * (width > 0) + text.ljust(width) + end)
        width = 0 if end else len(text)

    def show(text: str) -> None:
        nonlocal last, latest
        if monitor:
            monitor.check_cancelled()
        latest = text
        if verbose > 1:
            write("\n")
        elif verbose and (now := time.monotonic()) >= last + 1:
            last = now
            write("")

    try:
        yield show
    finally:
        if width or (shows_last and verbose == 1 and latest):
            write("\n")


@contextmanager
def progress_report(verbose: object, activity: str = "Fitting") -> Iterator[Report]:
    """A function for the core to call with the share done. It writes to stderr once a second."""
    with status_line(int(bool(verbose)), shows_last=False) as show:
        is_needed = verbose or PROGRESS_MONITOR.get()
        yield (lambda fraction: show(f"{activity}: {fraction:4.0%}")) if is_needed else None

"""Ending the command promptly on Ctrl-C or a request to terminate."""

import os
import signal
import sys
import threading
import time

from mlcore._files import remove_partial_files

# Seconds that the main thread has to unwind before the process exits without it.
UNWIND_TIMEOUT = 0.4


def install_signal_handlers() -> None:
    """A signal raises an exception on the main thread, whose unwinding removes partial output.

    That cannot happen during a long call into Arrow or NumPy, and unwinding waits for reader
    threads. A watchdog thread therefore bounds the delay.
    """
    for number in (signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, lambda number, _: sys.exit(128 + number))
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.set_wakeup_fd(writer)
    threading.Thread(target=_exit_after_signal, args=[reader], daemon=True).start()


def _exit_after_signal(reader: int) -> None:
    (number,) = os.read(reader, 1)
    time.sleep(UNWIND_TIMEOUT)
    try:
        remove_partial_files()
    finally:
        os._exit(128 + number)

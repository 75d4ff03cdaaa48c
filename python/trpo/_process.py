"""What training needs of the process that it runs in."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import FrameType


def fill_standard_streams() -> None:
    """Opens each one that is closed. Otherwise a log would take its number, and whatever is printed."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)


def say(message: str) -> None:
    """A closed standard error is no reason to end a run."""
    if sys.stderr is not None:
        with suppress(OSError, ValueError):
            print(message, file=sys.stderr)


@contextmanager
def exit_on_sigterm() -> Iterator[None]:
    """Turns the signal that would kill the process into SystemExit, unless the program handles it itself."""

    def stop(number: int, _: FrameType | None) -> None:
        # Schedulers send several, and the next must not cut the saving short.
        signal.signal(number, signal.SIG_IGN)
        raise SystemExit(128 + number)

    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    signal.signal(signal.SIGTERM, stop)
    try:
        yield
    finally:
        if signal.getsignal(signal.SIGTERM) in (stop, signal.SIG_IGN):
            signal.signal(signal.SIGTERM, signal.SIG_DFL)

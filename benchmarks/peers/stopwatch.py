"""Times a short piece of work many times."""

import time
from collections.abc import Callable


def seconds(work: Callable[[], object], least_runs: int = 7) -> list[float]:
    """At least this many times, and one second in all. The first call compiles, so it is left out."""
    work()
    times: list[float] = []
    total = 0.0
    while len(times) < least_runs or total < 1:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
        total += times[-1]
    return times
